#include "process/modules.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/table.h"
#include "base/text.h"
#include "process/root.h"

#define DELETED " (deleted)"
/* News of a mapping can come after its process has exited. */
#define KEEP_ROOT_NS TK_SECOND

struct file_id {
	uint64_t device;
	uint64_t inode;
};

struct tk_modules {
	struct tk_debug_search search;
	TK_VEC(struct tk_module *) all;
	uint32_t next_id;
	struct tk_map closed_since; /* by module id */
	TK_VEC(struct tk_root *) roots;
	/* An open file's inode number cannot be given to another, so it is identity enough. */
	TK_TABLE(struct file_id) file_ids;
	struct tk_map by_file_id;
	/* Modules without a file, which only have a name. */
	struct tk_strings paths;
	struct tk_map by_path;
	struct tk_module *vdso;
	/* One look at a root serves all the mappings that were read together. */
	struct {
		pid_t pid;
		uint64_t time_ns;
		const struct tk_root *root;
	} last;
};

/* One attempt to find a mapped file. */
struct quest {
	pid_t pid;
	const struct tk_region *region;
	uint64_t time_ns;
	char path[PATH_MAX];
	const struct tk_root *root; /* the target's, or where the file turned up; or NULL */
};

static const struct tk_root *root_of(struct tk_modules *modules, pid_t pid)
{
	tk_auto_free struct tk_root *root = malloc(sizeof(*root));

	if (!root || !tk_root_open(root, pid))
		return NULL;
	root->used_ns = tk_now_ns();
	for (size_t i = 0; i < modules->roots.len; i++) {
		if (tk_root_same(root, modules->roots.at[i])) {
			modules->roots.at[i]->used_ns = root->used_ns;
			tk_root_close(root);
			return modules->roots.at[i];
		}
	}
	if (tk_vec_push(&modules->roots, root))
		return tk_move(root);
	tk_root_close(root);
	return NULL;
}

struct tk_modules *tk_modules_new(const struct tk_debug_search *search)
{
	struct tk_modules *modules = calloc(1, sizeof(*modules));

	if (modules) {
		modules->search = *search;
		root_of(modules, getpid());
	}
	return modules;
}

void tk_modules_free(struct tk_modules *modules)
{
	if (!modules)
		return;
	for (size_t i = 0; i < modules->all.len; i++)
		tk_module_free(modules->all.at[i]);
	for (size_t i = 0; i < modules->roots.len; i++) {
		tk_root_close(modules->roots.at[i]);
		free(modules->roots.at[i]);
	}
	tk_vec_clear(&modules->all);
	tk_map_clear(&modules->closed_since);
	tk_vec_clear(&modules->roots);
	tk_table_clear(&modules->file_ids);
	tk_map_clear(&modules->by_file_id);
	tk_strings_clear(&modules->paths);
	tk_map_clear(&modules->by_path);
	free(modules);
}

/* Takes elf. */
static struct tk_module *add_module(struct tk_modules *modules, const char *path,
                                    struct tk_elf *elf, const struct tk_root *root)
{
	struct tk_debug_search search = modules->search;

	if (root)
		search.target = tk_root_opener(root);
	struct tk_module *module = tk_module_new(modules->next_id++, path, elf, &search);
	if (!module || tk_vec_push(&modules->all, module))
		return module;
	tk_module_free(module);
	return NULL;
}

static struct tk_module *without_file(struct tk_modules *modules, const char *path,
                                      const struct tk_error *why)
{
	uint32_t id = tk_strings_intern(&modules->paths, path, strlen(path));
	struct tk_module *module = tk_map_get_pointer(&modules->by_path, id);

	if (!module && (module = add_module(modules, path, NULL, NULL))) {
		tk_module_note_problem(module, why);
		tk_map_put_pointer(&modules->by_path, id, module);
	}
	tk_module_hold(module);
	return module;
}

/* All 64-bit processes share one vDSO, so ours will do. */
static struct tk_module *get_vdso(struct tk_modules *modules, const struct tk_region *region)
{
	const Elf64_Ehdr *own = tk_map_pointer(getauxval(AT_SYSINFO_EHDR));
	tk_auto(tk_buffer_clear) struct tk_buffer image = { 0 };

