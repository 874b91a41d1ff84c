/* The parts of a folded line, as tools write them and as spreadsheets save them. Any thread. */
#pragma once

#include "base/buffer.h"
#include "base/slice.h"

/* In digits: longer than any count, and short enough that no sum can overflow. */
#define TK_LONGEST_COUNT 40

enum tk_count_sign {
	TK_COMMA_GROUPS = 1,
	TK_COMMA_FRACTION = 2,
	TK_POINT_GROUPS = 4,
	TK_POINT_FRACTION = 8,
};

struct tk_count {
	double value;
	unsigned signs; /* what its commas and points were taken for */
};

/* Takes the count, and the space before it, off the end of a line. It may be 1500, 1.5e3, 1,500,
 * 1'500, 1.500.000 or 2,5. One comma before three digits groups them, and one point never does. */
bool tk_take_count(struct tk_slice *line, struct tk_count *count);

/* Whether counts with all of these signs cannot be of one locale. */
static inline bool tk_count_signs_clash(unsigned signs)
{
	return signs & signs >> 1 & (TK_COMMA_GROUPS | TK_POINT_GROUPS);
}

/* The stack without the quotes that CSV puts around it, or around each frame. If it has none such,
 * it is returned as it is. Otherwise the result lies in the buffer. */
struct tk_slice tk_unquote_stack(struct tk_slice stack, struct tk_buffer *unquoted);

/* Whether a frame's name says that it is code, which the name of a thread hardly does. */
bool tk_names_code(struct tk_slice name);
/* Whether it is where a thread starts, or stands in for that. */
bool tk_names_entry(struct tk_slice name);

/* Splits the "NAME (FILE:LINE)" of py-spy, or the "NAME - FILE:LINE" of rbspy. */
bool tk_split_source(struct tk_slice name, struct tk_slice *file, uint32_t *line);

/* Whether the words of a first line that has no semicolon are a title, given the text below it. */
bool tk_is_title(struct tk_slice words, double count, struct tk_slice below);
bool tk_is_word_for_sum(struct tk_slice words);
