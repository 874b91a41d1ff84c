/* A binary: its headers, symbols, stubs, CFI, Go table and DWARF, and unwinding through its code
 * with the file's own bytes for a stack. */
#include "fuzz.h"

#include "object/dwarf_package.h"
#include "object/symbolizer.h"
#include "unwind/unwind.h"

#define PROBES 24

static void unwind_from(struct tk_unwinder *unwinder, const struct tk_space *space, uint64_t pc,
                        const struct tk_span *stack)
{
	struct tk_snapshot snapshot = { .regs.pc = pc, .stack = { stack, 1 } };

	for (unsigned reg = 0; reg < 16; reg++)
		tk_regs_set(&snapshot.regs, reg, stack->mem_addr);
	tk_unwind(unwinder, space, &snapshot, NULL);
	snapshot.is_precise = true;
	tk_unwind(unwinder, space, &snapshot, NULL);
}

static void probe(struct tk_module *module, const struct tk_span *stack)
{
	tk_auto(tk_symbolizer_free_local) struct tk_symbolizer *symbolizer = tk_symbolizer_new(module);
	tk_auto(tk_unwinder_clear) struct tk_unwinder unwinder;
	tk_auto(tk_space_clear) struct tk_space space = { 0 };
	struct tk_source_frames frames;

	tk_unwinder_init(&unwinder, tk_arch_of(module->elf->machine) ?: tk_arch_host());
	tk_space_map(&space, &(struct tk_mapping){ 0, module->elf->size, 0, module });
	for (size_t i = 0; i < TK_MIN(module->elf->segments.len, 16); i++) {
		const struct tk_segment *segment = &module->elf->segments.at[i];

		for (uint64_t n = 0; n < PROBES && segment->flags & PF_X; n++) {
			uint64_t offset = segment->file_size / PROBES * n;

			tk_symbolizer_look_up(symbolizer, segment->elf_addr + offset, &frames);
			unwind_from(&unwinder, &space, segment->file_off + offset, stack);
		}
	}
}

/* The ids of its units are among the first words of its index. */
static void probe_package(const struct tk_elf *elf)
{
	tk_auto(tk_dwarf_package_clear) struct tk_dwarf_package package = { 0 };

	if (!tk_dwarf_package_load(&package, elf))
		return;
	struct tk_reader index = tk_buffer_reader(&package.index);
	for (int i = 0; i < PROBES; i++) {
		tk_auto(tk_spill_clear) struct tk_spill image = { 0 };

		tk_dwarf_package_unit(&package, tk_read_u64(&index), &image);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	tk_auto(tk_buffer_clear) struct tk_buffer image = { 0 };

	tk_buffer_add(&image, data, len);
	struct tk_elf *elf = tk_elf_from_image(&image, NULL);
	if (!elf)
		return 0;
	probe_package(elf);
	struct tk_module *module = tk_module_new(0, "[vdso]", elf, &(struct tk_debug_search){ 0 });
	probe(module, &(struct tk_span){ 0x7000, data, TK_MIN(len, 512) });
	tk_module_free(module);
	return 0;
}
