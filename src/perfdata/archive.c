#include "perfdata/archive.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/slice.h"
#include "base/text.h"
#include "process/mapped.h"
#include "process/root.h"

struct quest {
	const struct tk_archive *archive;
	const struct tk_region *region;
	const char *path;
	const char *build_id;
	struct tk_elf *best;
	bool saw_another;
};

void tk_archive_clear(struct tk_archive *archive)
{
	for (size_t i = 0; i < archive->modules.len; i++)
		tk_module_free(archive->modules.at[i]);
	tk_vec_clear(&archive->modules);
	tk_strings_clear(&archive->keys);
}

static TK_PRINTF(1) int open_named(const char *format, ...)
{
	char path[2 * PATH_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	return tk_open_regular(path);
}

int tk_archive_open_cached(const struct tk_archive *archive, const char *build_id,
                           const char *member)
{
	if (!archive->places.cache || strlen(build_id) < 4)
		return -1;
	return open_named("%s/.build-id/%.2s/%s%s", archive->places.cache, build_id, build_id + 2,
	                  member);
}

static int open_cached_debug(const void *archive, const char *build_id)
{
	return tk_archive_open_cached(archive, build_id, "/debug");
}

static int open_in_symfs(const void *context, const char *path)
{
	const struct tk_archive *archive = context;

	return open_named("%s%s", archive->places.symfs ?: "", path);
}

/* An older perf pads a short build-id with zeros, and any cuts a long one. */
static bool is_same_id(const char *recorded, const char *found)
{
	size_t len = TK_MIN(strlen(recorded), strlen(found));

	return len && strncmp(recorded, found, len) == 0 && (!found[len] || len == 40) &&
	       !recorded[len + strspn(recorded + len, "0")];
}

static bool has_symbols(const struct tk_elf *elf)
{
	return elf && tk_elf_section_of_type(elf, SHT_SYMTAB);
}

/* Takes elf. Of two that match, one may have been stripped. */
static void consider_elf(struct quest *quest, struct tk_elf *elf)
{
	bool matches = elf && (!*quest->build_id || is_same_id(quest->build_id, elf->build_id));

	quest->saw_another |= elf && !matches;
	if (!matches || has_symbols(quest->best) || (quest->best && !has_symbols(elf))) {
		tk_elf_free(elf);
		return;
	}
	tk_elf_free(quest->best);
	quest->best = elf;
}

static void consider(struct quest *quest, int fd)
{
	consider_elf(quest, fd < 0 ? NULL : tk_elf_open(fd, NULL));
}

/* Devices get new numbers when the machine starts, so only the inode is compared. */
static bool is_unchanged(const struct quest *quest, int fd)
{
	uint64_t until_ns = quest->archive->written_unix_ns ?: UINT64_MAX;
	struct stat file;

	return !quest->archive->is_another_machine &&
	       tk_region_has_inode_of(quest->region, fd, &file) &&
	       tk_timespec_ns(file.st_mtim) <= until_ns;
}

static void find_file(struct quest *quest)
{
	const struct tk_archive *archive = quest->archive;
	const char *symfs = archive->places.symfs;

	if (symfs)
		consider(quest, open_in_symfs(archive, quest->path));
	if (symfs && *quest->build_id)
		consider(quest, open_named("%s/%s", symfs, tk_basename(quest->path)));
	int fd = tk_open_regular(quest->path);
	if (fd >= 0 && !*quest->build_id && !is_unchanged(quest, fd)) {
		quest->saw_another = true;
		tk_close(&fd);
	}
	consider(quest, fd);
	consider(quest, tk_archive_open_cached(archive, quest->build_id, "/elf"));
	consider(quest, tk_archive_open_cached(archive, quest->build_id, ""));
}

static void find_vdso(struct quest *quest)
{
	consider(quest, tk_archive_open_cached(quest->archive, quest->build_id, "/vdso"));
	if (*quest->build_id || quest->archive->is_this_kernel)
		consider_elf(quest, tk_region_own_vdso(quest->region));
}

static struct tk_module *open_module(struct quest *quest, uint32_t id)
{
	struct tk_debug_search search = { { open_in_symfs, quest->archive },
		                              tk_host_opener(),
		                              { open_cached_debug, quest->archive } };
	struct tk_error err = { 0 };

	(strcmp(quest->path, TK_VDSO) == 0 ? find_vdso : find_file)(quest);
	struct tk_module *module = tk_module_new(id, quest->path, quest->best, &search);
	if (!module || module->elf)
		return module;
	tk_error_set(&err, 0, "%s%s%s",
	             quest->saw_another ? "the file here is not the one that was recorded"
	                                : "the recorded file was not found",
	             *quest->build_id ? ", with build-id " : "", quest->build_id);
	tk_module_note_problem(module, &err);
	return module;
}

static bool is_anonymous(const char *path)
{
	return tk_starts_with(path, "//anon") || tk_is_shared_memory(path) || tk_is_jitdump(path) ||
	       (*path != '/' && strcmp(path, TK_VDSO) != 0);
}

struct tk_module *tk_archive_module(struct tk_archive *archive, const struct tk_region *region,
                                    const char *build_id)
{
	char path[PATH_MAX];
	char key[PATH_MAX + 128];

	if (is_anonymous(region->path))
		return NULL;
	snprintf(path, sizeof(path), "%.*s", TK_SLICE_ARGS(tk_region_path(region)));
	snprintf(key, sizeof(key), "%.40s %" PRIx64 " %d %s", build_id, *build_id ? 0 : region->inode,
	         *path == '[' && region->start_mem_addr <= UINT32_MAX, path);
	uint32_t id = tk_strings_intern(&archive->keys, key, strlen(key));
	if (!id || (id > archive->modules.len && !tk_vec_resize(&archive->modules, id)))
		return NULL;
	struct tk_module **module = &archive->modules.at[id - 1];
	*module = *module ?: open_module(&(struct quest){ archive, region, path, build_id }, id);
	tk_module_hold(*module);
	return *module;
}

/* Anyone can put a file in /tmp, and one on another machine is another process's. */
static int open_jit_file(const void *context, const char *path)
{
	const struct tk_archive *archive = context;
	int fd = archive->places.symfs ? open_in_symfs(archive, path) : -1;
	struct stat file;

	if (fd >= 0 || !archive->is_this_machine)
		return fd;
	fd = tk_reopen_regular(open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC));
	if (fd >= 0 &&
	    (fstat(fd, &file) != 0 || (file.st_uid && geteuid() && file.st_uid != geteuid())))
		tk_close(&fd);
	return fd;
}

struct tk_opener tk_archive_jit_opener(const struct tk_archive *archive)
{
	return (struct tk_opener){ open_jit_file, archive };
}
