#include "object/symbolizer.h"

#include "base/text.h"
#include "object/arch/arch.h"
#include "object/debug_file.h"
#include "object/demangle.h"
#include "object/dwarf.h"
#include "object/symbols.h"

#define LONGEST_THUNK 9

struct tk_symbolizer {
	struct tk_module *module;
	struct tk_symbols symbols;
	struct tk_dwarf *dwarf;
	bool has_stubs;
	bool has_touched_pages;
	struct tk_buffer name;
	struct tk_buffer parameters;
};

static void add_tables(struct tk_symbolizer *s, const struct tk_elf *elf, struct tk_error *err)
{
	const struct tk_section *table = NULL;

	if (elf)
		table = tk_elf_section_of_type(elf, SHT_SYMTAB) ?: tk_elf_section_of_type(elf, SHT_DYNSYM);
	if (table)
		tk_symbols_add_table(&s->symbols, elf, table, err);
}

/* The vDSO exports jumps, and the functions that do the work have no symbols. */
static void name_thunk_targets(struct tk_symbolizer *s)
{
	tk_auto(tk_buffer_clear) struct tk_buffer code = { 0 };
	const struct tk_elf *elf = s->module->elf;
	const struct tk_object_arch *arch = tk_object_arch_of(elf->machine);

	for (size_t i = 0, count = s->symbols.list.len; i < count; i++) {
		struct tk_symbol thunk = s->symbols.list.at[i];
		struct tk_fde fde;

		if (!arch || thunk.size > LONGEST_THUNK ||
		    !tk_elf_read_loaded(elf, thunk.elf_addr, thunk.size, &code, NULL))
			continue;
		uint64_t target = arch->thunk_target(tk_buffer_reader(&code), thunk.elf_addr);
		if (!tk_module_find_cfi(s->module, target, &fde) || fde.start_elf_addr != target)
			continue;
		thunk.elf_addr = target;
		thunk.size = (uint32_t)(fde.end_elf_addr - target);
		thunk.is_local = true;
		if (!tk_vec_push(&s->symbols.list, thunk))
			return;
	}
}

/* debug may be NULL. */
static void load(struct tk_symbolizer *s, const struct tk_elf *debug, bool may_download,
                 struct tk_error *err)
{
	struct tk_module *module = s->module;
	const struct tk_elf *elf = module->elf;
	tk_auto(tk_elf_free_local) struct tk_elf *embedded = NULL;

	if (debug && debug->sections_damaged)
		tk_error_set(err, 0, "its debug file is damaged: the section headers cannot be read");
	if (!debug)
		embedded = tk_debug_file_embedded(elf, err);
	add_tables(s, elf, err);
	add_tables(s, debug ?: embedded, err);
	if (strcmp(module->path, "[vdso]") == 0)
		name_thunk_targets(s);
	tk_symbols_sort(&s->symbols, err);

	tk_auto(tk_elf_free_local) struct tk_elf *shared =
		tk_debug_file_shared(&module->search, debug ?: elf, module->path, may_download);
	s->dwarf = tk_dwarf_open(debug ?: elf, shared, &module->search.target, module->path, err);
}

static struct tk_symbolizer *create(struct tk_module *module, const struct tk_elf *debug,
                                    bool may_download)
{
	struct tk_symbolizer *s = calloc(1, sizeof(*s));
	struct tk_error err = { 0 };

	if (!s)
		return NULL;
	s->module = module;
	if (module->elf)
		load(s, debug, may_download, &err);
	tk_module_note_problem(module, &err);
	return s;
}

struct tk_symbolizer *tk_symbolizer_new(struct tk_module *module)
{
	bool needs_file = module->elf && !tk_elf_section(module->elf, ".debug_info");
	tk_auto(tk_elf_free_local) struct tk_elf *debug =
		needs_file ? tk_debug_file_find(&module->search, module->elf, module->path) : NULL;

	module->has_debug_file = !needs_file || debug;
	return create(module, debug, false);
}

struct tk_symbolizer *tk_symbolizer_download(struct tk_module *module)
{
	tk_auto(tk_elf_free_local) struct tk_elf *debug =
		module->has_debug_file ? NULL
							   : tk_debug_file_download(&module->search, module->elf->build_id);

	return debug ? create(module, debug, true) : NULL;
}

struct tk_symbolizer *tk_symbolizer_of_symbols(struct tk_module *module)
{
	struct tk_symbolizer *s = calloc(1, sizeof(*s));

	if (!s)
		return NULL;
	s->module = module;
	add_tables(s, module->elf, NULL);
	tk_symbols_sort(&s->symbols, NULL);
	return s;
}

void tk_symbolizer_free(struct tk_symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	tk_symbols_clear(&symbolizer->symbols);
	tk_dwarf_free(symbolizer->dwarf);
	tk_buffer_clear(&symbolizer->name);
	tk_buffer_clear(&symbolizer->parameters);
	free(symbolizer);
}

