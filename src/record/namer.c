#include "record/namer.h"

#include "base/text.h"

#define KALLSYMS "/proc/kallsyms"

void tk_namer_clear(struct tk_namer *namer)
{
	for (size_t i = 0; i < namer->symbolizers.len; i++)
		tk_symbolizer_free(namer->symbolizers.at[i]);
	tk_vec_clear(&namer->symbolizers);
	tk_symbols_clear(&namer->kernel);
}

/* The file is sorted, and only per-CPU offsets come before the code. */
uint64_t tk_kernel_base(void)
{
	tk_auto_fclose FILE *file = fopen(KALLSYMS, "re");
	char line[1024];

	for (int i = 0; file && i < 5000 && fgets(line, sizeof(line), file); i++) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);

		if (tk_starts_with(rest, " T ") || tk_starts_with(rest, " t "))
			return address;
	}
	return 0;
}

void tk_add_naming(struct tk_profile *profile, uint32_t location,
                   const struct tk_source_frames *frames, uint64_t start_elf_addr)
{
	uint32_t binary = profile->locations.at[location].binary;
	uint32_t frame = 0;

	for (size_t i = frames->len; i--;) {
		const struct tk_source_frame *source = &frames->at[i];
		uint32_t name = tk_profile_string(profile, source->function);
		uint32_t function =
			name ? tk_profile_intern(profile, functions, .name = name, .binary = binary,
		                             .kind = profile->binaries.at[binary].kind)
				 : tk_profile_unnamed_function(profile, binary, start_elf_addr);

		frame = tk_profile_intern(profile, frames, .function = function,
		                          .file = tk_profile_string(profile, source->file),
		                          .line = source->line, .inlined_into = frame);
	}
	tk_profile_append(profile, namings, .location = location, .frame = frame);
}

static const char *kernel_name(struct tk_namer *namer, uint64_t offset)
{
	if (!namer->has_kernel) {
		tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

		namer->has_kernel = true;
		if (!tk_buffer_add_file(&text, KALLSYMS) ||
		    !tk_symbols_add_kallsyms(&namer->kernel, &text, namer->ledger->kernel_base_mem_addr,
		                             NULL) ||
		    !tk_symbols_sort(&namer->kernel, NULL))
			tk_symbols_clear(&namer->kernel);
	}
	const struct tk_symbol *symbol = tk_symbols_find(&namer->kernel, offset);
	return symbol ? symbol->name : NULL;
}

static struct tk_symbolizer *symbolizer_of(struct tk_namer *namer, uint32_t binary,
                                           struct tk_module *module)
{
	if (binary >= namer->symbolizers.len && !tk_vec_resize(&namer->symbolizers, binary + 1))
		return NULL;
	if (!namer->symbolizers.at[binary])
		namer->symbolizers.at[binary] = tk_symbolizer_new(module);
	return namer->symbolizers.at[binary];
}

/* Called with the lock held, which it lets go of while it works. */
static void name_location(struct tk_namer *namer, uint32_t id)
{
	struct tk_ledger *ledger = namer->ledger;
	struct tk_location location = ledger->profile->locations.at[id];
	struct tk_module *module = ledger->modules.at[location.binary];
	uint64_t start_elf_addr = location.elf_addr;
	struct tk_source_frames frames;

	tk_ledger_unlock(ledger);
	struct tk_symbolizer *symbolizer =
		module ? symbolizer_of(namer, location.binary, module) : NULL;
	frames.len = 1;
	frames.at[0] =
		(struct tk_source_frame){ module ? NULL : kernel_name(namer, location.elf_addr), NULL, 0 };
	if (symbolizer)
		start_elf_addr = tk_symbolizer_look_up(symbolizer, location.elf_addr, &frames);
	tk_add_naming(tk_ledger_lock(ledger), id, &frames, start_elf_addr);
}

/* Called with the lock held. A module's own lock is only ever busy for a moment's reading. */
static void report_problems(struct tk_ledger *ledger)
{
	for (size_t i = 0; i < ledger->modules.len; i++) {
		struct tk_module *module = ledger->modules.at[i];
		const char *problem = module ? tk_module_problem(module) : NULL;
		char text[2048];

		if (!problem)
			continue;
		snprintf(text, sizeof(text), "%s: %s", module->path, problem);
		tk_profile_warn(ledger->profile, text);
	}
}

void tk_namer_catch_up(struct tk_namer *namer)
{
	struct tk_profile *profile = tk_ledger_lock(namer->ledger);
	size_t before = namer->named;

	while (namer->named + 1 < profile->locations.len) {
		if (profile->locations.at[++namer->named].binary)
			name_location(namer, (uint32_t)namer->named);
	}
	if (namer->named != before)
		report_problems(namer->ledger);
	tk_ledger_unlock(namer->ledger);
}
