#include "record/stacks/jit.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "process/procfs.h"
#include "process/remote.h"
#include "process/root.h"
#include "process/thread.h"
#include "runtime/jit/register.h"

#define CHUNK_SIZE TK_MIB
#define LARGEST_RECORD (64 * TK_MIB)
#define LOOK_INTERVAL_NS (100 * TK_MS)
#define SETTLE_INTERVAL_NS TK_SECOND
#define LEAST_ENTRIES_TO_COMPACT 4096
#define MOST_SPOTS 200000
#define LARGEST_TRAMPOLINE 32
#define EDGE_REACH 4
#define BYTES_TO_COMPARE 64

struct source {
	size_t (*parse)(struct tk_jit_register *names, struct tk_reader bytes, uint64_t since_ns);
	int fd;
	uint64_t file_off; /* UINT64_MAX once it cannot be understood */
	struct tk_buffer rest;
	ino_t inode;
};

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
	struct tk_remote remote;
	struct tk_root root;
	struct tk_opener recorded_files; /* zeroed if the process is live */
	char map_path[64];
	uint64_t born_unix_ns;
	struct source map;
	struct source dump;
	struct tk_jit_register names;
	uint64_t read_ns;
	uint64_t looked_ns;
	uint64_t settled_ns;
	size_t settled_count; /* of entries */
	size_t compacted_count;
	TK_VEC(struct spot) spots;
	struct tk_map newest_spots;             /* by address, to an index plus 1 */
	struct tk_map binaries;                 /* by the profile's string for their file */
	uint8_t trampoline[LARGEST_TRAMPOLINE]; /* the last that was read */
	size_t trampoline_size;
	struct tk_generated generated;
	struct tk_ancestry *ancestry;
	struct tk_jit_register inherited; /* each is copied to `names` as it is needed */
	bool has_read_inherited;
};

/* 0 if it has exited. */
static uint64_t birth_unix_ns(pid_t pid)
{
	tk_auto_close int fd = tk_thread_open(pid, pid, "stat");
	struct tk_stat stat;

	if (!tk_read_stat(fd, &stat))
		return 0;
	return tk_clock_ns(CLOCK_REALTIME) - tk_clock_ns(CLOCK_BOOTTIME) + stat.start_boot_ns;
}

struct tk_jit *tk_jit_new(struct tk_live_profile *live, pid_t pid, struct tk_ancestry *ancestry)
{
	struct tk_jit *jit = calloc(1, sizeof(*jit));

	if (!jit)
		return NULL;
	*jit = (struct tk_jit){ live,
		                    tk_remote_of(pid),
		                    { -1, -1 },
		                    .map = { tk_jit_read_perf_map, -1 },
		                    .dump = { tk_jit_read_jitdump, -1 },
		                    .generated = { tk_remote_of(pid) },
		                    .ancestry = ancestry };
	if ((jit->born_unix_ns = birth_unix_ns(pid)))
		tk_root_open(&jit->root, tk_proc_live_thread(pid));
	tk_ancestry_complete(ancestry, pid);
	snprintf(jit->map_path, sizeof(jit->map_path), "/tmp/perf-%d.map", tk_proc_inner_id(pid));
	return jit;
}

/* A file from another user, or from an earlier process with this id, would give wrong names. */
static void open_source(struct tk_jit *jit, struct source *source, const char *path,
                        uint64_t born_unix_ns)
{
	struct tk_opener opener = tk_root_opener(&jit->root);
	tk_auto_close int fd = jit->root.fd < 0 ? -1 : opener.open(opener.context, path);
	struct stat file;

	if (fd < 0 || fstat(fd, &file) != 0 || (file.st_uid && file.st_uid != jit->root.uid) ||
	    tk_timespec_ns(file.st_mtim) + LOOK_INTERVAL_NS < born_unix_ns)
		return;
	/* jcmd and perf-map-agent write the whole file afresh each time. */
	if (source->fd >= 0 && file.st_ino == source->inode &&
	    ((uint64_t)file.st_size >= source->file_off || source->file_off == UINT64_MAX))
		return;
	tk_close(&source->fd);
	source->fd = tk_move_fd(&fd);
	source->inode = file.st_ino;
	source->file_off = source->rest.len = 0;
}

static void read_source(struct source *source, struct tk_jit_register *names, uint64_t since_ns)
{
	struct tk_buffer *rest = &source->rest;
	struct stat file;

	while (source->fd >= 0 && fstat(source->fd, &file) == 0 &&
	       source->file_off < (uint64_t)file.st_size) {
		size_t kept = rest->len;
		size_t wanted = TK_MIN((uint64_t)file.st_size - source->file_off, CHUNK_SIZE);
		uint8_t *room = tk_buffer_extend(rest, wanted);
		ssize_t got = room ? pread(source->fd, room, wanted, (off_t)source->file_off) : 0;

		rest->len = kept + (size_t)TK_MAX(got, 0);
		if (got <= 0)
			return;
		size_t used = source->parse(names, tk_buffer_reader(rest), since_ns);
		if (used == SIZE_MAX || rest->len - used > LARGEST_RECORD) {
			source->file_off = UINT64_MAX;
			return;
		}
		source->file_off += (size_t)got;
		memmove(rest->data, rest->data + used, rest->len -= used);
	}
}

