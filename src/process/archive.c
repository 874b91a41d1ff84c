#include "process/archive.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/slice.h"
#include "base/text.h"
#include "process/modules.h"
#include "process/root.h"

#define VDSO "[vdso]"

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

/* An entry is a folder with "elf", "vdso", "debug" or "kallsyms" in it, or once was the file. */
static int open_cached(const struct tk_archive *archive, const char *build_id, const char *member)
{
	if (!archive->places.cache || strlen(build_id) < 4)
		return -1;
	return open_named("%s/.build-id/%.2s/%s%s", archive->places.cache, build_id, build_id + 2,
	                  member);
}

static int open_cached_debug(const void *archive, const char *build_id)
{
	return open_cached(archive, build_id, "/debug");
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
	const struct tk_region *region = quest->region;
	uint64_t until_ns = quest->archive->written_unix_ns ?: UINT64_MAX;
	long generation = 0;
	struct stat file;

	if (quest->archive->is_another_machine || fstat(fd, &file) != 0 || file.st_ino != region->inode)
		return false;
	if (region->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	    (uint32_t)generation != (uint32_t)region->generation)
		return false;
	return (uint64_t)file.st_mtim.tv_sec * TK_SECOND + (uint64_t)file.st_mtim.tv_nsec <= until_ns;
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
	consider(quest, open_cached(archive, quest->build_id, "/elf"));
	consider(quest, open_cached(archive, quest->build_id, ""));
}

static void find_vdso(struct quest *quest)
{
	const Elf64_Ehdr *own = tk_map_pointer(getauxval(AT_SYSINFO_EHDR));
	tk_auto(tk_buffer_clear) struct tk_buffer image = { 0 };

	consider(quest, open_cached(quest->archive, quest->build_id, "/vdso"));
	if (!own || quest->region->start_mem_addr <= UINT32_MAX ||
	    (!*quest->build_id && !quest->archive->is_this_kernel))
		return;
	tk_buffer_add(&image, own, own->e_shoff + (size_t)own->e_shnum * own->e_shentsize);
	consider_elf(quest, tk_elf_from_image(&image, NULL));
}

static struct tk_module *open_module(struct quest *quest, uint32_t id)
{
	struct tk_debug_search search = { { open_in_symfs, quest->archive },
		                              tk_host_opener(),
		                              { open_cached_debug, quest->archive } };
	struct tk_error err = { 0 };

	(strcmp(quest->path, VDSO) == 0 ? find_vdso : find_file)(quest);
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
	static const char *const starts[] = { "//anon", "/memfd:", "/dev/zero", "/anon_hugepage",
		                                  "/SYSV" };

	for (size_t i = 0; i < TK_COUNT(starts); i++) {
		if (tk_starts_with(path, starts[i]))
			return true;
	}
	return (*path != '/' && strcmp(path, VDSO) != 0) || tk_is_jitdump(path);
}

struct tk_module *tk_archive_module(struct tk_archive *archive, const struct tk_region *region,
                                    const char *build_id)
{
	struct tk_slice name = tk_slice_of(region->path);
	char path[PATH_MAX];
	char key[PATH_MAX + 128];

	if (is_anonymous(region->path))
		return NULL;
	tk_slice_drop_suffix(&name, " (deleted)");
	snprintf(path, sizeof(path), "%.*s", TK_SLICE_ARGS(name));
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
	fd = tk_open_regular(path);
	if (fd >= 0 &&
	    (fstat(fd, &file) != 0 || (file.st_uid && geteuid() && file.st_uid != geteuid())))
		tk_close(&fd);
	return fd;
}

struct tk_opener tk_archive_jit_opener(const struct tk_archive *archive)
{
	return (struct tk_opener){ open_jit_file, archive };
}

static bool is_running_build(const char *build_id)
{
	tk_auto(tk_buffer_clear) struct tk_buffer notes = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer hex = { 0 };

	tk_buffer_add_file(&notes, "/sys/kernel/notes");
	for (size_t i = 0; i < notes.len; i++)
		tk_buffer_printf(&hex, "%02x", notes.data[i]);
	return strstr(tk_buffer_string(&hex), build_id);
}

/* 0 if it is not there, or its address is hidden. */
static uint64_t address_in(struct tk_buffer *kallsyms, const char *symbol)
{
	const char *text = tk_buffer_string(kallsyms);
	char ending[80];

	snprintf(ending, sizeof(ending), " %s\n", symbol);
	const char *line = strstr(text, ending);
	while (line && line > text && line[-1] != '\n')
		line--;
	return line ? strtoull(line, NULL, 16) : 0;
}

bool tk_archive_is_running_kernel(const struct tk_region *code)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	return tk_buffer_add_file(&text, "/proc/kallsyms") && code->start_mem_addr &&
	       address_in(&text, "_text") == code->start_mem_addr &&
	       address_in(&text, "_etext") == code->end_mem_addr;
}

/* The kernel moves as a whole from one start to the next, but its modules and BPF programs do not.
 */
static bool add_kallsyms(int fd, const char *anchor, uint64_t anchor_mem_addr, bool may_have_moved,
                         struct tk_symbols *symbols)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	bool is_read = fd >= 0 && tk_buffer_add_fd(&text, fd);
	uint64_t base = is_read ? address_in(&text, anchor) : 0;

	tk_close(&fd);
	if (!base || (base != anchor_mem_addr && !may_have_moved))
		return false;
	const char *module = base == anchor_mem_addr ? NULL : strstr(tk_buffer_string(&text), "\t[");
	if (module)
		text.len = (size_t)(module - (const char *)text.data);
	return tk_symbols_add_kallsyms(symbols, &text, base, NULL) && tk_symbols_sort(symbols, NULL);
}

bool tk_archive_kernel_symbols(const struct tk_archive *archive, const char *build_id,
                               const char *anchor, uint64_t anchor_mem_addr,
                               struct tk_symbols *symbols)
{
	const char *given = archive->places.kallsyms;

	if (given)
		return add_kallsyms(tk_open_regular(given), anchor, anchor_mem_addr, true, symbols);
	return add_kallsyms(open_cached(archive, build_id, "/kallsyms"), anchor, anchor_mem_addr, true,
	                    symbols) ||
	       ((*build_id ? is_running_build(build_id) : archive->is_this_kernel) &&
	        add_kallsyms(tk_open_regular("/proc/kallsyms"), anchor, anchor_mem_addr, *build_id,
	                     symbols));
}
