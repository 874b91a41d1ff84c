#include "record/stacks/jit.h"

#include "base/clock.h"
#include "runtime/jit/files.h"

#define SETTLE_INTERVAL_NS TK_SECOND
#define LEAST_ENTRIES_TO_COMPACT 4096
#define MOST_SPOTS 200000
#define LARGEST_TRAMPOLINE 32
#define EDGE_REACH 4

/* An address, for as long as one piece of code is known to be there. */
struct spot {
	uint64_t mem_addr;
	uint64_t first_ns;
	uint64_t last_ns;
	uint32_t entry;
	uint32_t location;
};

struct tk_jit {
	struct tk_live_profile *live;
	struct tk_jit_files files;
	uint64_t settled_ns;
	size_t settled_count; /* of entries */
	size_t compacted_count;
	TK_VEC(struct spot) spots;
	struct tk_map newest_spots;             /* by address, to an index plus 1 */
	struct tk_map binaries;                 /* by the profile's string for their file */
	uint8_t trampoline[LARGEST_TRAMPOLINE]; /* the last that was read */
	size_t trampoline_size;
	struct tk_generated generated;
};

struct tk_jit *tk_jit_new_recorded(struct tk_live_profile *live, pid_t pid,
                                   struct tk_ancestry *ancestry, struct tk_opener files)
{
	struct tk_jit *jit = calloc(1, sizeof(*jit));

	if (!jit)
		return NULL;
	jit->live = live;
	tk_jit_files_open(&jit->files, pid, ancestry, files);
	jit->generated = (struct tk_generated){ jit->files.remote };
	return jit;
}

struct tk_jit *tk_jit_new(struct tk_live_profile *live, pid_t pid, struct tk_ancestry *ancestry)
{
	return tk_jit_new_recorded(live, pid, ancestry, (struct tk_opener){ 0 });
}

void tk_jit_add_dump(struct tk_jit *jit, const char *path)
{
	tk_jit_files_add_dump(&jit->files, path);
}

static uint32_t binary_of(struct tk_jit *jit, uint32_t file)
{
	struct tk_profile *profile = jit->live->profile;
	const char *text = tk_strings_get(&jit->files.names.strings, file);
	uint32_t path = tk_profile_string(profile, text);
	uint32_t binary = (uint32_t)tk_map_get(&jit->binaries, path);

	if (binary || !path)
		return binary;
	binary = tk_live_profile_add_binary(jit->live, NULL, text,
	                                    (struct tk_binary){ .kind = TK_KIND_JIT });
	if (binary)
		tk_map_put(&jit->binaries, path, binary);
	return tk_profile_checked(profile, binary);
}

static uint32_t frame_of(struct tk_jit *jit, const struct spot *spot)
{
	struct tk_profile *profile = jit->live->profile;

	if (!spot->entry) {
		uint32_t location =
			tk_profile_label_location(profile, "[jit]", TK_KIND_JIT, TK_FUNCTION_UNNAMED);

		return profile->locations.at[location].frame;
	}
	const struct tk_jit_entry *entry = &jit->files.names.entries.at[spot->entry - 1];
	uint32_t name =
		tk_profile_string(profile, tk_strings_get(&jit->files.names.strings, entry->name));
	uint32_t binary = binary_of(jit, entry->file);
	uint32_t function = tk_profile_intern(profile, functions, .name = name, .binary = binary,
	                                      .kind = TK_KIND_JIT, .flags = TK_FUNCTION_MAPPED);
	return tk_profile_intern(
		profile, frames, .function = function, .file = profile->binaries.at[binary].path,
		.line = tk_jit_register_line(&jit->files.names, spot->entry, spot->mem_addr));
}

