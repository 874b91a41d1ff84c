/* The lines of the stacks that bpftrace, bcc and DTrace print. All but the first function take a
 * line without the spaces around it, and their results point into it. Any thread. */
#pragma once

#include "format/given.h"
#include "format/lines.h"

enum tk_counted_style {
	TK_COUNTED_NONE,
	TK_COUNTED_BPFTRACE,
	TK_COUNTED_PLAIN, /* bcc's and DTrace's: the count has a line of its own */
};

/* By the start of a text. */
enum tk_counted_style tk_counted_style_of(struct tk_slice head);

/* Whether it is what a tracer says as it starts or ends. */
bool tk_counted_is_message(struct tk_slice line);

/* Whether it is nothing but a whole number. One that is too large is UINT64_MAX. */
bool tk_counted_number(struct tk_slice line, uint64_t *number);

/* bcc's "-  NAME (PID)" or "NAME [PID]". */
bool tk_counted_thread(struct tk_slice line, struct tk_slice *name, uint64_t *pid);

/* These take bpftrace's "@MAP[" off the start of a line, and its "]: COUNT" off the end. */
bool tk_counted_take_map(struct tk_slice *line, struct tk_slice *map);
bool tk_counted_take_count(struct tk_slice *line, uint64_t *count);

/* Its name is put in the buffer. Its kind is the kernel's only where the line alone says so, which
 * the outermost of a kernel's stack nearly always does. */
struct tk_given_frame tk_counted_frame(struct tk_slice line, struct tk_buffer *name);
