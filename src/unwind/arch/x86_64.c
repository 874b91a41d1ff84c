#include "unwind/arch/x86_64.h"

#define SYSCALL "\x0f\x05"
#define CLEAR_EBP "\x31\xed"
#define PUSH_RBP "\x55"
#define MOVE_15_TO_RAX "\x48\xc7\xc0\x0f\x00\x00\x00"

static void frame_size_rule(int32_t size, bool saves_fp, struct tk_rule *rule)
{
	*rule = (struct tk_rule){ .cfa_reg = TK_X86_RSP, .cfa_off = size + 8, .ra_reg = TK_X86_RIP };
	if (saves_fp)
		tk_rule_add(rule, TK_X86_RBP, TK_REG_AT_OFFSET, -16);
	tk_rule_add(rule, TK_X86_RIP, TK_REG_AT_OFFSET, -8);
}

static void frame_pointer_rule(struct tk_rule *rule)
{
	frame_size_rule(8, true, rule);
	rule->cfa_reg = TK_X86_RBP;
}

static void entry_rule(struct tk_rule *rule)
{
	frame_size_rule(0, false, rule);
}

static void go_rule(int32_t size, enum tk_go_frame frame, struct tk_rule *rule)
{
	if (frame == TK_GO_FRAME_SWITCHED)
		frame_pointer_rule(rule);
	else
		frame_size_rule(size, size > 0, rule);
	rule->signal_frame = frame == TK_GO_FRAME_INJECTED;
}

static bool is_at(struct tk_code *code, uint64_t elf_addr, const char *pattern, size_t len)
{
	struct tk_reader bytes = tk_code_at(code, elf_addr, len);

	return bytes.len == len && memcmp(bytes.data, pattern, len) == 0;
}

#define IS_AT(code, elf_addr, literal) is_at(code, elf_addr, literal, sizeof(literal) - 1)

/* There are two encodings of the move from rsp to rbp, and two returns. */
static bool edge_rule(struct tk_code *code, uint64_t elf_addr, struct tk_rule *rule)
{
	bool has_pushed = IS_AT(code, elf_addr - 1, PUSH_RBP "\x48\x89\xe5") ||
	                  IS_AT(code, elf_addr - 1, PUSH_RBP "\x48\x8b\xec");

	frame_size_rule(has_pushed ? 8 : 0, has_pushed, rule);
	return has_pushed || IS_AT(code, elf_addr, PUSH_RBP "\x48\x89\xe5") ||
	       IS_AT(code, elf_addr, PUSH_RBP "\x48\x8b\xec") || IS_AT(code, elf_addr, "\xc3") ||
	       IS_AT(code, elf_addr, "\xc2");
}

static bool is_sigreturn(struct tk_code *code, uint64_t elf_addr)
{
	return IS_AT(code, elf_addr, MOVE_15_TO_RAX SYSCALL);
}

/* Here the stack holds a ucontext, with a struct sigcontext 40 bytes in. */
static bool signal_rule(struct tk_code *code, uint64_t elf_addr, bool is_return,
                        struct tk_rule *rule)
{
	static const uint8_t saved[] = {
		TK_X86_R8,  TK_X86_R9,  TK_X86_R10, TK_X86_R11, TK_X86_R12, TK_X86_R13,
		TK_X86_R14, TK_X86_R15, TK_X86_RDI, TK_X86_RSI, TK_X86_RBP, TK_X86_RBX,
		TK_X86_RDX, TK_X86_RAX, TK_X86_RCX, TK_X86_RSP, TK_X86_RIP,
	};

	if (!is_sigreturn(code, elf_addr) &&
	    (is_return || !(is_sigreturn(code, elf_addr - 7) || is_sigreturn(code, elf_addr - 9))))
		return false;
	*rule = (struct tk_rule){ .cfa_reg = TK_X86_RSP, .ra_reg = TK_X86_RIP, .signal_frame = true };
	for (size_t i = 0; i < TK_COUNT(saved); i++)
		tk_rule_add(rule, saved[i], TK_REG_AT_OFFSET, (int32_t)(40 + 8 * i));
	return true;
}

static enum tk_effect effect_at(struct tk_code *code, uint64_t elf_addr, size_t *len)
{
	struct tk_x86_insn insn;
	bool is_known = tk_x86_decode(tk_code_at(code, elf_addr, TK_X86_LONGEST), &insn);

	*len = insn.len;
	if (!is_known)
		return TK_EFFECT_JUMPS;
	switch (insn.opcode) {
	case 0xc2:
	case 0xc3:
		return TK_EFFECT_RETURNS;
	case 0xe8:
		return TK_EFFECT_CALLS;
	case 0xe9:
	case 0xeb:
	case 0x70 ... 0x7f:
	case TK_X86_0F(0x80)... TK_X86_0F(0x8f):
		return TK_EFFECT_JUMPS;
	case 0xff:
		return insn.extension == 2   ? TK_EFFECT_CALLS
		       : insn.extension == 4 ? TK_EFFECT_JUMPS
		                             : TK_EFFECT_GOES_ON;
	default:
		return TK_EFFECT_GOES_ON;
	}
}

