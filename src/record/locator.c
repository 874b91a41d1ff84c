#include "record/locator.h"

void tk_locator_clear(struct tk_locator *locator)
{
	tk_vec_clear(&locator->site_locations);
	tk_map_clear(&locator->module_binaries);
	tk_map_clear(&locator->file_binaries);
	tk_map_clear(&locator->line_locations);
}

/* Never interned: two files can have one path and no build-id. */
static uint32_t add_binary(struct tk_ledger *ledger, struct tk_module *module, const char *path,
                           struct tk_binary binary)
{
	struct tk_profile *profile = ledger->profile;
	uint32_t id = (uint32_t)profile->binaries.len;

	binary.path = tk_profile_string(profile, path);
	binary.build_id =
		tk_profile_string(profile, module && module->elf ? module->elf->build_id : "");
	if (!tk_vec_resize(&ledger->modules, id + 1))
		return tk_profile_checked(profile, 0);
	ledger->modules.at[id] = module;
	return tk_profile_checked(profile, tk_vec_push(&profile->binaries, binary) ? id : 0);
}

static struct tk_binary placed(struct tk_profile *profile, const struct tk_runtime *runtime,
                               const char *path, enum tk_kind kind)
{
	tk_auto(tk_buffer_clear) struct tk_buffer package = { 0 };
	struct tk_binary binary = { .kind = kind, .origin = runtime->place(path, &package) };

	binary.package = tk_profile_string(profile, tk_buffer_string(&package));
	return binary;
}

static uint32_t binary_of(struct tk_locator *locator, struct tk_module *module)
{
	uint32_t id = (uint32_t)tk_map_get(&locator->module_binaries, module->id);
	struct tk_binary binary = { .kind = TK_KIND_NATIVE };

	if (id)
		return id;
	if (module->origin == TK_ORIGIN_EXTENSION)
		binary = placed(locator->ledger->profile, module->runtime, module->path, TK_KIND_NATIVE);
	binary.origin = module->origin;
	id = add_binary(locator->ledger, module, module->path, binary);
	if (id)
		tk_map_put(&locator->module_binaries, module->id, id);
	return id;
}

static uint32_t binary_of_file(struct tk_locator *locator, const struct tk_runtime *runtime,
                               const struct tk_routine *routine)
{
	struct tk_profile *profile = locator->ledger->profile;
	uint32_t path = tk_profile_string(profile, routine->file);
	uint32_t id = (uint32_t)tk_map_get(&locator->file_binaries, path);

	if (!id && (id = add_binary(locator->ledger, NULL, routine->file,
	                            placed(profile, runtime, routine->file, routine->kind))))
		tk_map_put(&locator->file_binaries, path, id);
	return id;
}

uint32_t tk_locate_site(struct tk_locator *locator, const struct tk_sites *sites, uint32_t id)
{
	struct tk_profile *profile = locator->ledger->profile;
	const struct tk_site *site = &sites->list.at[id];

	if (id >= locator->site_locations.len &&
	    !tk_vec_resize(&locator->site_locations, sites->list.len))
		return tk_profile_checked(profile, 0);
	uint32_t *location = &locator->site_locations.at[id];
	if (*location)
		return *location;
	if (!site->module)
		return *location =
		           tk_profile_label_location(profile, "[jit]", TK_KIND_JIT, TK_FUNCTION_UNNAMED);
	size_t count = profile->locations.len;
	*location = tk_profile_intern(profile, locations, .elf_addr = site->elf_addr,
	                              .binary = binary_of(locator, site->module));
	if (profile->locations.len > count)
		tk_module_hold(site->module); /* until it is named */
	return *location;
}

static uint32_t function_of(struct tk_locator *locator, const struct tk_runtime *runtime,
                            const struct tk_routine *routine)
{
	struct tk_profile *profile = locator->ledger->profile;
	uint32_t name = tk_profile_string(profile, routine->name);
	uint32_t binary = routine->file     ? binary_of_file(locator, runtime, routine)
	                  : routine->module ? binary_of(locator, routine->module)
	                                    : 0;

	return tk_profile_intern(profile, functions, .name = name, .binary = binary,
	                         .kind = routine->kind, .flags = routine->flags);
}

uint32_t tk_locate_routine(struct tk_locator *locator, const struct tk_runtime *runtime,
                           struct tk_routine *routine, uint32_t line)
{
	struct tk_profile *profile = locator->ledger->profile;

	if (!routine->function)
		routine->function = function_of(locator, runtime, routine);
	uint64_t key = tk_map_pair(routine->function, line);
	uint32_t location = (uint32_t)tk_map_get(&locator->line_locations, key);
	if (location)
		return location;
	uint32_t file = routine->file ? tk_profile_string(profile, routine->file) : 0;
	uint32_t frame = tk_profile_intern(profile, frames, .function = routine->function, .file = file,
	                                   .line = line);
	location = tk_profile_intern(profile, locations, .frame = frame);
	if (location)
		tk_map_put(&locator->line_locations, key, location);
	return location;
}

uint32_t tk_locate_stop(struct tk_locator *locator, enum tk_stop stop)
{
	enum tk_kind kind = stop == TK_STOP_NO_USER_STACK ? TK_KIND_NO_USER_STACK : TK_KIND_INCOMPLETE;
	uint32_t *location = &locator->stop_locations[stop];

	if (!*location)
		*location =
			tk_profile_label_location(locator->ledger->profile, tk_stop_label(stop), kind, 0);
	return *location;
}

uint32_t tk_locate_kernel(struct tk_locator *locator, uint64_t offset)
{
	if (!locator->kernel_binary)
		locator->kernel_binary = add_binary(locator->ledger, NULL, "[kernel]",
		                                    (struct tk_binary){ .kind = TK_KIND_KERNEL });
	return tk_profile_intern(locator->ledger->profile, locations, .elf_addr = offset,
	                         .binary = locator->kernel_binary);
}
