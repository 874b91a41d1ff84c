#include "runtime/variables.h"

#define WORD sizeof(uint64_t)
#define MOST_DATA_BYTES (16 * TK_MIB)

static uint64_t scan_segment(const struct tk_vm *vm, const struct tk_remote *remote,
                             const struct tk_segment *segment,
                             bool (*fits)(const void *context, uint64_t value), const void *context)
{
	uint64_t start_elf_addr = segment->elf_addr / WORD * WORD;
	size_t count = TK_MIN(segment->memory_size, MOST_DATA_BYTES) / WORD;
	tk_auto_free uint64_t *words = malloc(count * WORD + 1);

	if (!words || !tk_remote_read(remote, vm->bias + start_elf_addr, words, count * WORD))
		return 0;
	/* What we look for is on the heap, and its variable starts as zero, so lies near the end. */
	for (size_t i = count; i--;) {
		if (words[i] % WORD == 0 && words[i] > TK_MIB && words[i] < UINT64_C(1) << 56 &&
		    words[i] - vm->bias > segment->elf_addr + segment->memory_size &&
		    fits(context, words[i]))
			return start_elf_addr + i * WORD;
	}
	return 0;
}

uint64_t tk_find_variable(const struct tk_vm *vm, const struct tk_remote *remote,
                          bool (*fits)(const void *context, uint64_t value), const void *context)
{
	const struct tk_elf *elf = vm->module->elf;
	uint64_t elf_addr = 0;

	for (size_t i = elf->segments.len; i-- && !elf_addr;) {
		if (elf->segments.at[i].type == PT_LOAD && elf->segments.at[i].flags & PF_W)
			elf_addr = scan_segment(vm, remote, &elf->segments.at[i], fits, context);
	}
	return elf_addr;
}