static void read_recorded(struct tk_jit *jit, struct source *source, const char *path)
{
	source->fd = jit->recorded_files.open(jit->recorded_files.context, path);
	read_source(source, &jit->names, 0);
	jit->read_ns = UINT64_MAX;
	tk_close(&source->fd);
}

/* Its id may be another process's by now, so no memory is read. */
struct tk_jit *tk_jit_new_recorded(struct tk_live_profile *live, pid_t pid,
                                   struct tk_ancestry *ancestry, struct tk_opener files)
{
	struct tk_jit *jit = malloc(sizeof(*jit));

	if (!jit)
		return NULL;
	*jit = (struct tk_jit){ live,
		                    tk_remote_of(0),
		                    { -1, -1 },
		                    files,
		                    .map = { tk_jit_read_perf_map, -1 },
		                    .dump = { tk_jit_read_jitdump, -1 },
		                    .generated = { tk_remote_of(0) },
		                    .ancestry = ancestry };
	snprintf(jit->map_path, sizeof(jit->map_path), "/tmp/perf-%d.map", pid);
	read_recorded(jit, &jit->map, jit->map_path);
	return jit;
}

/* The id in an ancestor's file names. One that has exited was in its child's PID namespace. */
static pid_t inner_id_of(const struct tk_jit *jit, pid_t ancestor)
{
	pid_t pid = jit->remote.pid;

	if (jit->recorded_files.open)
		return ancestor;
	return tk_proc_inner_id(ancestor) ?: tk_proc_inner_id(pid) == pid ? ancestor : 0;
}

/* A child that is found in /proc shows its ancestors' files among its own. */
static bool is_ancestors_dump(const struct tk_jit *jit, const char *path)
{
	long id = strtol(tk_basename(path) + strlen("jit-"), NULL, 10);

	for (size_t i = 0; i < jit->ancestry->count; i++) {
		if (id == inner_id_of(jit, jit->ancestry->pids[i]))
			return true;
	}
	return false;
}

static void read_inherited_file(struct tk_jit *jit, struct source source, const char *path,
                                pid_t ancestor)
{
	if (jit->recorded_files.open) {
		source.fd = jit->recorded_files.open(jit->recorded_files.context, path);
	} else {
		uint64_t age_ns = tk_now_ns() - jit->ancestry->start_ns;

		open_source(jit, &source, path,
		            birth_unix_ns(ancestor) ?: tk_clock_ns(CLOCK_REALTIME) - age_ns);
	}
	read_source(&source, &jit->inherited, 0);
	tk_close(&source.fd);
	tk_buffer_clear(&source.rest);
}

static void read_inherited(struct tk_jit *jit)
{
	const struct tk_ancestry *ancestry = jit->ancestry;
	char path[64];

	jit->has_read_inherited = true;
	if (ancestry->inherited_dump_path)
		read_inherited_file(jit, (struct source){ tk_jit_read_jitdump, -1 },
		                    ancestry->inherited_dump_path, ancestry->pids[ancestry->count - 1]);
	for (size_t i = ancestry->count; !ancestry->inherited_dump_path && i--;) {
		snprintf(path, sizeof(path), "/tmp/perf-%d.map", inner_id_of(jit, ancestry->pids[i]));
		read_inherited_file(jit, (struct source){ tk_jit_read_perf_map, -1 }, path,
		                    ancestry->pids[i]);
	}
}

/* Since the fork, each of the two can have put code of its own at one address. */
static bool differs_from_parent(const struct tk_jit *jit, const struct tk_jit_entry *entry)
{
	struct tk_remote parent = tk_remote_of(jit->recorded_files.open ? 0 : jit->ancestry->pids[0]);
	size_t len = TK_MIN(entry->size, BYTES_TO_COMPARE);
	uint8_t own[BYTES_TO_COMPARE];
	uint8_t other[BYTES_TO_COMPARE];

	return tk_remote_read(&jit->remote, entry->mem_addr, own, len) &&
	       tk_remote_read(&parent, entry->mem_addr, other, len) && memcmp(own, other, len) != 0;
}

/* As tk_jit_register_find(), but it also looks among the ancestors' names. */
static uint32_t find_entry(struct tk_jit *jit, uint64_t mem_addr, uint64_t time_ns)
{
	uint32_t id = tk_jit_register_find(&jit->names, mem_addr, time_ns);
	uint64_t fork_ns = jit->ancestry->fork_ns ?: time_ns;

	if (id || !jit->ancestry->count)
		return id;
	if (!jit->has_read_inherited)
		read_inherited(jit);
	id = tk_jit_register_find(&jit->inherited, mem_addr, fork_ns);
	const struct tk_jit_entry *entry = id ? &jit->inherited.entries.at[id - 1] : NULL;
	if (!entry || entry->time_ns > fork_ns || differs_from_parent(jit, entry))
		return 0;
	/* Its own map may be newer than our last look. */
	if (!jit->recorded_files.open && jit->map.fd < 0 && jit->dump.fd < 0) {
		open_source(jit, &jit->map, jit->map_path, jit->born_unix_ns);
		read_source(&jit->map, &jit->names, 0);
	}
	return tk_jit_register_find(&jit->names, mem_addr, time_ns)
	           ?: tk_jit_register_copy(&jit->names, &jit->inherited, id);
}

