#include "process/modules.h"

#include "base/map.h"
#include "base/table.h"
#include "process/mapped_file.h"

/* So many are kept in any case, since programs come again. */
#define SPARE_MODULES 512
/* In place of a time since which it has been closed. */
#define UNWANTED UINT64_MAX

struct file_id {
	uint64_t device;
	uint64_t inode;
	uint64_t path_print;
};

struct tk_modules {
	struct tk_debug_search search;
	TK_VEC(struct tk_module *) all;
	size_t swept_count;
	uint32_t next_id;
	struct tk_map closed_since; /* by module id */
	struct tk_roots roots;      /* the first is our own */
	/* An open file's inode number cannot be given to another. A module without a file goes by its
	 * path. */
	TK_TABLE(struct file_id) file_ids;
	struct tk_map by_file_id;
	struct tk_module *vdso;
};

struct tk_modules *tk_modules_new(const struct tk_debug_search *search)
{
	struct tk_modules *modules = calloc(1, sizeof(*modules));

	if (modules) {
		modules->search = *search;
		tk_roots_get(&modules->roots, getpid(), 0);
	}
	return modules;
}

void tk_modules_free(struct tk_modules *modules)
{
	if (!modules)
		return;
	for (size_t i = 0; i < modules->all.len; i++)
		tk_module_free(modules->all.at[i]);
	tk_vec_clear(&modules->all);
	tk_map_clear(&modules->closed_since);
	tk_roots_clear(&modules->roots);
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

/* Takes the copy. */
static struct tk_module *add_copy(struct tk_modules *modules, const struct tk_file_search *file)
{
	struct tk_module *module = add_module(modules, file->path, file->copy, &file->files);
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
static struct tk_module *open_module(struct tk_modules *modules, struct tk_file_search *file,
                                     struct tk_module *closed)
{
	struct tk_error err = { 0 };
	int fd = tk_open_mapped_file(file, &modules->roots);

	if (file->copy)
		return add_copy(modules, file);
	if (fd < 0) {
		tk_error_set(&err, errno == EMFILE ? errno : 0,
		             "it is unreadable, or was deleted or replaced before it could be opened");
		return without_file(modules, file->path, &err);
	}
	if (closed && !closed->is_from_memory && tk_elf_reopen(closed->elf, fd)) {
		closed->search.target = file->files;
		revive(modules, closed);
		return closed;
	}
	struct tk_elf *elf = tk_elf_open(fd, &err);
	return elf ? add_module(modules, file->path, elf, &file->files)
	           : without_file(modules, file->path, &err);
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

	struct tk_file_search file = { .pid = pid, .region = region, .time_ns = time_ns };
	struct tk_module *module = open_module(modules, &file, is_open ? NULL : known);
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

static bool is_needed(const void *context, const struct tk_root *root)
{
	const struct tk_modules *modules = context;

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

static bool is_forgotten(const struct tk_modules *modules, const struct tk_module *module,
                         uint64_t forgotten)
{
	uint64_t since = tk_map_get(&modules->closed_since, module->id);

	return since == UNWANTED || (since && since < forgotten);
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

static void free_forgotten(struct tk_modules *modules, uint64_t forgotten)
{
	size_t kept = 0;

	if (!index_again(modules, forgotten))
		return;
	for (size_t i = 0; i < modules->all.len; i++) {
		struct tk_module *module = modules->all.at[i];

		if (is_forgotten(modules, module, forgotten)) {
			tk_map_remove(&modules->closed_since, module->id);
			tk_module_free(module);
		} else {
			modules->all.at[kept++] = module;
		}
	}
	modules->all.len = modules->swept_count = kept;
}

static bool is_closed(struct tk_module *module)
{
	if (!tk_module_try_to_hold(module))
		return true;
	tk_module_release(module);
	return false;
}

/* A runtime's module is also reached through its VM. */
void tk_modules_sweep(struct tk_modules *modules)
{
	tk_roots_sweep(&modules->roots, is_needed, modules);
	if (modules->all.len < modules->swept_count + modules->swept_count / 4 + SPARE_MODULES)
		return;
	for (size_t i = 0; i < modules->all.len; i++) {
		struct tk_module *module = modules->all.at[i];

		if (is_closed(module) && !module->is_sampled && !module->runtime)
			tk_map_put(&modules->closed_since, module->id, UNWANTED);
	}
	free_forgotten(modules, 0);
}

void tk_modules_age(struct tk_modules *modules, uint64_t now, uint64_t forgotten)
{
	free_forgotten(modules, forgotten);
	for (size_t i = 0; i < modules->all.len; i++) {
		struct tk_module *module = modules->all.at[i];

		if (is_closed(module) && !tk_map_get(&modules->closed_since, module->id))
			tk_map_put(&modules->closed_since, module->id, now);
	}
}
