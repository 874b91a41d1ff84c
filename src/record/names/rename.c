#include "record/names/rename.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/map.h"
#include "process/root.h"
#include "record/names/namer.h"

#define MAX_DEPTH 32

struct candidate {
	char *path;
	int worth;
};

/* The best file for each build-id. */
struct name_cache {
	struct tk_strings build_ids;
	TK_VEC(struct candidate) files; /* by the id of the build-id */
};

static void name_cache_clear(struct name_cache *name_cache)
{
	for (size_t i = 0; i < name_cache->files.len; i++)
		free(name_cache->files.at[i].path);
	tk_vec_clear(&name_cache->files);
	tk_strings_clear(&name_cache->build_ids);
}

static struct candidate *entry_for(struct name_cache *name_cache, const char *build_id)
{
	uint32_t id = tk_strings_intern(&name_cache->build_ids, build_id, strlen(build_id));

	if (!id || (id >= name_cache->files.len && !tk_vec_resize(&name_cache->files, id + 1)))
		return NULL;
	return &name_cache->files.at[id];
}

static struct tk_elf *open_elf(const char *path)
{
	int fd = tk_open_regular(path);

	return fd < 0 ? NULL : tk_elf_open(fd, NULL);
}

static void consider(struct name_cache *name_cache, const char *path)
{
	tk_auto(tk_elf_free_local) struct tk_elf *elf = open_elf(path);
	struct candidate *best = elf ? entry_for(name_cache, elf->build_id) : NULL;

	if (!best)
		return;
	int worth =
		2 * !!tk_elf_section(elf, ".debug_info") + !!tk_elf_section_of_type(elf, SHT_SYMTAB);
	if (worth > best->worth) {
		free(best->path);
		*best = (struct candidate){ strdup(path), worth };
	}
}

/* Links to folders are not followed, so there are no cycles. */
static bool survey(struct name_cache *name_cache, const char *folder, int depth)
{
	DIR *listing = depth < MAX_DEPTH ? opendir(folder) : NULL;

	if (!listing)
		return false;
	for (struct dirent *entry; (entry = readdir(listing));) {
		tk_auto(tk_buffer_clear) struct tk_buffer path = { 0 };
		struct stat file;

		tk_buffer_printf(&path, "%s/%s", folder, entry->d_name);
		if (lstat(tk_buffer_string(&path), &file) != 0 || !S_ISDIR(file.st_mode))
			consider(name_cache, tk_buffer_string(&path));
		else if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			survey(name_cache, tk_buffer_string(&path), depth + 1);
	}
	closedir(listing);
	return true;
}

static int open_by_build_id(const void *context, const char *build_id)
{
	const struct candidate *file = entry_for((struct name_cache *)context, build_id);

	return file && file->path ? tk_open_regular(file->path) : -1;
}

static void name_binary(struct tk_profile *profile, uint32_t binary, struct tk_module *module)
{
	tk_auto(tk_symbolizer_free_local) struct tk_symbolizer *symbolizer = tk_symbolizer_new(module);
	struct tk_source_frames frames;

	profile->failed |= !symbolizer;
	for (uint32_t id = 1; symbolizer && id < profile->locations.len; id++) {
		if (profile->locations.at[id].binary != binary)
			continue;
		uint64_t start =
			tk_symbolizer_look_up(symbolizer, profile->locations.at[id].elf_addr, &frames);
		if (frames.at[frames.len - 1].function)
			tk_add_naming(profile, id, &frames, start);
	}
}

bool tk_name_from_folder(struct tk_profile *profile, const char *folder, size_t *matched,
                         struct tk_error *err)
{
	tk_auto(name_cache_clear) struct name_cache name_cache = { 0 };
	struct tk_debug_search search = {
		.target = tk_host_opener(),
		.extra = { open_by_build_id, &name_cache },
	};

	if (!survey(&name_cache, folder, 0))
		return tk_fail(err, errno, "cannot read the folder %s", folder);
	for (uint32_t id = 1; id < profile->binaries.len; id++) {
		const struct candidate *file =
			entry_for(&name_cache, tk_profile_text(profile, profile->binaries.at[id].build_id));

		if (!file || !file->path)
			continue;
		struct tk_module *module = tk_module_new(id, file->path, open_elf(file->path), &search);
		if (!module)
			return tk_fail_memory(err);
		name_binary(profile, id, module);
		tk_module_free(module);
		++*matched;
	}
	return !profile->failed || tk_fail_memory(err);
}
