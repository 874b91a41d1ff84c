/* What one machine address stands for in the source. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TK_MAX_INLINED 64

struct tk_source_frame {
	const char *function; /* NULL if unknown */
	const char *file;     /* NULL if unknown */
	uint32_t line;
	/* As in a tk_function, or NULL. */
	const char *parameters;
	const char *local_file;
};

/* Innermost first. All but the last were inlined into the one that follows. */
struct tk_source_frames {
	size_t len;
	struct tk_source_frame at[TK_MAX_INLINED];
};
