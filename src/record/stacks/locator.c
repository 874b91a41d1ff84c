#include "record/stacks/locator.h"

void tk_locator_clear(struct tk_locator *locator)
{
	tk_vec_clear(&locator->site_locations);
	tk_map_clear(&locator->module_binaries);
	tk_map_clear(&locator->file_binaries);
	tk_vec_clear(&locator->frame_locations);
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
		binary = placed(locator->live->profile, module->runtime, module->path, TK_KIND_NATIVE);
	if (module->origin == TK_ORIGIN_VM)
		binary.package = tk_profile_string(locator->live->profile, module->runtime->name);
	binary.origin = module->origin;
	id = tk_live_profile_add_binary(locator->live, module, module->path, binary);
	if (id)
		tk_map_put(&locator->module_binaries, module->id, id);
	if (id && module->elf && !*module->elf->build_id) {
		struct tk_profile *profile = locator->live->profile;
		uint32_t stamp = tk_profile_string(profile, tk_elf_stamp(module->elf).text);

		tk_profile_append(profile, digests, profile->binaries.at[id].path, stamp);
	}
	return id;
}

static uint32_t binary_of_file(struct tk_locator *locator, const struct tk_runtime *runtime,
                               const char *file, enum tk_kind kind)
{
	struct tk_profile *profile = locator->live->profile;
	uint32_t path = tk_profile_string(profile, file);
	uint32_t id = (uint32_t)tk_map_get(&locator->file_binaries, path);

	if (!id && (id = tk_live_profile_add_binary(locator->live, NULL, file,
	                                            placed(profile, runtime, file, kind))))
		tk_map_put(&locator->file_binaries, path, id);
	return id;
}

uint32_t tk_locate_site(struct tk_locator *locator, const struct tk_sites *sites, uint32_t id)
{
	struct tk_profile *profile = locator->live->profile;
	const struct tk_site *site = &sites->list.at[id];

	if (id >= locator->site_locations.len &&
	    !tk_vec_resize(&locator->site_locations, sites->list.len))
		return tk_profile_checked(profile, 0);
	uint32_t *location = &locator->site_locations.at[id];
	if (*location)
		return *location;
	if (!id)
		return *location = tk_profile_label_location(profile, "[unknown]", TK_KIND_NATIVE,
		                                             TK_FUNCTION_UNNAMED);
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
	struct tk_profile *profile = locator->live->profile;
	uint32_t name = tk_profile_string(profile, routine->name);
	uint32_t binary = routine->file ? binary_of_file(locator, runtime, routine->file, routine->kind)
	                  : routine->module ? binary_of(locator, routine->module)
	                                    : 0;

	return tk_profile_intern(profile, functions, .name = name, .binary = binary,
	                         .kind = routine->kind, .flags = routine->flags,
	                         .parameters = tk_profile_string(profile, routine->parameters));
}

uint32_t tk_locator_frame(struct tk_locator *locator, const struct tk_runtime *runtime,
                          const struct tk_merged_frame *frame, uint32_t inlined_into)
{
	struct tk_profile *profile = locator->live->profile;
	struct tk_routine *routine = frame->routine;
	struct tk_frame_row *row = frame->row ?: &routine->last_frame;
	uint32_t number = (uint32_t)locator->live->number;

	if (row->id && row->profile_number == number && row->line == frame->line &&
	    row->inlined_into == inlined_into && row->tier == frame->tier)
		return row->id;
	if (!routine->function || routine->profile_number != locator->live->number)
		routine->function = function_of(locator, runtime, routine);
	routine->profile_number = locator->live->number;
	uint32_t binary = profile->functions.at[routine->function].binary;
	uint32_t id =
		tk_profile_intern(profile, frames, .function = routine->function,
	                      .file = routine->file ? profile->binaries.at[binary].path : 0,
	                      .line = frame->line, .inlined_into = inlined_into, .tier = frame->tier);
	*row = (struct tk_frame_row){ id, number, frame->line, inlined_into, frame->tier };
	return id;
}

uint32_t tk_locate_frame(struct tk_locator *locator, uint32_t frame)
{
	struct tk_profile *profile = locator->live->profile;

	if (frame >= locator->frame_locations.len &&
	    !tk_vec_resize(&locator->frame_locations, frame + 1))
		return tk_profile_checked(profile, 0);
	uint32_t *location = &locator->frame_locations.at[frame];
	return *location = *location ?: tk_profile_intern(profile, locations, .frame = frame);
}

/* A runtime does not tell an extension's machine code from its own. */
static uint32_t binary_of_runtime(struct tk_locator *locator, const struct tk_named_stack *stack)
{
	if (!locator->runtime_binary)
		locator->runtime_binary = tk_live_profile_add_binary(
			locator->live, NULL, "",
			(struct tk_binary){
				.kind = stack->kind,
				.origin = TK_ORIGIN_VM,
				.package = tk_profile_string(locator->live->profile, stack->runtime->name) });
	return locator->runtime_binary;
}

uint32_t tk_locate_named(struct tk_locator *locator, const struct tk_named_stack *stack,
                         const struct tk_named_frame *frame)
{
	struct tk_profile *profile = locator->live->profile;
	uint32_t name = tk_profile_string(profile, frame->name);
	uint32_t binary = *frame->file
	                      ? binary_of_file(locator, stack->runtime, frame->file, stack->kind)
	                      : binary_of_runtime(locator, stack);
	uint32_t function =
		tk_profile_intern(profile, functions, .name = name, .binary = binary, .kind = stack->kind);

	return tk_locate_frame(locator, tk_profile_intern(profile, frames, .function = function,
	                                                  .file = profile->binaries.at[binary].path,
	                                                  .line = *frame->file ? frame->line : 0));
}

uint32_t tk_locate_stop(struct tk_locator *locator, enum tk_stop stop)
{
	enum tk_kind kind = stop == TK_STOP_NO_USER_STACK ? TK_KIND_NO_USER_STACK : TK_KIND_INCOMPLETE;
	uint32_t *location = &locator->stop_locations[stop];

	if (!*location)
		*location = tk_profile_label_location(locator->live->profile, tk_stop_label(stop), kind, 0);
	return *location;
}

static uint32_t binary_of_kernel(struct tk_locator *locator)
{
	if (!locator->kernel_binary)
		locator->kernel_binary = tk_live_profile_add_binary(
			locator->live, NULL, "[kernel]", (struct tk_binary){ .kind = TK_KIND_KERNEL });
	return locator->kernel_binary;
}

uint32_t tk_locate_kernel(struct tk_locator *locator, uint64_t offset)
{
	return tk_profile_intern(locator->live->profile, locations, .elf_addr = offset,
	                         .binary = binary_of_kernel(locator));
}

uint32_t tk_locate_kernel_function(struct tk_locator *locator, const char *name)
{
	struct tk_profile *profile = locator->live->profile;
	uint32_t binary = binary_of_kernel(locator);
	uint32_t function =
		tk_profile_intern(profile, functions, .name = tk_profile_string(profile, name),
	                      .binary = binary, .kind = TK_KIND_KERNEL);

	return tk_locate_frame(locator, tk_profile_intern(profile, frames, .function = function));
}
