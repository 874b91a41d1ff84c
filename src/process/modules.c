#include "process/modules.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/table.h"
#include "base/text.h"
#include "object/loaded.h"
#include "process/root.h"

/* News of a mapping can come after its process has exited. */
#define KEEP_ROOT_NS TK_SECOND
#define MOST_DESCRIPTORS 4096
/* After that, another library may have taken the path, the inode and the address of a deleted one.
 */
#define LATEST_COPY_NS (250 * TK_MS)

struct file_id {
	uint64_t device;
	uint64_t inode;
	uint64_t path_print;
};

struct tk_modules {
	struct tk_debug_search search;
	TK_VEC(struct tk_module *) all;
	uint32_t next_id;
	struct tk_map closed_since; /* by module id */
	TK_VEC(struct tk_root *) roots;
	/* An open file's inode number cannot be given to another. A module without a file goes by its
	 * path. */
	TK_TABLE(struct file_id) file_ids;
	struct tk_map by_file_id;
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
	struct tk_opener files; /* in the target's root, or in the one where the file turned up */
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
		root_of(modules, tk_proc_live_thread(getpid()));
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
	free(modules);
}

/* Takes elf. */
static struct tk_module *add_module(struct tk_modules *modules, const char *path,
                                    struct tk_elf *elf, const struct tk_opener *files)
{
	struct tk_debug_search search = modules->search;

	if (files)
		search.target = *files;
	struct tk_module *module = tk_module_new(modules->next_id++, path, elf, &search);
	if (!module || tk_vec_push(&modules->all, module))
		return module;
	tk_module_free(module);
	return NULL;
}

/* btrfs gives the mappings of all its subvolumes one device, so the path must agree too. */
static uint32_t file_id_of(struct tk_modules *modules, uint64_t device, uint64_t inode,
                           struct tk_slice path)
{
	struct file_id id = { device, inode, tk_hash_bytes(path.at, path.len) };

	return tk_table_intern(&modules->file_ids, &id);
}

static void revive(struct tk_modules *modules, struct tk_module *module)
{
	tk_module_hold(module);
	tk_map_remove(&modules->closed_since, module->id);
}

static struct tk_module *without_file(struct tk_modules *modules, const char *path,
                                      const struct tk_error *why)
{
	uint32_t id = file_id_of(modules, UINT64_MAX, 0, tk_slice_of(path));
	struct tk_module *module = tk_map_get_pointer(&modules->by_file_id, id);

	if (module) {
		revive(modules, module);
	} else if (id && (module = add_module(modules, path, NULL, NULL))) {
		tk_module_note_problem(module, why);
		tk_map_put_pointer(&modules->by_file_id, id, module);
	}
	return module;
}

static struct tk_module *get_vdso(struct tk_modules *modules, const struct tk_region *region)
{
	if (region->start_mem_addr <= UINT32_MAX)
		return without_file(modules, region->path, &(struct tk_error){ 0 });
	if (!modules->vdso)
		modules->vdso = add_module(modules, region->path, tk_region_own_vdso(region), NULL);
	tk_module_hold(modules->vdso);
	return modules->vdso;
}

/* Anyone can set mtime, and a rename moves ctime, but only a write moves both. */
static bool written_since(const struct stat *file, uint64_t time_ns)
{
	/* In this order, a pause between the clocks cannot put a write just before time_ns after it. */
	uint64_t age_ns = tk_now_ns() - time_ns;
	uint64_t now_unix_ns = tk_clock_ns(CLOCK_REALTIME);
	uint64_t then_unix_ns = now_unix_ns - age_ns;
	uint64_t modified_unix_ns = tk_timespec_ns(file->st_mtim);

	return modified_unix_ns > then_unix_ns && modified_unix_ns <= now_unix_ns &&
	       tk_timespec_ns(file->st_ctim) > then_unix_ns;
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
	struct stat file;

	return tk_region_has_inode_of(quest->region, fd, &file) &&
	       (file.st_dev == quest->region->device || renumbers_devices(fd)) &&
	       !written_since(&file, quest->time_ns);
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
	pid_t tid = tk_proc_live_thread(quest->pid);
	char mapping[64];

	snprintf(mapping, sizeof(mapping), "map_files/%" PRIx64 "-%" PRIx64,
	         quest->region->start_mem_addr, quest->region->end_mem_addr);
	int fd = checked(quest, tk_reopen_regular(tk_proc_open(tid, mapping, O_PATH)));
	if (modules->last.pid != quest->pid || modules->last.time_ns != quest->time_ns)
		modules->last =
			(__typeof__(modules->last)){ quest->pid, quest->time_ns, root_of(modules, tid) };
	const struct tk_root *root = modules->last.root;
	if (root)
		quest->files = tk_root_opener(root);
	if (fd < 0 && root)
		fd = checked(quest, tk_root_open_file(root, quest->path));
	if (fd < 0)
		fd = checked(quest, tk_reopen_regular(tk_proc_open(tid, "exe", O_PATH)));
	/* A process that has exited already most likely shared its root with one that we know, but
	 * perhaps not its user. */
	for (size_t i = modules->roots.len; fd < 0 && i--;) {
		quest->files = tk_root_strangers_opener(modules->roots.at[i]);
		fd = checked(quest, tk_root_open_file(modules->roots.at[i], quest->path));
	}
	return fd;
}

