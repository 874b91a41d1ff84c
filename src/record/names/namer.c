#include "record/names/namer.h"

#include "object/debug_file.h"
#include "runtime/runtime.h"

/* Those that no live profile from this number on has needed. */
static void forget_binaries(struct tk_namer *namer, uint64_t number)
{
	for (size_t i = 0; i < namer->binaries.cap;) {
		struct tk_named_binary *known = tk_map_pointer(namer->binaries.slots[i].value);

		if (!known || known->used_number >= number) {
			i++;
			continue;
		}
		tk_symbolizer_free(known->symbolizer);
		free(known);
		/* It can move another into the same slot. */
		tk_map_remove(&namer->binaries, namer->binaries.slots[i].key);
	}
}

void tk_namer_clear(struct tk_namer *namer)
{
	forget_binaries(namer, UINT64_MAX);
	tk_map_clear(&namer->binaries);
	tk_kernel_names_clear(&namer->kernel);
}

void tk_add_naming(struct tk_profile *profile, uint32_t location,
                   const struct tk_source_frames *frames, uint64_t start_elf_addr)
{
	uint32_t binary = profile->locations.at[location].binary;
	uint32_t frame = 0;

	for (size_t i = frames->len; i--;) {
		const struct tk_source_frame *source = &frames->at[i];
		uint32_t name = tk_profile_string(profile, source->function);
		bool is_plumbing =
			name && profile->binaries.at[binary].origin == TK_ORIGIN_VM &&
			tk_runtime_is_plumbing(tk_profile_text(profile, profile->binaries.at[binary].package),
		                           source->function);
		uint32_t parameters = tk_profile_string(profile, source->parameters);
		uint32_t local_file = tk_profile_string(profile, source->local_file);
		uint32_t function =
			name ? tk_profile_intern(profile, functions, name, binary,
		                             profile->binaries.at[binary].kind,
		                             is_plumbing ? TK_FUNCTION_PLUMBING : 0, parameters, local_file)
				 : tk_profile_unnamed_function(profile, binary, start_elf_addr);

		frame = tk_profile_intern(profile, frames, .function = function,
		                          .file = tk_profile_string(profile, source->file),
		                          .line = source->line, .inlined_into = frame);
	}
	tk_profile_append(profile, namings, .location = location, .frame = frame);
}

static struct tk_symbolizer *download(struct tk_namer *namer, struct tk_module *module)
{
	struct tk_error err;

	module->search.downloads = &namer->downloads;
	struct tk_symbolizer *symbolizer = tk_symbolizer_download(module);
	module->search.downloads = NULL;
	if (namer->downloads.has_given_up) {
		tk_downloads_explain(&err);
		tk_profile_warn(tk_live_profile_lock(namer->live), err.message);
		tk_live_profile_unlock(namer->live);
	}
	return symbolizer;
}

static struct tk_symbolizer *symbolizer_of(struct tk_namer *namer, struct tk_module *module)
{
	struct tk_named_binary *known = tk_map_get_pointer(&namer->binaries, module->id);

	if (!known) {
		known = calloc(1, sizeof(*known));
		if (!known || !tk_map_put_pointer(&namer->binaries, module->id, known)) {
			free(known);
			return NULL;
		}
		known->symbolizer = namer->leader ? download(namer, module) : tk_symbolizer_new(module);
	}
	known->used_number = namer->live->number;
	return known->symbolizer;
}

/* Called with the lock held, which it lets go of while it works. */
static void name_location(struct tk_namer *namer, uint32_t id)
{
	struct tk_live_profile *live = namer->live;
	struct tk_location location = live->profile->locations.at[id];
	struct tk_module *module = live->modules.at[location.binary];
	uint64_t start_elf_addr = location.elf_addr;
	struct tk_source_frames frames;

	tk_live_profile_unlock(live);
	struct tk_symbolizer *symbolizer =
		module && !namer->is_offline ? symbolizer_of(namer, module) : NULL;
	frames.len = 1;
	frames.at[0] = (struct tk_source_frame){ 0 };
	if (!module && !namer->leader)
		frames.at[0].function = tk_kernel_name(&namer->kernel, location.elf_addr);
	if (symbolizer)
		start_elf_addr = tk_symbolizer_look_up(symbolizer, location.elf_addr, &frames);
	if (namer->leader)
		tk_module_release(module);
	tk_live_profile_lock(live);
	if (symbolizer || !namer->leader)
		tk_add_naming(live->profile, id, &frames, start_elf_addr);
}

/* Called with the lock held. */
static void report_problems(struct tk_live_profile *live)
{
	for (size_t i = 0; i < live->modules.len; i++) {
		struct tk_module *module = live->modules.at[i];
		const char *problem = module ? module->problem : NULL;
		char text[2048];

		if (!problem)
			continue;
		snprintf(text, sizeof(text), "%s: %s", module->path, problem);
		tk_profile_warn(live->profile, text);
	}
}

static void release_pages(const struct tk_namer *namer)
{
	for (size_t i = 0; i < namer->binaries.cap; i++) {
		const struct tk_named_binary *known = tk_map_pointer(namer->binaries.slots[i].value);

		if (known && known->symbolizer)
			tk_symbolizer_release_pages(known->symbolizer);
	}
}

static void name_the_new(struct tk_namer *namer)
{
	struct tk_profile *profile = tk_live_profile_lock(namer->live);
	size_t before = namer->named;

	while (namer->named < (namer->leader ? namer->live->named : profile->locations.len - 1)) {
		if (profile->locations.at[namer->named + 1].binary)
			name_location(namer, (uint32_t)namer->named + 1);
		namer->named++;
		if (!namer->leader)
			namer->live->named = namer->named;
	}
	namer->named_samples = profile->samples.len;
	if (namer->named != before)
		report_problems(namer->live);
	tk_live_profile_unlock(namer->live);
	if (namer->named != before)
		release_pages(namer);
}

void tk_namer_catch_up(struct tk_namer *namer)
{
	enum tk_live_profile_phase awaited =
		namer->leader ? TK_LIVE_PROFILE_NAMED : TK_LIVE_PROFILE_STACKED;

	for (;;) {
		struct tk_live_profile *live = namer->live;
		bool is_whole = live->phase == awaited;

		name_the_new(namer);
		if (namer->digester)
			tk_digester_catch_up(namer->digester, live, is_whole);
		if (!is_whole)
			return;
		namer->live = live->next;
		namer->named = 0;
		if (namer->live->number > TK_NAMER_IDLE_PROFILES)
			forget_binaries(namer, namer->live->number - TK_NAMER_IDLE_PROFILES);
		live->phase = awaited + 1;
	}
}
