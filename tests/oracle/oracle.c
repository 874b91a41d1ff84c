/* Puts takibi's readers where tests/e2e/test_oracles.py can compare them with others.
 *
 *   oracle cfi FILE       compares each unwind rule with libdw's, and prints how many there were
 *   oracle analysis FILE  prints how many rules from machine code match the CFI, differ, and fail
 *   oracle names FILE     prints the frames of each address on standard input
 *   oracle decode         prints the length of each instruction, in hex, on standard input */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/text.h"
#include "object/symbolizer.h"
#include "unwind/arch/aarch64.h"
#include "unwind/arch/x86_64.h"

static bool same_register_rule(Dwarf_Frame *frame, const struct tk_rule *rule, unsigned reg)
{
	const struct tk_reg_rule *ours = tk_rule_for(rule, reg);
	Dwarf_Op room[3];
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_register(frame, (int)reg, room, &ops, &count) != 0)
		return false;
	if (!ours || ours->how == TK_REG_SAME || ours->how == TK_REG_UNDEFINED)
		return count == 0;
	if (ours->how == TK_REG_IN_REGISTER)
		return count == 1 && ops[0].atom == DW_OP_regx && ops[0].number == (Dwarf_Word)ours->value;
	if (ours->how != TK_REG_AT_OFFSET)
		return count > 0;
	return count && ops[0].atom == DW_OP_call_frame_cfa &&
	       (int64_t)(count > 1 ? ops[1].number : 0) == ours->value;
}

static bool same_rule(const struct tk_arch *arch, Dwarf_Frame *frame, const struct tk_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;
	bool signal_frame;

	if (dwarf_frame_info(frame, NULL, NULL, &signal_frame) != rule->ra_reg ||
	    signal_frame != rule->signal_frame || dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
		return false;
	if (rule->cfa_is_expr != (ops[0].atom != DW_OP_bregx) ||
	    (!rule->cfa_is_expr &&
	     (ops[0].number != rule->cfa_reg || (int64_t)ops[0].number2 != rule->cfa_off)))
		return false;
	for (unsigned reg = 0; reg <= arch->link_reg; reg++) {
		if (reg != arch->sp_reg && !same_register_rule(frame, rule, reg))
			return false;
	}
	return true;
}

static bool rule_at(struct tk_module *module, uint64_t elf_addr, struct tk_rule *rule)
{
	struct tk_fde fde;
	const struct tk_cfi *cfi = tk_module_find_cfi(module, elf_addr, &fde);

	return cfi && tk_cfi_rule(cfi, &fde, elf_addr, rule);
}

static int compare_cfi(struct tk_module *module)
{
	const struct tk_section *text = tk_elf_section(module->elf, ".text");
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(module->elf->fd, ELF_C_READ, NULL);
	Dwarf_CFI *eh_frame = dwarf_getcfi_elf(elf);
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	long compared = 0;
	int status = 0;

	for (uint64_t at = text->elf_addr; at < text->elf_addr + text->size && !status; at += 3) {
		tk_auto_free Dwarf_Frame *frame = NULL;
		struct tk_rule rule;
		bool theirs = dwarf_cfi_addrframe(eh_frame, at, &frame) == 0 ||
		              dwarf_cfi_addrframe(dwarf_getcfi(dwarf), at, &frame) == 0;

		if (theirs != rule_at(module, at, &rule) ||
		    (theirs && !same_rule(tk_arch_of(module->elf->machine), frame, &rule))) {
			fprintf(stderr, "the rules differ at %#" PRIx64 "\n", at);
			status = 1;
		}
		compared += theirs;
	}
	printf("%ld\n", compared);
	dwarf_cfi_end(eh_frame);
	dwarf_end(dwarf);
	elf_end(elf);
	return status;
}

/* It is never run. */
static bool is_padding(const struct tk_arch *arch, struct tk_code *code, uint64_t elf_addr)
{
	struct tk_x86_insn insn;

	if (arch == &tk_arch_aarch64)
		return tk_a64_word_at(code, elf_addr) == 0xd503201f;
	return tk_x86_decode(tk_code_at(code, elf_addr, TK_X86_LONGEST), &insn) &&
	       (insn.opcode == 0x90 || insn.opcode == TK_X86_0F(0x1f));
}

/* The link register and its slot can both have the return address, so either is right. */
static bool agrees(const struct tk_rule *found, const struct tk_rule *truth)
{
	uint64_t slot = tk_rule_return_slot(found, found->cfa_reg, INT32_MAX);

	return found->cfa_off == truth->cfa_off &&
	       (!slot || slot == tk_rule_return_slot(truth, truth->cfa_reg, INT32_MAX));
}

static int compare_analysis(struct tk_module *module)
{
	tk_auto(tk_code_clear) struct tk_code code = { .elf = module->elf };
	const struct tk_arch *arch = tk_arch_of(module->elf->machine);
	const struct tk_section *text = tk_elf_section(module->elf, ".text");
	long right = 0;
	long wrong = 0;
	long unknown = 0;

	for (uint64_t at = text->elf_addr, n = 0; at < text->elf_addr + text->size;
	     at += arch->instruction_size(tk_code_at(&code, at, TK_X86_LONGEST)) ?: 1, n++) {
		struct tk_rule truth;
		struct tk_rule found;

		if (n % 5 || is_padding(arch, &code, at) || !rule_at(module, at, &truth) ||
		    truth.cfa_is_expr)
			continue;
		if (!arch->epilogue_rule(&code, at, false, &found))
			unknown++;
		else if (found.cfa_reg == truth.cfa_reg)
			++*(agrees(&found, &truth) ? &right : &wrong);
	}
	printf("%ld %ld %ld\n", right, wrong, unknown);
	return 0;
}

static int print_names(struct tk_module *module)
{
	tk_auto(tk_symbolizer_free_local) struct tk_symbolizer *symbolizer = tk_symbolizer_new(module);
	struct tk_source_frames frames;

	for (char line[64]; fgets(line, sizeof(line), stdin); putchar('\n')) {
		tk_symbolizer_look_up(symbolizer, strtoull(line, NULL, 16), &frames);
		for (size_t i = 0; i < frames.len; i++)
			printf("%s\n%s:%u\n", frames.at[i].function ?: "??",
			       tk_basename(frames.at[i].file ?: "??"), frames.at[i].line);
	}
	return 0;
}

static int print_lengths(void)
{
	for (char line[128]; fgets(line, sizeof(line), stdin);) {
		uint8_t bytes[64] = { 0 };
		struct tk_x86_insn insn;
		size_t count = 0;

		for (char *rest = line; *rest > '\n';)
			bytes[count++] = (uint8_t)strtoul(rest, &rest, 16);
		printf("%d\n", tk_x86_decode(tk_reader_of(bytes, sizeof(bytes)), &insn) ? insn.len : 0);
	}
	return 0;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return print_lengths();
	struct tk_elf *elf = tk_elf_open(open(argv[2], O_RDONLY | O_CLOEXEC), NULL);
	struct tk_module *module =
		elf ? tk_module_new(0, argv[2], elf, &(struct tk_debug_search){ 0 }) : NULL;
	if (!module)
		return 2;
	int status = strcmp(argv[1], "cfi") == 0        ? compare_cfi(module)
	             : strcmp(argv[1], "analysis") == 0 ? compare_analysis(module)
	                                                : print_names(module);
	tk_module_free(module);
	return status;
}