static int open_descriptor(const struct quest *quest, pid_t tid)
{
	tk_auto_close int folder_fd = tk_proc_open(tid, "fd", O_RDONLY | O_DIRECTORY);
	DIR *folder = folder_fd < 0 ? NULL : fdopendir(folder_fd);
	int fd = -1;

	if (!folder)
		return -1;
	tk_move_fd(&folder_fd);
	const struct dirent *entry;
	for (int i = 0; fd < 0 && i < MOST_DESCRIPTORS && (entry = readdir(folder)); i++) {
		char target[PATH_MAX] = "";

		if (readlinkat(dirfd(folder), entry->d_name, target, sizeof(target) - 1) > 0 &&
		    tk_starts_with(target, quest->path))
			fd = checked(
				quest, tk_reopen_regular(openat(dirfd(folder), entry->d_name, O_PATH | O_CLOEXEC)));
	}
	closedir(folder);
	return fd;
}

/* A JIT compiler's shared memory comes in very many mappings, so it is ruled out first. */
static bool may_be_binary(const struct quest *quest, const struct tk_remote *remote)
{
	uint64_t mem_addr = quest->region->start_mem_addr - quest->region->file_off;
	/* A linker can put code one or two of its pages further than it is in the file. In KiB. */
	static const uint64_t skews[] = { 0, 4, 8, 64, 128 };
	char magic[SELFMAG];

	for (size_t i = 0; tk_is_shared_memory(quest->path); i++) {
		if (i == TK_COUNT(skews))
			return false;
		if (tk_remote_read(remote, mem_addr - skews[i] * TK_KIB, magic, SELFMAG) &&
		    memcmp(magic, ELFMAG, SELFMAG) == 0)
			break;
	}
	return true;
}

/* The mapping of the file's start, as it is now. Its inode is 0 if there is none. */
static struct tk_region find_header(const struct quest *quest, struct tk_buffer *maps)
{
	const struct tk_region *wanted = quest->region;
	struct tk_region header = { 0 };
	struct tk_region region;

	if (!tk_proc_read_maps(quest->pid, maps) || !*tk_buffer_string(maps))
		return header;
	for (char *text = (char *)maps->data;
	     tk_proc_next_mapping(&text, &region) && region.start_mem_addr <= wanted->start_mem_addr;) {
		/* Under lld the code's own mapping can have offset 0 too. */
		if (region.inode != wanted->inode)
			header.inode = 0;
		else if (!header.inode && !region.file_off)
			header = region;
	}
	return header;
}

static bool read_remote(const void *remote, uint64_t mem_addr, void *bytes, size_t len)
{
	return tk_remote_read(remote, mem_addr, bytes, len);
}

/* Only root can open a file through its mapping. But one that has lost its path may have another,
 * or be open in the process. If not, this gives -1, and what the process has loaded of it in *copy.
 */
static int open_lost(struct tk_modules *modules, struct quest *quest, struct tk_elf **copy)
{
	tk_auto(tk_buffer_clear) struct tk_buffer maps = { 0 };
	struct tk_remote remote = tk_remote_of(quest->pid);
	const struct tk_root *root = modules->last.root;

	if (!root || !may_be_binary(quest, &remote))
		return -1;
	struct tk_region header = find_header(quest, &maps);
	if (!header.inode)
		return -1;
	quest->files = tk_root_opener(root);
	if (tk_region_path(&header).len == strlen(header.path))
		return checked(quest, tk_root_open_file(root, header.path));
	int fd = open_descriptor(quest, tk_proc_live_thread(quest->pid));
	if (fd < 0 && tk_now_ns() - quest->time_ns < LATEST_COPY_NS)
		*copy =
			tk_elf_from_loaded(&(struct tk_loaded){ read_remote, &remote, header.start_mem_addr });
	return fd;
}

