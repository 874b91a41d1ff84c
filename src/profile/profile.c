#include "profile/profile.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/schema.h"

struct tk_profile *tk_profile_new(void)
{
	tk_auto(tk_profile_free_local) struct tk_profile *profile = calloc(1, sizeof(*profile));

	if (!profile)
		return NULL;
	for (enum tk_table_id id = TK_FACTS; id < TK_TABLE_COUNT; id++) {
		if (!tk_raw_vec_resize(&tk_profile_table(profile, id)->rows, 1, tk_schemas[id].row_size))
			return NULL;
	}
	return tk_move(profile);
}

void tk_profile_free(struct tk_profile *profile)
{
	if (!profile)
		return;
	tk_strings_clear(&profile->strings);
	for (enum tk_table_id id = TK_FACTS; id < TK_TABLE_COUNT; id++)
		tk_table_clear(tk_profile_table(profile, id));
	tk_map_clear(&profile->chain_firsts);
	tk_vec_clear(&profile->descriptions);
	tk_strings_clear(&profile->description_texts);
	free(profile);
}

/* Rows may have been pushed since the last look. */
static bool index_stacks(struct tk_profile *profile)
{
	for (; profile->indexed_stacks + 1 < profile->stacks.len; profile->indexed_stacks++) {
		size_t id = profile->indexed_stacks + 1;
		const struct tk_stack *stack = &profile->stacks.at[id];

		if (stack->caller != id - 1 &&
		    !tk_map_put(&profile->chain_firsts, tk_map_pair(stack->caller, stack->location), id))
			return false;
	}
	return true;
}

/* A stack that follows its caller in the table is found there, and needs no place in an index. */
static uint32_t intern_stack(struct tk_profile *profile, struct tk_stack stack)
{
	uint32_t id = (uint32_t)profile->stacks.len;

	if (stack.caller + 1 < id) {
		const struct tk_stack *next = &profile->stacks.at[stack.caller + 1];

		if (next->caller == stack.caller && next->location == stack.location)
			return stack.caller + 1;
		if (!index_stacks(profile))
			return 0;
		uint64_t known =
			tk_map_get(&profile->chain_firsts, tk_map_pair(stack.caller, stack.location));
		if (known)
			return (uint32_t)known;
	}
	return id < INT32_MAX && tk_vec_push(&profile->stacks, stack) ? id : 0;
}

uint32_t tk_profile_intern_row(struct tk_profile *profile, struct tk_raw_table *table,
                               const void *row, size_t row_size)
{
	struct tk_stack stack;

	if (table != &profile->stacks.table)
		return tk_profile_checked(profile, tk_raw_table_intern(table, row, row_size));
	memcpy(&stack, row, sizeof(stack));
	return tk_profile_checked(profile, intern_stack(profile, stack));
}

uint32_t tk_profile_string(struct tk_profile *profile, const char *text)
{
	if (!text || !*text)
		return 0;
	return tk_profile_checked(profile, tk_strings_intern(&profile->strings, text, strlen(text)));
}

static const struct tk_fact *find_fact(const struct tk_profile *profile, const char *key)
{
	size_t id = profile->facts.len - 1;

	while (id && strcmp(tk_profile_text(profile, profile->facts.at[id].key), key) != 0)
		id--;
	return &profile->facts.at[id];
}

void tk_profile_set_text(struct tk_profile *profile, const char *key, const char *text)
{
	uint32_t key_id = tk_profile_string(profile, key);

	tk_profile_append(profile, facts, .key = key_id, .text = tk_profile_string(profile, text));
}

void tk_profile_set_number(struct tk_profile *profile, const char *key, uint64_t number)
{
	const struct tk_fact *known = find_fact(profile, key);

	if (!known->key || known->number != number)
		tk_profile_append(profile, facts, .key = tk_profile_string(profile, key), .number = number);
}

void tk_profile_warn(struct tk_profile *profile, const char *text)
{
	uint32_t key = tk_profile_string(profile, TK_FACT_WARNING);

	tk_profile_intern(profile, facts, .key = key, .text = tk_profile_string(profile, text));
}

const char *tk_profile_fact_text(const struct tk_profile *profile, const char *key)
{
	return tk_profile_text(profile, find_fact(profile, key)->text);
}

uint64_t tk_profile_fact_number(const struct tk_profile *profile, const char *key)
{
	return find_fact(profile, key)->number;
}

uint32_t tk_profile_label_location(struct tk_profile *profile, const char *name, enum tk_kind kind,
                                   uint32_t flags)
{
	uint32_t function = tk_profile_intern(
		profile, functions, .name = tk_profile_string(profile, name), .kind = kind, .flags = flags);
	uint32_t frame = tk_profile_intern(profile, frames, .function = function);

	return tk_profile_intern(profile, locations, .frame = frame);
}

uint32_t tk_profile_unnamed_function(struct tk_profile *profile, uint32_t binary,
                                     uint64_t start_elf_addr)
{
	const struct tk_binary *row = &profile->binaries.at[binary];
	char name[320];

	snprintf(name, sizeof(name), "%.255s+0x%" PRIx64,
	         tk_basename(tk_profile_text(profile, row->path)), start_elf_addr);
	return tk_profile_intern(profile, functions, .name = tk_profile_string(profile, name),
	                         .binary = binary, .kind = row->kind, .flags = TK_FUNCTION_UNNAMED);
}