	if (!own || region->start_mem_addr <= UINT32_MAX)
		return without_file(modules, region->path, &(struct tk_error){ 0 });
	if (!modules->vdso) {
		tk_buffer_add(&image, own, own->e_shoff + (size_t)own->e_shnum * own->e_shentsize);
		modules->vdso = add_module(modules, region->path, tk_elf_from_image(&image, NULL), NULL);
	}
	tk_module_hold(modules->vdso);
	return modules->vdso;
}

static uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * TK_SECOND + (uint64_t)time.tv_nsec;
}

/* Anyone can set mtime, and a rename moves ctime, but only a write moves both. */
static bool written_since(const struct stat *file, uint64_t time_ns)
{
	uint64_t now_unix_ns = tk_clock_ns(CLOCK_REALTIME);
	uint64_t then_unix_ns = now_unix_ns - (tk_now_ns() - time_ns);
	uint64_t modified_unix_ns = timespec_ns(file->st_mtim);

	return modified_unix_ns > then_unix_ns && modified_unix_ns <= now_unix_ns &&
	       timespec_ns(file->st_ctim) > then_unix_ns;
}

/* These tell stat() of another device than the one that they give for a mapping. */
static bool renumbers_devices(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) == 0 &&
	       (fs.f_type == OVERLAYFS_SUPER_MAGIC || (uint32_t)fs.f_type == BTRFS_SUPER_MAGIC);
}

static bool is_the_file(const struct quest *quest, int fd)
{
	const struct tk_region *region = quest->region;
	long generation = 0;
	struct stat file;

	if (fstat(fd, &file) != 0 || file.st_ino != region->inode ||
	    (file.st_dev != region->device && !renumbers_devices(fd)))
		return false;
	if (region->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	    (uint32_t)generation != (uint32_t)region->generation)
		return false;
	return !written_since(&file, quest->time_ns);
}

/* Takes fd, and gives it back if it is the file that was mapped. */
static int checked(const struct quest *quest, int fd)
{
	if (fd >= 0 && !is_the_file(quest, fd))
		tk_close(&fd);
	return fd;
}

static int open_mapped(struct tk_modules *modules, struct quest *quest)
{
	char mapping[64];

	snprintf(mapping, sizeof(mapping), "map_files/%" PRIx64 "-%" PRIx64,
	         quest->region->start_mem_addr, quest->region->end_mem_addr);
	int fd = checked(quest, tk_reopen_regular(tk_proc_open(quest->pid, mapping, O_PATH)));
	if (modules->last.pid != quest->pid || modules->last.time_ns != quest->time_ns)
		modules->last =
			(__typeof__(modules->last)){ quest->pid, quest->time_ns, root_of(modules, quest->pid) };
	quest->root = modules->last.root;
	if (fd < 0 && quest->root)
		fd = checked(quest, tk_root_open_file(quest->root, quest->path));
	if (fd < 0)
		fd = checked(quest, tk_reopen_regular(tk_proc_open(quest->pid, "exe", O_PATH)));
	/* A process that has exited already most likely shared its root with one that we know. */
	for (size_t i = modules->roots.len; fd < 0 && i--;) {
		quest->root = modules->roots.at[i];
		fd = checked(quest, tk_root_open_file(quest->root, quest->path));
	}
	return fd;
}

/* `closed` is what was last known under this inode, or NULL. */
static struct tk_module *open_module(struct tk_modules *modules, struct quest *quest,
                                     struct tk_module *closed)
{
	struct tk_error err = { 0 };

	snprintf(quest->path, sizeof(quest->path), "%s", quest->region->path);
	if (tk_ends_with(quest->path, DELETED))
		quest->path[strlen(quest->path) - strlen(DELETED)] = '\0';
	int fd = open_mapped(modules, quest);
	if (fd < 0) {
		tk_error_set(&err, errno == EMFILE ? errno : 0,
		             "it is unreadable, or was deleted or replaced before it could be opened");
		return without_file(modules, quest->path, &err);
	}
	if (closed && strcmp(closed->path, quest->path) == 0 && tk_elf_reopen(closed->elf, fd)) {
		closed->search.target = quest->root ? tk_root_opener(quest->root) : (struct tk_opener){ 0 };
		tk_module_hold(closed);
		tk_map_remove(&modules->closed_since, closed->id);
		return closed;
	}
	struct tk_elf *elf = tk_elf_open(fd, &err);
	return elf ? add_module(modules, quest->path, elf, quest->root)
	           : without_file(modules, quest->path, &err);
}