/* Takes the copy. */
static struct tk_module *add_copy(struct tk_modules *modules, const struct quest *quest,
                                  struct tk_elf *copy)
{
	struct tk_module *module = add_module(modules, quest->path, copy, &quest->files);
	struct tk_error note;

	if (!module)
		return NULL;
	module->is_from_memory = true;
	tk_error_set(&note, 0,
	             "it was deleted, so only the functions that it exports have names\n"
	             "Run takibi with sudo, or give its file to 'takibi report --debug-dir'.");
	tk_module_note_problem(module, &note);
	return module;
}

/* `closed` is what was last known under this inode, or NULL. */
static struct tk_module *open_module(struct tk_modules *modules, struct quest *quest,
                                     struct tk_module *closed)
{
	struct tk_error err = { 0 };

	snprintf(quest->path, sizeof(quest->path), "%.*s",
	         TK_SLICE_ARGS(tk_region_path(quest->region)));
	struct tk_elf *copy = NULL;
	int fd = open_mapped(modules, quest);
	if (fd < 0 && errno != EMFILE)
		fd = open_lost(modules, quest, &copy);
	if (copy)
		return add_copy(modules, quest, copy);
	if (fd < 0) {
		tk_error_set(&err, errno == EMFILE ? errno : 0,
		             "it is unreadable, or was deleted or replaced before it could be opened");
		return without_file(modules, quest->path, &err);
	}
	if (closed && !closed->is_from_memory && tk_elf_reopen(closed->elf, fd)) {
		closed->search.target = quest->files;
		revive(modules, closed);
		return closed;
	}
	struct tk_elf *elf = tk_elf_open(fd, &err);
	return elf ? add_module(modules, quest->path, elf, &quest->files)
	           : without_file(modules, quest->path, &err);
}

/* For a module that is held. */
static bool is_out_of_date(const struct tk_module *module, pid_t pid,
                           const struct tk_region *region)
{
	struct tk_remote remote = tk_remote_of(pid);

	return module->is_from_memory
	           ? tk_region_compare(region, &remote, module->elf) != TK_LIKENESS_SAME
	           : tk_elf_was_rewritten(module->elf);
}

struct tk_module *tk_modules_get(struct tk_modules *modules, pid_t pid,
                                 const struct tk_region *region, uint64_t time_ns)
{
	if (!region->inode || tk_is_jitdump(region->path))
		return strcmp(region->path, TK_VDSO) == 0 ? get_vdso(modules, region) : NULL;

	uint32_t id = file_id_of(modules, region->device, region->inode, tk_region_path(region));
	struct tk_module *known = tk_map_get_pointer(&modules->by_file_id, id);
	bool is_open = known && tk_module_try_to_hold(known);
	if (is_open && !is_out_of_date(known, pid, region))
		return known;
	if (is_open)
		tk_module_release(known);

	struct quest quest = { .pid = pid, .region = region, .time_ns = time_ns };
	struct tk_module *module = open_module(modules, &quest, is_open ? NULL : known);
	if (module && !module->elf && tk_is_shared_memory(region->path))
		tk_module_release(tk_move(module));
	if (!module || !module->elf || !id)
		return module;
	if (known && known != module)
		module->replaced_ns = time_ns;
	tk_map_put_pointer(&modules->by_file_id, id, module);
	return module;
}

bool tk_modules_rewritten_since(struct tk_modules *modules, pid_t pid,
                                const struct tk_region *region, uint64_t time_ns)
{
	uint32_t id = region->inode
	                  ? file_id_of(modules, region->device, region->inode, tk_region_path(region))
	                  : 0;
	struct tk_module *module = tk_map_get_pointer(&modules->by_file_id, id);

	if (!module)
		return false;
	/* A mapping holds its module. So one that is closed was dropped while its file was being
	 * written. */
	if (!tk_module_try_to_hold(module))
		return true;
	bool was_rewritten = module->replaced_ns > time_ns || is_out_of_date(module, pid, region);
	tk_module_release(module);
	return was_rewritten;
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
		if (tk_module_try_to_hold(module))
			tk_module_release(module);
		else if (!tk_map_get(&modules->closed_since, module->id))
			tk_map_put(&modules->closed_since, module->id, now);
	}
	modules->all.len = kept;
}
