/* A line that is redrawn in place, if standard error is a terminal and we are in its foreground.
 * Main thread only. */
#pragma once

#include "base/error.h"

/* Zeroed, it is not drawn. */
struct tk_progress_line {
	/* A command writes there too, so the line keeps to the right edge and leaves the cursor be. */
	bool shares_terminal;
	char shown[128];
};

void tk_progress_show(struct tk_progress_line *line, const char *format, ...) TK_PRINTF(2);
void tk_progress_erase(struct tk_progress_line *line);
