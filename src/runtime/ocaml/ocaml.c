/* A program need not have any of the runtime's symbols, so that is known by its CFI. */
#include "runtime/ocaml/ocaml.h"

#include "runtime/ocaml/arch/arch.h"

#define CALL_CODE_BYTES 64
/* The runtime is linked last, or just before libc. */
#define LAST_CFI_BYTES (256 * TK_KIB)

static enum tk_origin recognise(const struct tk_module *module,
                                __attribute__((unused)) struct tk_exports *exports)
{
	const struct tk_elf *elf = module->elf;
	const struct tk_section *section = tk_elf_section(elf, ".eh_frame");
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	if (!section || !tk_elf_segment_of_type(elf, PT_TLS) || elf->machine != tk_ocaml_arch.machine)
		return TK_ORIGIN_NONE;
	uint64_t len = TK_MIN(section->size, LAST_CFI_BYTES);
	tk_elf_read(elf, section->file_off + section->size - len, len, &bytes, NULL);
	return tk_ocaml_arch.has_call_cfi(tk_buffer_reader(&bytes)) ? TK_ORIGIN_VM : TK_ORIGIN_NONE;
}

/* The address of caml_c_call, or 0. It is among the few functions that are marked as signal frames.
 */
static uint64_t find_call(struct tk_module *module, struct tk_ocaml_recipe *recipe)
{
	tk_auto(tk_buffer_clear) struct tk_buffer code = { 0 };
	const struct tk_cfi *cfi = tk_module_eh_frame(module);

	for (size_t i = cfi->index.len; i--;) {
		uint64_t elf_addr = cfi->index.at[i].start_elf_addr;
		struct tk_fde fde;

		if (tk_cfi_find(cfi, elf_addr, &fde) && fde.signal_frame &&
		    tk_elf_read_loaded(module->elf, elf_addr, CALL_CODE_BYTES, &code, NULL) &&
		    tk_ocaml_arch.read_offsets(tk_buffer_reader(&code), recipe))
			return elf_addr;
	}
	return 0;
}

static void probe(struct tk_vm *vm, __attribute__((unused)) const struct tk_remote *remote,
                  __attribute__((unused)) struct tk_map *cache, struct tk_error *err)
{
	struct tk_ocaml_recipe recipe = { .runtime = TK_RECIPE_OF_OCAML,
		                              .tls_offset = tk_ocaml_arch.tls_offset };
	uint64_t call_elf_addr = find_call(vm->module, &recipe);

	if (!call_elf_addr) {
		tk_error_set(err, 0, "it is no OCaml program that takibi can read");
		vm->presence = TK_RUNTIME_REFUSED;
		return;
	}
	recipe.call_mem_addr = vm->bias + call_elf_addr;
	memcpy(&vm->recipe, &recipe, sizeof(recipe));
	vm->had_run = true;
	vm->presence = TK_RUNTIME_READY;
}

const struct tk_runtime tk_runtime_ocaml = {
	.name = "OCaml",
	.is_linked_in = true,
	.always_switches_stacks = true,
	.recognise = recognise,
	.probe = probe,
	.copy_stacks = tk_ocaml_copy_stacks,
};