/* JIT compilers map memory twice through these, once to write and once to run. */
static bool is_shared_memory(const char *path)
{
	return tk_starts_with(path, "/memfd:") || tk_starts_with(path, "/dev/zero") ||
	       tk_starts_with(path, "/anon_hugepage") || tk_starts_with(path, "/SYSV");
}

bool tk_is_jitdump(const char *path)
{
	return tk_starts_with(tk_basename(path), "jit-") && tk_ends_with(path, ".dump");
}

struct tk_module *tk_modules_get(struct tk_modules *modules, pid_t pid,
                                 const struct tk_region *region, uint64_t time_ns)
{
	if (!region->inode || tk_is_jitdump(region->path))
		return strcmp(region->path, "[vdso]") == 0 ? get_vdso(modules, region) : NULL;

	uint32_t id =
		tk_table_intern(&modules->file_ids, (&(struct file_id){ region->device, region->inode }));
	struct tk_module *module = tk_map_get_pointer(&modules->by_file_id, id);
	if (module && tk_module_try_to_hold(module)) {
		if (!tk_elf_was_rewritten(module->elf))
			return module;
		tk_module_release(tk_move(module));
	}

	struct quest quest = { .pid = pid, .region = region, .time_ns = time_ns };
	module = open_module(modules, &quest, module);
	if (!module || !module->elf)
		return is_shared_memory(region->path) ? NULL : module;
	if (id)
		tk_map_put_pointer(&modules->by_file_id, id, module);
	return module;
}

static bool is_needed(const struct tk_modules *modules, const struct tk_root *root)
{
	for (size_t i = 0; i < modules->all.len; i++) {
		struct tk_module *module = modules->all.at[i];

		if (module->search.target.context != root)
			continue;
		if (tk_module_try_to_hold(module)) {
			tk_module_release(module);
			return true;
		}
		module->search.target = (struct tk_opener){ 0 };
	}
	return false;
}

/* The first root is our own. */
void tk_modules_sweep(struct tk_modules *modules)
{
	for (size_t i = modules->roots.len; i-- > 1;) {
		struct tk_root *root = modules->roots.at[i];

		if (tk_now_ns() - root->used_ns < KEEP_ROOT_NS || is_needed(modules, root))
			continue;
		tk_root_close(root);
		free(root);
		modules->last.pid = 0;
		modules->roots.at[i] = modules->roots.at[--modules->roots.len];
	}
}

static bool is_forgotten(const struct tk_modules *modules, const struct tk_module *module,
                         uint64_t forgotten)
{
	uint64_t since = tk_map_get(&modules->closed_since, module->id);

	return since && since < forgotten;
}

/* Leaves out the files whose modules have been closed since before that time. */
static bool index_again(struct tk_modules *modules, uint64_t forgotten)
{
	tk_auto(tk_table_clear) __typeof__(modules->file_ids) file_ids = { 0 };
	tk_auto(tk_map_clear) struct tk_map by_file_id = { 0 };

	for (size_t i = 0; i < modules->by_file_id.cap; i++) {
		struct tk_map_slot slot = modules->by_file_id.slots[i];
		const struct tk_module *module = tk_map_pointer(slot.value);

		if (!module || is_forgotten(modules, module, forgotten))
			continue;
		uint32_t id = tk_table_intern(&file_ids, &modules->file_ids.at[slot.key]);
		if (!id || !tk_map_put(&by_file_id, id, slot.value))
			return false;
	}
	tk_table_clear(&modules->file_ids);
	tk_map_clear(&modules->by_file_id);
	modules->file_ids = file_ids;
	modules->by_file_id = by_file_id;
	file_ids = (__typeof__(file_ids)){ 0 };
	by_file_id = (struct tk_map){ 0 };
	return true;
}

void tk_modules_age(struct tk_modules *modules, uint64_t now, uint64_t forgotten)
{
	size_t kept = 0;

	if (!index_again(modules, forgotten))
		return;
	for (size_t i = 0; i < modules->all.len; i++) {
		struct tk_module *module = modules->all.at[i];

		if (is_forgotten(modules, module, forgotten)) {
			tk_map_remove(&modules->closed_since, module->id);
			tk_module_free(module);
			continue;
		}
		modules->all.at[kept++] = module;
		/* Those without a file are small, and never close. */
		if (tk_module_try_to_hold(module))
			tk_module_release(module);
		else if (!tk_map_get(&modules->closed_since, module->id))
			tk_map_put(&modules->closed_since, module->id, now);
	}
	modules->all.len = kept;
}