void tk_symbolizer_release_pages(struct tk_symbolizer *symbolizer)
{
	if (symbolizer->has_touched_pages)
		tk_dwarf_release_pages(symbolizer->dwarf);
	symbolizer->has_touched_pages = false;
}

static bool in_plt(const struct tk_elf *elf, uint64_t elf_addr)
{
	for (size_t i = 0; elf && i < elf->sections.len; i++) {
		const struct tk_section *section = &elf->sections.at[i];

		if (section->flags & SHF_EXECINSTR && elf_addr - section->elf_addr < section->size)
			return tk_starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0;
	}
	return false;
}

static const struct tk_symbol *find_symbol(struct tk_symbolizer *s, uint64_t elf_addr)
{
	/* Naming stubs takes a pass over all relocations, so it waits until one is sampled. */
	if (!s->has_stubs && in_plt(s->module->elf, elf_addr)) {
		struct tk_error err = { 0 };

		s->has_stubs = true;
		tk_symbols_add_stubs(&s->symbols, s->module->elf, &err);
		tk_module_note_problem(s->module, &err);
	}
	return tk_symbols_find(&s->symbols, elf_addr);
}

static void look_in_dwarf(struct tk_symbolizer *s, uint64_t elf_addr,
                          struct tk_source_frames *frames)
{
	struct tk_error err;

	tk_dwarf_source(s->dwarf, elf_addr, frames);
	s->has_touched_pages = true;
	if (s->module->problem || !tk_dwarf_lacks_split_unit(s->dwarf))
		return;
	tk_error_set(&err, 0, "its split DWARF was not found, so inlined functions are missing");
	tk_error_advise(&err, "Keep its .dwo files where they were built, or put %s.dwp beside it.",
	                tk_basename(s->module->path));
	tk_module_note_problem(s->module, &err);
}

static void drop_nameless_inlines(struct tk_source_frames *frames)
{
	size_t kept = 0;

	for (size_t i = 0; i < frames->len; i++) {
		if (frames->at[i].function || i == frames->len - 1)
			frames->at[kept++] = frames->at[i];
	}
	frames->len = kept;
}

uint64_t tk_symbolizer_look_up(struct tk_symbolizer *symbolizer, uint64_t elf_addr,
                               struct tk_source_frames *frames)
{
	struct tk_module *module = symbolizer->module;
	const struct tk_go *go = tk_module_go(module);
	struct tk_go_function go_function;
	struct tk_fde fde = { .start_elf_addr = elf_addr };

	frames->len = 0;
	if (tk_go_find(go, elf_addr, &go_function)) {
		tk_go_source(go, &go_function, elf_addr, frames);
		return go_function.start_elf_addr;
	}
	if (symbolizer->dwarf)
		look_in_dwarf(symbolizer, elf_addr, frames);
	drop_nameless_inlines(frames);
	if (!frames->len)
		frames->at[frames->len++] = (struct tk_source_frame){ 0 };

	const struct tk_symbol *symbol = find_symbol(symbolizer, elf_addr);
	bool sized = symbol && !symbol->size_is_limit;
	bool has_fde = !sized && tk_module_find_cfi(module, elf_addr, &fde);
	/* A label without a size does not reach into a function that starts after it. */
	if (!symbol || (has_fde && fde.start_elf_addr > symbol->elf_addr))
		return has_fde ? fde.start_elf_addr : elf_addr;
	symbolizer->name.len = symbolizer->parameters.len = 0;
	tk_demangle_apart(symbol->name, &symbolizer->name, &symbolizer->parameters);
	if (*tk_buffer_string(&symbolizer->name)) {
		frames->at[frames->len - 1].function = tk_buffer_string(&symbolizer->name);
		frames->at[frames->len - 1].parameters = tk_buffer_string(&symbolizer->parameters);
	}
	return symbol->elf_addr;
}

uint64_t tk_symbolizer_extent(struct tk_symbolizer *symbolizer, uint64_t elf_addr,
                              uint64_t *start_elf_addr)
{
	const struct tk_symbol *symbol = find_symbol(symbolizer, elf_addr);
	struct tk_go_function go_function;
	struct tk_fde fde;

	if (symbol && !symbol->size_is_limit) {
		*start_elf_addr = symbol->elf_addr;
		return symbol->size;
	}
	if (tk_go_find(tk_module_go(symbolizer->module), elf_addr, &go_function))
		fde = (struct tk_fde){ go_function.start_elf_addr, go_function.end_elf_addr };
	else if (!tk_module_find_cfi(symbolizer->module, elf_addr, &fde))
		return 0;
	*start_elf_addr = fde.start_elf_addr;
	return fde.end_elf_addr - fde.start_elf_addr;
}