uint32_t *tk_profile_location_frames(const struct tk_profile *profile)
{
	uint32_t *frames = calloc(profile->locations.len, sizeof(*frames));

	if (!frames)
		return NULL;
	for (size_t id = 1; id < profile->locations.len; id++)
		frames[id] = profile->locations.at[id].frame;
	for (size_t id = 1; id < profile->namings.len; id++)
		frames[profile->namings.at[id].location] = profile->namings.at[id].frame;
	return frames;
}

void tk_profile_name_the_rest(struct tk_profile *profile)
{
	tk_auto_free uint32_t *frames = tk_profile_location_frames(profile);

	profile->failed |= !frames;
	for (uint32_t id = 1; frames && id < profile->locations.len; id++) {
		const struct tk_location *location = &profile->locations.at[id];

		if (frames[id])
			continue;
		uint32_t function =
			tk_profile_unnamed_function(profile, location->binary, location->elf_addr);
		uint32_t frame = tk_profile_intern(profile, frames, .function = function);
		tk_profile_append(profile, namings, .location = id, .frame = frame);
	}
}

enum tk_origin tk_profile_origin(const struct tk_profile *profile, uint32_t function)
{
	const struct tk_function *row = &profile->functions.at[function];
	uint32_t origin = profile->binaries.at[row->binary].origin;

	if (function < profile->descriptions.len)
		return profile->descriptions.at[function].origin;
	if (row->kind == TK_KIND_KERNEL)
		return TK_ORIGIN_KERNEL;
	if (row->kind == TK_KIND_RUNTIME_STATE || row->flags & TK_FUNCTION_PLUMBING)
		return TK_ORIGIN_VM;
	return origin < TK_ORIGIN_COUNT ? origin : TK_ORIGIN_NONE;
}

const char *tk_profile_package(const struct tk_profile *profile, uint32_t function)
{
	if (function < profile->descriptions.len)
		return tk_strings_get(&profile->description_texts,
		                      profile->descriptions.at[function].package);
	return tk_profile_text(profile,
	                       profile->binaries.at[profile->functions.at[function].binary].package);
}

const char *tk_origin_name(enum tk_origin origin)
{
	static const char *const names[TK_ORIGIN_COUNT] = {
		[TK_ORIGIN_NONE] = "native",   [TK_ORIGIN_APP] = "app",
		[TK_ORIGIN_GEM] = "gem",       [TK_ORIGIN_STANDARD_LIBRARY] = "stdlib",
		[TK_ORIGIN_VM] = "vm",         [TK_ORIGIN_EXTENSION] = "extension",
		[TK_ORIGIN_KERNEL] = "kernel",
	};

	return names[origin];
}

bool tk_profile_is_plumbing(const struct tk_profile *profile, uint32_t function)
{
	uint32_t flags = profile->functions.at[function].flags;

	return flags & TK_FUNCTION_PLUMBING ||
	       (flags & TK_FUNCTION_UNNAMED && tk_profile_origin(profile, function) == TK_ORIGIN_VM);
}

bool tk_profile_is_managed(const struct tk_profile *profile, uint32_t function)
{
	const struct tk_function *row = &profile->functions.at[function];

	return tk_kind_is_managed(row->kind) || row->flags & TK_FUNCTION_MAPPED ||
	       (row->kind == TK_KIND_JIT && profile->binaries.at[row->binary].kind == TK_KIND_JIT);
}

bool tk_profile_has_managed_frames(const struct tk_profile *profile)
{
	for (size_t id = 1; id < profile->functions.len; id++) {
		if (tk_kind_is_managed(profile->functions.at[id].kind))
			return true;
	}
	return false;
}

const char *tk_kind_name(uint32_t kind)
{
	static const char *const names[TK_KIND_COUNT] = {
		[TK_KIND_NATIVE] = "native",
		[TK_KIND_KERNEL] = "kernel",
		[TK_KIND_JIT] = "jit",
		[TK_KIND_INCOMPLETE] = "incomplete",
		[TK_KIND_NO_USER_STACK] = "no-user-stack",
		[TK_KIND_THREAD] = "thread",
		[TK_KIND_RUNNABLE] = "runnable",
		[TK_KIND_BLOCKED] = "blocked",
		[TK_KIND_RUBY] = "ruby",
		[TK_KIND_JAVA] = "java",
		[TK_KIND_PYTHON] = "python",
		[TK_KIND_JAVASCRIPT] = "javascript",
		[TK_KIND_WAKER] = "waker",
		[TK_KIND_RUNTIME_STATE] = "runtime-state",
	};

	return names[kind < TK_KIND_COUNT ? kind : TK_KIND_NATIVE];
}

void tk_profile_replace_number(struct tk_profile *profile, const char *key, uint64_t number)
{
	for (size_t id = profile->facts.len; --id;) {
		if (strcmp(tk_profile_text(profile, profile->facts.at[id].key), key) == 0) {
			profile->facts.at[id].number = number;
			return;
		}
	}
	tk_profile_set_number(profile, key, number);
}

void tk_profile_move_start(struct tk_profile *profile, int64_t later_ns)
{
	static const char *const starts[] = { TK_FACT_START_UNIX, TK_FACT_START_MONOTONIC };

	for (size_t i = 0; later_ns && i < TK_COUNT(starts); i++) {
		int64_t start_ns = (int64_t)tk_profile_fact_number(profile, starts[i]);

		if (start_ns > 0)
			tk_profile_replace_number(profile, starts[i],
			                          later_ns > -start_ns ? (uint64_t)start_ns + (uint64_t)later_ns
			                                               : 0);
	}
}
