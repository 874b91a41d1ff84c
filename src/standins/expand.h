/* Finds the inlined functions behind a frame that `perf script` printed, in the binary that it
 * names. Text has no build-ids, so the binary is believed only where it has the printed function at
 * that address. One thread at a time. */
#pragma once

#include "base/map.h"
#include "base/table.h"
#include "format/script_line.h"

/* Zeroed but for the first member, it is ready. */
struct tk_expander {
	bool adds_lines; /* as function:file:line */
	struct tk_strings paths;
	struct tk_map binaries; /* by path */
};

void tk_expander_clear(struct tk_expander *expander);

/* Adds the names, outermost first and joined by semicolons, or nothing. It takes an expander. */
void tk_expand(void *context, const struct tk_script_frame *frame, struct tk_buffer *names);
