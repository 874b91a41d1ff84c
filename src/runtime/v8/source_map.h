/* From a place in a generated script to the file that it was made from, as ECMA-426 describes. The
 * map is untrusted. One thread at a time. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include "object/opener.h"

struct tk_mapped {
	uint64_t place; /* from which on this holds: see tk_source_map_place() */
	uint32_t file;  /* its index plus 1, or 0 for code that has no source */
	uint32_t line;  /* from 1 */
	uint32_t name;  /* likewise */
};

/* Zeroed, it maps nothing. */
struct tk_source_map {
	TK_VEC(struct tk_mapped) runs;
	TK_VEC(char *) files;
	TK_VEC(char *) names;
};

void tk_source_map_clear(struct tk_source_map *map);

/* Both count from 0. */
static inline uint64_t tk_source_map_place(uint64_t line, uint64_t column)
{
	return line << 32 | (uint32_t)column;
}

/* Loads the map that the text of the script at `path` names, if any. A map in a file counts only
 * while the script's file has that text, since a rebuild replaces both. */
void tk_source_map_load(struct tk_source_map *map, const char *path, struct tk_reader text,
                        struct tk_opener opener);

/* `base` is the path that its sources are relative to. False, and no runs, if it is malformed. */
bool tk_source_map_parse(struct tk_source_map *map, const char *json, const char *base);

/* The run that has the place, on the same line; or NULL. */
const struct tk_mapped *tk_source_map_find(const struct tk_source_map *map, uint64_t place);

/* Adds the path of a file: URL, or any other name as it is. */
void tk_add_path_of_url(struct tk_buffer *out, const char *url);
