#include "runtime/jit/files.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "process/procfs.h"
#include "process/thread.h"

#define CHUNK_SIZE TK_MIB
#define LARGEST_RECORD (64 * TK_MIB)
#define LOOK_INTERVAL_NS (100 * TK_MS)
#define BYTES_TO_COMPARE 64

/* 0 if it has exited. */
static uint64_t birth_unix_ns(pid_t pid)
{
	tk_auto_close int fd = tk_thread_open(pid, pid, "stat");
	struct tk_stat stat;

	if (!tk_read_stat(fd, &stat))
		return 0;
	return tk_clock_ns(CLOCK_REALTIME) - tk_clock_ns(CLOCK_BOOTTIME) + stat.start_boot_ns;
}

/* A file from another user, or from an earlier process with this id, would give wrong names. */
static void open_source(struct tk_jit_files *files, struct tk_jit_file *source, const char *path,
                        uint64_t born_unix_ns)
{
	struct tk_opener opener = tk_root_opener(&files->root);
	tk_auto_close int fd = files->root.fd < 0 ? -1 : opener.open(opener.context, path);
	struct stat file;

	if (fd < 0 || fstat(fd, &file) != 0 || (file.st_uid && file.st_uid != files->root.uid) ||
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

static void read_source(struct tk_jit_file *source, struct tk_jit_register *names,
                        uint64_t since_ns)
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

static void read_recorded(struct tk_jit_files *files, struct tk_jit_file *source, const char *path)
{
	source->fd = files->recorded_files.open(files->recorded_files.context, path);
	read_source(source, &files->names, 0);
	files->read_ns = UINT64_MAX;
	tk_close(&source->fd);
}

void tk_jit_files_open(struct tk_jit_files *files, pid_t pid, struct tk_ancestry *ancestry,
                       struct tk_opener recorded)
{
	/* The id of one that is long gone may be another's by now, so no memory is read. */
	*files = (struct tk_jit_files){ tk_remote_of(recorded.open ? 0 : pid),
		                            .root = { -1, -1 },
		                            .recorded_files = recorded,
		                            .map = { tk_jit_read_perf_map, -1 },
		                            .dump = { tk_jit_read_jitdump, -1 },
		                            .ancestry = ancestry };
	snprintf(files->map_path, sizeof(files->map_path), "/tmp/perf-%d.map",
	         recorded.open ? pid : tk_proc_inner_id(pid));
	if (recorded.open) {
		read_recorded(files, &files->map, files->map_path);
		return;
	}
	if ((files->born_unix_ns = birth_unix_ns(pid)))
		tk_root_open(&files->root, tk_proc_live_thread(pid));
	tk_ancestry_complete(ancestry, pid);
}

void tk_jit_files_close(struct tk_jit_files *files)
{
	tk_close(&files->map.fd);
	tk_close(&files->dump.fd);
	tk_buffer_clear(&files->map.rest);
	tk_buffer_clear(&files->dump.rest);
	tk_root_close(&files->root);
	tk_jit_register_clear(&files->names);
	tk_jit_register_clear(&files->inherited);
}

/* The id in an ancestor's file names. One that has exited was in its child's PID namespace. */
static pid_t inner_id_of(const struct tk_jit_files *files, pid_t ancestor)
{
	pid_t pid = files->remote.pid;

	if (files->recorded_files.open)
		return ancestor;
	return tk_proc_inner_id(ancestor) ?: tk_proc_inner_id(pid) == pid ? ancestor : 0;
}

/* A child that is found in /proc shows its ancestors' files among its own. */
static bool is_ancestors_dump(const struct tk_jit_files *files, const char *path)
{
	long id = strtol(tk_basename(path) + strlen("jit-"), NULL, 10);

	for (size_t i = 0; i < files->ancestry->count; i++) {
		if (id == inner_id_of(files, files->ancestry->pids[i]))
			return true;
	}
	return false;
}

static void read_inherited_file(struct tk_jit_files *files, struct tk_jit_file source,
                                const char *path, pid_t ancestor)
{
	if (files->recorded_files.open) {
		source.fd = files->recorded_files.open(files->recorded_files.context, path);
	} else {
		uint64_t age_ns = tk_now_ns() - files->ancestry->start_ns;

		open_source(files, &source, path,
		            birth_unix_ns(ancestor) ?: tk_clock_ns(CLOCK_REALTIME) - age_ns);
	}
	read_source(&source, &files->inherited, 0);
	tk_close(&source.fd);
	tk_buffer_clear(&source.rest);
}

static void read_inherited(struct tk_jit_files *files)
{
	const struct tk_ancestry *ancestry = files->ancestry;
	char path[64];

	files->has_read_inherited = true;
	if (ancestry->inherited_dump_path)
		read_inherited_file(files, (struct tk_jit_file){ tk_jit_read_jitdump, -1 },
		                    ancestry->inherited_dump_path, ancestry->pids[ancestry->count - 1]);
	for (size_t i = ancestry->count; !ancestry->inherited_dump_path && i--;) {
		snprintf(path, sizeof(path), "/tmp/perf-%d.map", inner_id_of(files, ancestry->pids[i]));
		read_inherited_file(files, (struct tk_jit_file){ tk_jit_read_perf_map, -1 }, path,
		                    ancestry->pids[i]);
	}
}

/* Since the fork, each of the two can have put code of its own at one address. */
static bool differs_from_parent(const struct tk_jit_files *files, const struct tk_jit_entry *entry)
{
	struct tk_remote parent =
		tk_remote_of(files->recorded_files.open ? 0 : files->ancestry->pids[0]);
	size_t len = TK_MIN(entry->size, BYTES_TO_COMPARE);
	uint8_t own[BYTES_TO_COMPARE];
	uint8_t other[BYTES_TO_COMPARE];

	return tk_remote_read(&files->remote, entry->mem_addr, own, len) &&
	       tk_remote_read(&parent, entry->mem_addr, other, len) && memcmp(own, other, len) != 0;
}

uint32_t tk_jit_files_find(struct tk_jit_files *files, uint64_t mem_addr, uint64_t time_ns)
{
	uint32_t id = tk_jit_register_find(&files->names, mem_addr, time_ns);
	uint64_t fork_ns = files->ancestry->fork_ns ?: time_ns;

	if (id || !files->ancestry->count)
		return id;
	if (!files->has_read_inherited)
		read_inherited(files);
	id = tk_jit_register_find(&files->inherited, mem_addr, fork_ns);
	const struct tk_jit_entry *entry = id ? &files->inherited.entries.at[id - 1] : NULL;
	if (!entry || entry->time_ns > fork_ns || differs_from_parent(files, entry))
		return 0;
	/* Its own map may be newer than our last look. */
	if (!files->recorded_files.open && files->map.fd < 0 && files->dump.fd < 0) {
		open_source(files, &files->map, files->map_path, files->born_unix_ns);
		read_source(&files->map, &files->names, 0);
	}
	return tk_jit_register_find(&files->names, mem_addr, time_ns)
	           ?: tk_jit_register_copy(&files->names, &files->inherited, id);
}

void tk_jit_files_add_dump(struct tk_jit_files *files, const char *path)
{
	struct tk_ancestry *ancestry = files->ancestry;

	if (is_ancestors_dump(files, path)) {
		ancestry->inherited_dump_path = ancestry->inherited_dump_path ?: strdup(path);
		return;
	}
	ancestry->dump_path = ancestry->dump_path ?: strdup(path);
	if (files->recorded_files.open)
		read_recorded(files, &files->dump, path);
	else if (files->dump.fd < 0)
		open_source(files, &files->dump, path, files->born_unix_ns);
}

bool tk_jit_files_catch_up(struct tk_jit_files *files, uint64_t time_ns)
{
	if (time_ns <= files->read_ns)
		return false;
	uint64_t now_ns = tk_now_ns();
	if (time_ns >= files->looked_ns + LOOK_INTERVAL_NS) {
		open_source(files, &files->map, files->map_path, files->born_unix_ns);
		files->looked_ns = now_ns;
	}
	/* A process that writes both has all that the map has in the other, and with times. */
	read_source(files->dump.fd >= 0 ? &files->dump : &files->map, &files->names, files->read_ns);
	files->read_ns = now_ns;
	return true;
}
