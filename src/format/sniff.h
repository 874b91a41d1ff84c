/* Telling what an input is by its content. One thread at a time. */
#pragma once

#include "base/stream.h"

enum tk_content {
	TK_CONTENT_OTHER,
	TK_CONTENT_BINARY, /* it may be of a format that is read whole */
	TK_CONTENT_PERF_DATA,
	TK_CONTENT_SCRIPT,
	TK_CONTENT_FOLDED,
	TK_CONTENT_COUNTED, /* the stacks of bpftrace, bcc or DTrace */
	TK_CONTENT_JSON,
	TK_CONTENT_COUNT
};

/* Makes the stream give its content, unpacked and decoded, and consumes none of that. */
enum tk_content tk_sniff(struct tk_stream *stream);

/* Says that the stream is not `wanted`, and what it looks like; or why it cannot be read. Yields
 * false. */
bool tk_fail_content(struct tk_stream *stream, enum tk_content content, const char *wanted,
                     struct tk_error *err);
