#include "standins/expand.h"

#include "base/text.h"
#include "format/perf_names.h"
#include "object/symbolizer.h"
#include "object/symbols.h"
#include "process/root.h"

struct binary {
	struct tk_module *module;
	struct tk_symbolizer *symbolizer; /* NULL if the file cannot be read */
	struct tk_symbols symbols;
	uint64_t bias; /* of the last printed address that was found by its symbol */
};

void tk_expander_clear(struct tk_expander *expander)
{
	for (size_t i = 0; i < expander->binaries.cap; i++) {
		struct binary *binary = tk_map_pointer(expander->binaries.slots[i].value);

		if (!binary)
			continue;
		tk_symbols_clear(&binary->symbols);
		tk_symbolizer_free(binary->symbolizer);
		tk_module_free(binary->module);
		free(binary);
	}
	tk_map_clear(&expander->binaries);
	tk_strings_clear(&expander->paths);
}

static struct binary *binary_at(struct tk_expander *expander, struct tk_slice module)
{
	uint32_t id = tk_strings_intern(&expander->paths, module.at, module.len);
	struct binary *binary = tk_map_get_pointer(&expander->binaries, id);
	const char *path = tk_strings_get(&expander->paths, id);
	struct tk_debug_search search = { tk_host_opener() };

	if (binary || !(binary = calloc(1, sizeof(*binary))))
		return binary;
	if (!tk_map_put_pointer(&expander->binaries, id, binary)) {
		free(binary);
		return NULL;
	}
	int fd = tk_open_regular(path);
	struct tk_elf *elf = fd < 0 ? NULL : tk_elf_open(fd, NULL);
	if (!elf || !(binary->module = tk_module_new(id, path, elf, &search)))
		return binary;
	binary->symbolizer = tk_symbolizer_new(binary->module);
	const struct tk_section *table = tk_elf_section_of_type(elf, SHT_SYMTAB);
	if (table)
		tk_symbols_add_table(&binary->symbols, elf, table, NULL);
	return binary;
}

static bool is_at(struct binary *binary, const struct tk_script_frame *frame, uint64_t elf_addr,
                  struct tk_source_frames *found)
{
	tk_auto(tk_buffer_clear) struct tk_buffer printed = { 0 };
	uint64_t start_elf_addr = tk_symbolizer_look_up(binary->symbolizer, elf_addr, found);
	const char *name = found->at[found->len - 1].function;

	tk_perf_add_function(&printed, frame->symbol);
	return name && strcmp(name, tk_buffer_string(&printed)) == 0 &&
	       (!frame->offset.len || elf_addr - start_elf_addr == tk_script_hex(frame->offset));
}

/* Depending on its version, perf prints an offset into the file or an address in memory. */
static bool find(struct binary *binary, const struct tk_script_frame *frame,
                 struct tk_source_frames *found)
{
	uint64_t address = tk_script_hex(frame->address);
	uint64_t elf_addr;

	if ((tk_elf_code_address(binary->module->elf, address, &elf_addr) &&
	     is_at(binary, frame, elf_addr, found)) ||
	    is_at(binary, frame, address - binary->bias, found))
		return true;
	for (size_t i = 0; frame->offset.len && i < binary->symbols.list.len; i++) {
		const struct tk_symbol *symbol = &binary->symbols.list.at[i];

		elf_addr = symbol->elf_addr + tk_script_hex(frame->offset);
		if (tk_slice_is(frame->symbol, symbol->name) && is_at(binary, frame, elf_addr, found)) {
			binary->bias = address - elf_addr;
			return true;
		}
	}
	return false;
}

void tk_expand(void *context, const struct tk_script_frame *frame, struct tk_buffer *names)
{
	struct tk_expander *expander = context;
	bool is_file = tk_slice_starts(frame->module, "/") && !tk_perf_module_is_jit(frame->module);
	struct binary *binary =
		is_file && !frame->is_inlined ? binary_at(expander, frame->module) : NULL;
	struct tk_source_frames found;

	if (!binary || !binary->symbolizer || !find(binary, frame, &found))
		return;
	for (size_t i = found.len; i--;) {
		tk_perf_add_function(names, tk_slice_of(found.at[i].function));
		if (expander->adds_lines)
			tk_buffer_printf(names, ":%s:%u", tk_basename(found.at[i].file ?: "??"),
			                 found.at[i].line);
		tk_buffer_add(names, ";", i > 0);
	}
}
