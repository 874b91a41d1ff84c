#include "cli/sources.h"

#include <limits.h>

void tk_source_places_clear(struct tk_source_places *places)
{
	tk_vec_clear(&places->folders);
	if (places->has_root)
		tk_root_close(&places->root);
	places->has_root = false;
}

void tk_source_places_confine(struct tk_source_places *places, pid_t pid)
{
	places->is_confined = true;
	places->has_root = pid && tk_root_open(&places->root, pid);
}

/* A checkout is seldom where the program was built or run, so it tries ever shorter ends of the
 * path. */
static int open_in_folder(const char *folder, const char *path)
{
	int fd = -1;

	for (const char *end = strstr(path, "../") ? NULL : path; fd < 0 && end;
	     end = strchr(end + 1, '/')) {
		char whole[2 * PATH_MAX];

		snprintf(whole, sizeof(whole), "%s/%s", folder, end);
		fd = tk_open_regular(whole);
	}
	return fd;
}

/* The JVM knows a file only by its package. */
static int open_relative(const struct tk_opener *opener, const char *path)
{
	static const char *const folders[] = { "", "src/main/java/", "src/" };
	tk_auto_free char *here = getcwd(NULL, 0);
	int fd = -1;

	for (size_t i = 0; here && fd < 0 && i < TK_COUNT(folders); i++) {
		char whole[3 * PATH_MAX];

		snprintf(whole, sizeof(whole), "%s/%s%s", here, folders[i], path);
		fd = opener->open(opener->context, whole);
	}
	return fd;
}

static int open_source(const void *context, const char *path)
{
	const struct tk_source_places *places = context;
	struct tk_opener opener = places->has_root ? tk_root_opener(&places->root) : tk_host_opener();
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < places->folders.len; i++)
		fd = open_in_folder(places->folders.at[i], path);
	if (fd >= 0 || (places->is_confined && !places->has_root))
		return fd;
	return *path == '/' ? opener.open(opener.context, path) : open_relative(&opener, path);
}

struct tk_source_finder tk_source_places_finder(const struct tk_source_places *places)
{
	return (struct tk_source_finder){ places->is_off ? NULL : open_source, places };
}