static struct tk_call call_before(struct tk_code *code, uint64_t elf_addr)
{
	struct tk_reader bytes = tk_code_before(code, elf_addr, 7);
	struct tk_call call = { 0 };

	for (size_t len = 2; len <= bytes.len; len++) {
		struct tk_x86_insn insn;

		if (!tk_x86_decode(tk_reader_of(bytes.data + bytes.len - len, len), &insn) ||
		    insn.len != len)
			continue;
		if (insn.opcode == 0xff && insn.extension == 2) {
			call.found = true;
			call.is_by_register = len < 6 || bytes.data[bytes.len - 5] != 0x15;
		}
		if (insn.opcode != 0xe8)
			continue;
		uint64_t target = elf_addr + (uint64_t)insn.immediate;
		if (!code->elf || tk_elf_segment_at(code->elf, target))
			return (struct tk_call){ true, .target_elf_addr = target };
	}
	return call;
}

/* The straight run of code at the program's entry. In musl it ends where it calls the next byte. */
static bool in_program_entry(struct tk_code *code, uint64_t at, uint64_t elf_addr)
{
	uint64_t end = at + 128;
	struct tk_x86_insn insn;

	while (at < elf_addr && elf_addr <= end &&
	       tk_x86_decode(tk_code_at(code, at, TK_X86_LONGEST), &insn)) {
		if (insn.opcode == 0xc3 || insn.opcode == 0xe9 || insn.opcode == 0xeb ||
		    insn.opcode == 0xf4 || (insn.opcode == 0xff && insn.extension == 4))
			return false;
		at += insn.len;
		if (insn.opcode == 0xe8 && insn.immediate >= 0)
			end = TK_MIN(end, at + (uint64_t)insn.immediate);
	}
	return at == elf_addr;
}

static const uint8_t *find(struct tk_reader bytes, const char *pattern)
{
	return bytes.len ? memmem(bytes.data, bytes.len, pattern, strlen(pattern)) : NULL;
}

/* The ABI asks a new thread to clear its frame pointer, so each libc does that after the clone. */
static enum tk_entry entry_at(struct tk_code *code, uint64_t program_entry_elf_addr,
                              uint64_t elf_addr)
{
	if (program_entry_elf_addr && in_program_entry(code, program_entry_elf_addr, elf_addr))
		return TK_ENTRY_YES;

	struct tk_reader before = tk_code_before(code, elf_addr, 20);
	const uint8_t *system_call = find(before, SYSCALL);
	if (!system_call)
		return TK_ENTRY_NO;
	struct tk_reader since =
		tk_reader_of(system_call, before.len - (size_t)(system_call - before.data));
	if (find(since, CLEAR_EBP))
		return since.data[since.len - 1] == 0xf4 ? TK_ENTRY_NO : TK_ENTRY_YES;
	return find(tk_code_at(code, elf_addr, 16), CLEAR_EBP) ? TK_ENTRY_IF_CHILD : TK_ENTRY_NO;
}

static bool is_clone_child(const struct tk_regs *regs)
{
	return tk_regs_has(regs, TK_X86_RAX) && regs->at[TK_X86_RAX] == 0;
}

/* The syscall instruction leaves the return address in rcx. */
static bool is_in_system_call(const struct tk_regs *regs)
{
	return tk_regs_has(regs, TK_X86_RCX) && regs->at[TK_X86_RCX] == regs->pc;
}

static size_t instruction_size(struct tk_reader bytes)
{
	struct tk_x86_insn insn;

	return tk_x86_decode(bytes, &insn) ? insn.len : 0;
}

const struct tk_arch tk_arch_x86_64 = {
	.name = "x86_64",
	.machine = EM_X86_64,
	.sp_reg = TK_X86_RSP,
	.fp_reg = TK_X86_RBP,
	.pc_reg = TK_X86_RIP,
	.link_reg = TK_X86_RIP,
	.preserved_regs = TK_X86_PRESERVED,
	.entry_rule = entry_rule,
	.go_rule = go_rule,
	.frame_pointer_rule = frame_pointer_rule,
	.frame_size_rule = frame_size_rule,
	.edge_rule = edge_rule,
	.signal_rule = signal_rule,
	.epilogue_rule = tk_x86_epilogue_rule,
	.prologue_rule = tk_x86_prologue_rule,
	.dispatch_rule = tk_x86_dispatch_rule,
	.effect_at = effect_at,
	.instruction_size = instruction_size,
	.call_before = call_before,
	.entry_at = entry_at,
	.is_clone_child = is_clone_child,
	.may_replace_memory = is_in_system_call,
};
