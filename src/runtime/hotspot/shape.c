/* What the machine code around an address does to its frame. */
#include "runtime/hotspot/blobs.h"

#define WORD 8
#define LOOK_BACK 16
#define LOOK_AHEAD 496

static void replay_prologue(const struct tk_arch *cpu, struct tk_code *code,
                            uint64_t start_mem_addr, uint64_t mem_addr,
                            struct tk_hotspot_shape *shape)
{
	struct tk_rule rule;

	if (mem_addr <= start_mem_addr) {
		shape->form = TK_FRAME_BY_SP;
	} else if (cpu->prologue_rule(code, start_mem_addr, mem_addr, &rule) == TK_REACH_YES) {
		shape->form = rule.cfa_reg == cpu->sp_reg ? TK_FRAME_BY_SP : TK_FRAME_BY_FP;
		shape->saved_fp = tk_rule_for(&rule, cpu->fp_reg);
		shape->offset = (uint32_t)rule.cfa_off - (tk_rule_for(&rule, rule.ra_reg) ? WORD : 0);
	}
}

struct tk_hotspot_shape tk_hotspot_study_code(const struct tk_hotspot_arch *arch,
                                              const struct tk_hotspot_vm *vm,
                                              const struct tk_hotspot_blob *blob, uint64_t mem_addr,
                                              bool is_return)
{
	uint8_t bytes[LOOK_BACK + LOOK_AHEAD];
	bool is_in_prologue = !is_return && blob->method_mem_addr && mem_addr < blob->framed_mem_addr;
	struct tk_code code = { .elf_addr =
		                        (is_in_prologue ? blob->entry_mem_addr : mem_addr) - LOOK_BACK };
	struct tk_hotspot_shape shape = { 0 };

	code.window =
		(struct tk_buffer){ bytes, tk_jvm_copy(vm, code.elf_addr, bytes, sizeof(bytes)).len };
	if (is_return) {
		struct tk_call call = arch->cpu->call_before(&code, mem_addr);

		shape.follows_call = call.found;
		shape.callee_mem_addr = arch->far_callee(&code, mem_addr) ?: call.target_elf_addr;
	}
	if (is_in_prologue)
		replay_prologue(arch->cpu, &code, blob->entry_mem_addr, mem_addr, &shape);
	else
		arch->look_ahead(&code, mem_addr, !blob->method_mem_addr, is_return, &shape);
	return shape;
}
