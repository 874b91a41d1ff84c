#include "report/disassembler.h"

#if TK_HAVE_CAPSTONE
#include <capstone.h>
#include <elf.h>

#include "base/loader.h"
#include "base/text.h"
#include "unwind/arch/arch.h"

#define LONGEST_INSTRUCTION 16
#define QUOTE(number) #number
#define SONAME(major) "libcapstone.so." QUOTE(major)

const bool tk_can_disassemble = true;

struct tk_disassembler {
	void *library;
	__typeof__(cs_disasm_iter) *decode;
	__typeof__(cs_insn_group) *is_in_group;
	csh handle;
	cs_insn *instruction;
	const struct tk_arch *arch; /* or NULL */
};

struct tk_disassembler *tk_disassembler_new(uint32_t machine, struct tk_error *err)
{
	static const struct {
		uint32_t machine;
		cs_arch arch;
		cs_mode mode;
	} cpus[] = {
		{ EM_X86_64, CS_ARCH_X86, CS_MODE_64 },
		{ EM_386, CS_ARCH_X86, CS_MODE_32 },
		{ EM_AARCH64, CS_ARCH_ARM64, CS_MODE_ARM },
	};
	tk_auto(tk_disassembler_free_local) struct tk_disassembler *d = calloc(1, sizeof(*d));
	void *library = tk_load_library(SONAME(CS_API_MAJOR));
	size_t i = 0;

	if (!library) {
		tk_error_set(err, 0, "cannot load " SONAME(CS_API_MAJOR) ", which reads instructions");
		return NULL;
	}
	while (i < TK_COUNT(cpus) && cpus[i].machine != machine)
		i++;
	if (!d || i == TK_COUNT(cpus) ||
	    TK_LOOK_UP(library, cs_open)(cpus[i].arch, cpus[i].mode, &d->handle) != CS_ERR_OK) {
		tk_error_set(err, 0, "takibi cannot read the instructions of its CPU");
		return NULL;
	}
	if (cpus[i].arch == CS_ARCH_X86)
		TK_LOOK_UP(library, cs_option)(d->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	TK_LOOK_UP(library, cs_option)(d->handle, CS_OPT_DETAIL, CS_OPT_ON);
	d->library = library;
	d->decode = TK_LOOK_UP(library, cs_disasm_iter);
	d->is_in_group = TK_LOOK_UP(library, cs_insn_group);
	d->arch = tk_arch_of(machine);
	d->instruction = TK_LOOK_UP(library, cs_malloc)(d->handle);
	return d->instruction || tk_fail_memory(err) ? tk_move(d) : NULL;
}

void tk_disassembler_free(struct tk_disassembler *disassembler)
{
	if (disassembler && disassembler->instruction)
		TK_LOOK_UP(disassembler->library, cs_free)(disassembler->instruction, 1);
	if (disassembler && disassembler->handle)
		TK_LOOK_UP(disassembler->library, cs_close)(&disassembler->handle);
	free(disassembler);
}

/* It is the last operand, if that is a plain number. */
static uint64_t target_of(const cs_insn *instruction)
{
	const char *last = strrchr(instruction->op_str, ' ') ?: instruction->op_str;
	char *end;
	uint64_t addr = strtoull(last + strspn(last, " #"), &end, 16);

	return *end ? 0 : addr;
}

/* Capstone lacks some of the newest instructions, and takes a few for shorter ones. */
void tk_disassemble(struct tk_disassembler *disassembler, struct tk_reader bytes, uint64_t addr,
                    struct tk_decoded *decoded)
{
	const cs_insn *found = disassembler->instruction;
	size_t size = disassembler->arch ? disassembler->arch->instruction_size(bytes) : 0;
	const uint8_t *at = bytes.data;
	size_t left = bytes.len;
	char hex[2 * LONGEST_INSTRUCTION + 1];

	if (!disassembler->decode(disassembler->handle, &at, &left, &addr, disassembler->instruction) ||
	    (size && size != found->size)) {
		*decoded = (struct tk_decoded){ (uint32_t)TK_MIN(size ?: 1, LONGEST_INSTRUCTION) };
		tk_format_hex(hex, tk_reader_of(bytes.data, decoded->size));
		snprintf(decoded->text, sizeof(decoded->text), "(bytes %s)", hex);
		return;
	}
	*decoded = (struct tk_decoded){ found->size, .is_call = disassembler->is_in_group(
													 disassembler->handle, found, CS_GRP_CALL) };
	if (decoded->is_call || disassembler->is_in_group(disassembler->handle, found, CS_GRP_JUMP))
		decoded->target_addr = target_of(found);
	snprintf(decoded->text, sizeof(decoded->text), *found->op_str ? "%-7s %s" : "%s%s",
	         found->mnemonic, found->op_str);
}
#else
const bool tk_can_disassemble = false;

struct tk_disassembler *tk_disassembler_new(uint32_t machine, struct tk_error *err)
{
	(void)machine;
	tk_error_set(err, 0, "this takibi was built without Capstone");
	return NULL;
}

void tk_disassembler_free(struct tk_disassembler *disassembler)
{
	(void)disassembler;
}

void tk_disassemble(struct tk_disassembler *disassembler, struct tk_reader bytes, uint64_t addr,
                    struct tk_decoded *decoded)
{
	(void)disassembler, (void)bytes, (void)addr, (void)decoded;
}
#endif