/* A spot whose code turns out to have changed between its samples loses its name. */
static void settle(struct tk_jit *jit)
{
	const struct tk_jit_register *names = &jit->files.names;

	if (jit->settled_count == names->entries.len)
		return;
	jit->settled_count = names->entries.len;
	struct tk_profile *profile = tk_live_profile_lock(jit->live);
	for (size_t i = 0; i < jit->spots.len; i++) {
		struct spot *spot = &jit->spots.at[i];
		uint32_t entry = tk_jit_register_find(names, spot->mem_addr, spot->first_ns);
		uint32_t last = tk_jit_register_find(names, spot->mem_addr, spot->last_ns);

		if (entry != last &&
		    (!entry || !last ||
		     names->entries.at[entry - 1].name != names->entries.at[last - 1].name)) {
			entry = 0;
			if (tk_map_get(&jit->newest_spots, spot->mem_addr) == i + 1)
				tk_map_remove(&jit->newest_spots, spot->mem_addr);
		}
		if (entry == spot->entry)
			continue;
		spot->entry = entry;
		uint32_t frame = frame_of(jit, spot);
		tk_profile_append(profile, namings, .location = spot->location, .frame = frame);
	}
	tk_live_profile_unlock(jit->live);
}

/* Forgets the names of code that had been replaced before that sample, but for those of spots. */
static void compact(struct tk_jit *jit, uint64_t time_ns)
{
	struct tk_jit_register *names = &jit->files.names;

	if (names->entries.len < 2 * jit->compacted_count + LEAST_ENTRIES_TO_COMPACT)
		return;
	tk_auto_free uint32_t *ids = calloc(names->entries.len + 1, sizeof(*ids));
	for (size_t i = 0; ids && i < jit->spots.len; i++) {
		const struct spot *spot = &jit->spots.at[i];

		ids[spot->entry] = 1;
		ids[tk_jit_register_find(names, spot->mem_addr, spot->first_ns)] = 1;
		ids[tk_jit_register_find(names, spot->mem_addr, spot->last_ns)] = 1;
	}
	if (!ids || !tk_jit_register_compact(names, time_ns, ids))
		return;
	for (size_t i = 0; i < jit->spots.len; i++)
		jit->spots.at[i].entry = ids[jit->spots.at[i].entry];
	jit->settled_count = jit->compacted_count = names->entries.len;
}

static void catch_up(struct tk_jit *jit, uint64_t time_ns)
{
	if (!tk_jit_files_catch_up(&jit->files, time_ns) ||
	    time_ns < jit->settled_ns + SETTLE_INTERVAL_NS)
		return;
	settle(jit);
	if (time_ns != UINT64_MAX)
		compact(jit, time_ns);
	jit->settled_ns = tk_now_ns();
}

void tk_jit_next_profile(struct tk_jit *jit, struct tk_live_profile *live)
{
	if (jit->live == live)
		return;
	if (jit->spots.len)
		catch_up(jit, UINT64_MAX);
	tk_vec_clear(&jit->spots);
	tk_map_clear(&jit->newest_spots);
	tk_map_clear(&jit->binaries);
	jit->live = live;
}

void tk_jit_free(struct tk_jit *jit)
{
	if (!jit)
		return;
	catch_up(jit, UINT64_MAX);
	tk_jit_files_close(&jit->files);
	tk_generated_clear(&jit->generated);
	tk_vec_clear(&jit->spots);
	tk_map_clear(&jit->newest_spots);
	tk_map_clear(&jit->binaries);
	free(jit);
}

static bool leave_edge(struct tk_jit *jit, struct tk_walk *walk, const struct tk_cursor *frame,
                       struct tk_cursor *caller)
{
	uint8_t bytes[2 * EDGE_REACH];
	struct tk_code code = { .elf_addr = frame->regs.pc - EDGE_REACH,
		                    .window = { bytes, sizeof(bytes) } };
	struct tk_rule rule;