void tk_jit_add_dump(struct tk_jit *jit, const char *path)
{
	struct tk_ancestry *ancestry = jit->ancestry;

	if (is_ancestors_dump(jit, path)) {
		ancestry->inherited_dump_path = ancestry->inherited_dump_path ?: strdup(path);
		return;
	}
	ancestry->dump_path = ancestry->dump_path ?: strdup(path);
	if (jit->recorded_files.open)
		read_recorded(jit, &jit->dump, path);
	else if (jit->dump.fd < 0)
		open_source(jit, &jit->dump, path, jit->born_unix_ns);
}

static uint32_t binary_of(struct tk_jit *jit, uint32_t file)
{
	struct tk_profile *profile = jit->live->profile;
	const char *text = tk_strings_get(&jit->names.strings, file);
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
	const struct tk_jit_entry *entry = &jit->names.entries.at[spot->entry - 1];
	uint32_t name = tk_profile_string(profile, tk_strings_get(&jit->names.strings, entry->name));
	uint32_t binary = binary_of(jit, entry->file);
	uint32_t function = tk_profile_intern(profile, functions, .name = name, .binary = binary,
	                                      .kind = TK_KIND_JIT, .flags = TK_FUNCTION_MAPPED);
	return tk_profile_intern(
		profile, frames, .function = function, .file = profile->binaries.at[binary].path,
		.line = tk_jit_register_line(&jit->names, spot->entry, spot->mem_addr));
}

/* A spot whose code turns out to have changed between its samples loses its name. */
static void settle(struct tk_jit *jit)
{
	const struct tk_jit_register *names = &jit->names;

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
	struct tk_jit_register *names = &jit->names;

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
	if (time_ns <= jit->read_ns)
		return;
	uint64_t now_ns = tk_now_ns();
	if (time_ns >= jit->looked_ns + LOOK_INTERVAL_NS) {
		open_source(jit, &jit->map, jit->map_path, jit->born_unix_ns);
		jit->looked_ns = now_ns;
	}
	/* A process that writes both has all that the map has in the other, and with times. */
	read_source(jit->dump.fd >= 0 ? &jit->dump : &jit->map, &jit->names, jit->read_ns);
	jit->read_ns = now_ns;
	if (time_ns >= jit->settled_ns + SETTLE_INTERVAL_NS) {
		settle(jit);
		if (time_ns != UINT64_MAX)
			compact(jit, time_ns);
		jit->settled_ns = now_ns;
	}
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
	tk_close(&jit->map.fd);
	tk_close(&jit->dump.fd);
	tk_buffer_clear(&jit->map.rest);
	tk_buffer_clear(&jit->dump.rest);
	tk_root_close(&jit->root);
	tk_jit_register_clear(&jit->names);
	tk_jit_register_clear(&jit->inherited);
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
		if (tk_remote_read(&jit->remote, code.elf_addr + skipped, bytes + skipped,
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
	uint32_t id = find_entry(jit, frame->regs.pc - frame->is_return, time_ns);
	const struct tk_jit_entry *entry = id ? &jit->names.entries.at[id - 1] : NULL;
	if (!entry || entry->size > sizeof(bytes))
		return !frame->is_return && leave_edge(jit, walk, frame, caller);
	/* CPython's are all alike, which serves once the process has exited. */
	if (tk_remote_read(&jit->remote, entry->mem_addr, bytes, entry->size))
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
	return find_entry(jit, mem_addr, time_ns);
}

struct tk_generated_code tk_jit_code_at(struct tk_jit *jit, uint64_t mem_addr, uint64_t time_ns)
{
	uint32_t id = find_entry(jit, mem_addr, time_ns);

	if (!id)
		return (struct tk_generated_code){ 0 };
	const struct tk_jit_entry *entry = &jit->names.entries.at[id - 1];
	const uint64_t identity[] = { entry->serial, entry->mem_addr, jit->born_unix_ns };
	return (struct tk_generated_code){ tk_hash_bytes(identity, sizeof(identity)) | 1,
		                               entry->mem_addr, entry->size };
}

uint32_t tk_jit_locate(struct tk_jit *jit, uint64_t mem_addr, uint64_t time_ns)
{
	struct tk_profile *profile = jit->live->profile;
	uint64_t newest = tk_map_get(&jit->newest_spots, mem_addr);
	struct spot spot = { mem_addr, time_ns, time_ns, find_entry(jit, mem_addr, time_ns) };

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
