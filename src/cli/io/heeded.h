/* Which of the options about how to show a profile each output heeds. One that nothing heeds is a
 * mistake, and never passes in silence. Main thread only. */
#pragma once

#include "format/format.h"

enum tk_heeded {
	TK_HEEDS_BY_THREAD = 1 << 0, /* --by thread, process, tid or none */
	TK_HEEDS_BY_GROUP = 1 << 1,  /* --by label:KEY or container */
	TK_HEEDS_BY_STATE = 1 << 2,  /* --by state, wait or waker */
	TK_HEEDS_FRAMES = 1 << 3,
	TK_HEEDS_KIND = 1 << 4,
	TK_HEEDS_MINE = 1 << 5,
	TK_HEEDS_WEIGHT = 1 << 6,
	TK_HEEDS_ANNOTATE = 1 << 7,
	TK_HEEDS_LINES = 1 << 8,
	TK_HEEDS_TITLE = 1 << 9,
	TK_HEEDS_SOURCES = 1 << 10,
	TK_HEEDS_LIMIT = 1 << 11,
	TK_HEEDS_SORT = 1 << 12,
	TK_HEEDS_DEPTH = 1 << 13,
	TK_HEEDS_LEAST = 1 << 14,
	TK_HEEDS_INVERTED = 1 << 15,
};

/* Whatever chooses among the frames of a stack, and whatever is built from the call tree. */
#define TK_HEEDS_CHOICE (TK_HEEDS_FRAMES | TK_HEEDS_KIND | TK_HEEDS_MINE)
#define TK_HEEDS_TREE \
	(TK_HEEDS_BY_THREAD | TK_HEEDS_BY_GROUP | TK_HEEDS_BY_STATE | TK_HEEDS_CHOICE | \
	 TK_HEEDS_WEIGHT | TK_HEEDS_ANNOTATE | TK_HEEDS_LINES)

unsigned tk_format_heeds(const struct tk_format *format);

/* Fails if an option was given that is not heeded. `what` names the outputs. */
bool tk_check_heeded(unsigned given, unsigned heeded, const char *what, struct tk_error *err);