	/* Code can begin where its mapping does. */
	for (size_t skipped = 0; skipped <= EDGE_REACH; skipped++) {
		if (tk_remote_read(&jit->files.remote, code.elf_addr + skipped, bytes + skipped,
		                   sizeof(bytes) - skipped))
			break;
	}
	return walk->arch->edge_rule(&code, frame->regs.pc, &rule) &&
	       !tk_walk_try(walk, &rule, frame, caller);
}

bool tk_jit_leave(struct tk_jit *jit, struct tk_walk *walk, const struct tk_cursor *frame,
                  struct tk_cursor *caller, uint64_t time_ns)
{
	uint8_t bytes[LARGEST_TRAMPOLINE];
	struct tk_rule rule;

	catch_up(jit, time_ns);
	uint32_t id = tk_jit_files_find(&jit->files, frame->regs.pc - frame->is_return, time_ns);
	const struct tk_jit_entry *entry = id ? &jit->files.names.entries.at[id - 1] : NULL;
	if (!entry || entry->size > sizeof(bytes))
		return !frame->is_return && leave_edge(jit, walk, frame, caller);
	/* CPython's are all alike, which serves once the process has exited. */
	if (tk_remote_read(&jit->files.remote, entry->mem_addr, bytes, entry->size))
		memcpy(jit->trampoline, bytes, jit->trampoline_size = entry->size);
	struct tk_code code = { .elf_addr = entry->mem_addr,
		                    .window = { jit->trampoline, entry->size } };
	return entry->size == jit->trampoline_size &&
	       walk->arch->epilogue_rule(&code, frame->regs.pc, frame->is_return, &rule) &&
	       !tk_walk_try(walk, &rule, frame, caller);
}

struct tk_generated *tk_jit_generated(struct tk_jit *jit, uint64_t mem_addr, uint64_t time_ns)
{
	catch_up(jit, time_ns);
	tk_generated_age(&jit->generated, mem_addr, time_ns);
	return &jit->generated;
}

bool tk_jit_has_name(struct tk_jit *jit, uint64_t mem_addr, uint64_t time_ns)
{
	return tk_jit_files_find(&jit->files, mem_addr, time_ns);
}

struct tk_generated_code tk_jit_code_at(struct tk_jit *jit, uint64_t mem_addr, uint64_t time_ns)
{
	uint32_t id = tk_jit_files_find(&jit->files, mem_addr, time_ns);

	if (!id)
		return (struct tk_generated_code){ 0 };
	const struct tk_jit_entry *entry = &jit->files.names.entries.at[id - 1];
	const uint64_t identity[] = { entry->serial, entry->mem_addr, jit->files.born_unix_ns };
	return (struct tk_generated_code){ tk_hash_bytes(identity, sizeof(identity)) | 1,
		                               entry->mem_addr, entry->size };
}

uint32_t tk_jit_locate(struct tk_jit *jit, uint64_t mem_addr, uint64_t time_ns)
{
	struct tk_profile *profile = jit->live->profile;
	uint64_t newest = tk_map_get(&jit->newest_spots, mem_addr);
	struct spot spot = { mem_addr, time_ns, time_ns,
		                 tk_jit_files_find(&jit->files, mem_addr, time_ns) };

	if (newest &&
	    (!jit->spots.at[newest - 1].entry || jit->spots.at[newest - 1].entry == spot.entry)) {
		jit->spots.at[newest - 1].last_ns = time_ns;
		return jit->spots.at[newest - 1].location;
	}
	uint32_t frame = frame_of(jit, &spot);
	if (jit->spots.len >= MOST_SPOTS)
		return tk_profile_intern(profile, locations, .frame = frame);
	spot.location = (uint32_t)profile->locations.len;
	tk_profile_append(profile, locations, .elf_addr = mem_addr, .frame = frame,
	                  .code_key = tk_jit_code_at(jit, mem_addr, time_ns).key);
	if (profile->failed)
		return 0;
	if (tk_vec_push(&jit->spots, spot))
		tk_map_put(&jit->newest_spots, mem_addr, jit->spots.len);
	return spot.location;
}
