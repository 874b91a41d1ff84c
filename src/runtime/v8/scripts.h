/* What takibi keeps of a script's source: its lines, its classes and its source map. A *position*
 * counts UTF-16 units from its start. One thread at a time. */
#pragma once

#include "runtime/aging.h"
#include "runtime/v8/classes.h"
#include "runtime/v8/source_map.h"

struct tk_v8_script {
	struct tk_age age;
	char *path;
	int32_t first_line; /* from 0 */
	TK_VEC(uint64_t) line_starts;
	struct tk_v8_classes classes;
	struct tk_source_map map;
};

/* A place as the user wrote it. */
struct tk_v8_place {
	const char *file;
	uint32_t line;    /* 0 if unknown */
	const char *name; /* of the identifier that begins exactly there, if a map has it; or NULL */
};

/* NULL if it cannot be read, or moved meanwhile. */
struct tk_v8_script *tk_v8_script_read(struct tk_v8_heap *heap, uint64_t reference);
void tk_v8_script_free(struct tk_v8_script *script);

/* Roughly, in bytes. */
size_t tk_v8_script_size(const struct tk_v8_script *script);

/* Its strings are the script's. */
struct tk_v8_place tk_v8_script_place(const struct tk_v8_script *script, uint64_t position);
