#include "report/sources.h"

#include <fcntl.h>

#include "process/source_file.h"

void tk_source_places_clear(struct tk_source_places *places)
{
	tk_vec_clear(&places->folders);
	if (places->has_root)
		tk_root_close(&places->root);
	places->has_root = false;
}

void tk_source_places_enter(struct tk_source_places *places, pid_t pid)
{
	places->has_root = tk_root_open_other(&places->root, pid);
}

/* A checkout is seldom where the program was built or run, so it tries ever shorter ends of the
 * path. No link leads out of the folder. */
static int open_in_folder(const char *folder, const char *path)
{
	tk_auto_close int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int fd = -1;

	for (const char *end = path; fd < 0 && end; end = strchr(end + 1, '/'))
		fd = tk_root_open_file(&(struct tk_root){ folder_fd }, end);
	return fd;
}

static int open_source(const void *context, const struct tk_profile *profile, const char *path,
                       bool *is_vouched_for)
{
	const struct tk_source_places *places = context ?: &(struct tk_source_places){ 0 };
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < places->folders.len; i++)
		fd = open_in_folder(places->folders.at[i], path);
	*is_vouched_for = fd >= 0;
	return fd >= 0 ? fd
	               : tk_open_source_file(places->has_root ? &places->root : NULL,
	                                     tk_profile_rights(profile), path);
}

struct tk_source_finder tk_source_places_finder(const struct tk_source_places *places)
{
	return (struct tk_source_finder){ places && places->is_off ? NULL : open_source, places };
}
