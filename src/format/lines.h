/* What the readers of text formats share. One thread at a time. */
#pragma once

#include "base/slice.h"
#include "base/stream.h"

#define TK_DEEPEST_STACK 1000000

/* How much of a text is looked at, to tell its format. */
#define TK_SNIFFED_SIZE TK_MIB
#define TK_SNIFFED_LINES 4000

/* Of a format that is read whole, once it is unpacked. */
#define TK_LARGEST_WHOLE (4096 * TK_MIB)

/* A profile has whole numbers. */
#define TK_FRACTION_SCALE 1000
#define TK_FRACTIONS_NOTE "some counts are fractions, so all are multiplied by 1,000"

#define TK_NO_CALL_GRAPHS \
	"the recording has no call graphs, so each stack is one frame at most; 'perf record -g' " \
	"records them"

/* The lines that made no sense. Zeroed, there are none. */
struct tk_skipped {
	uint64_t count;
	uint64_t first_number; /* from 1 */
	char first[104];
};

void tk_skipped_add(struct tk_skipped *skipped, uint64_t number, struct tk_slice line);

/* Adds a line that counts them and quotes the first, if there are any. */
void tk_skipped_tell(const struct tk_skipped *skipped, struct tk_buffer *notes);

/* Sets the error, and yields false. */
bool tk_fail_too_deep(struct tk_error *err);

/* Without the spaces at its end, and the byte order mark that joining files leaves at its start. */
static inline struct tk_slice tk_line_clean(struct tk_slice line)
{
	tk_slice_drop_prefix(&line, "\xef\xbb\xbf");
	return tk_slice_trim_end(line);
}

/* How many of the first len bytes are the same in both. */
static inline size_t tk_common_prefix(const void *left, const void *right, size_t len)
{
	const char *a = left;
	const char *b = right;
	size_t same = 0;

	for (uint64_t words[2]; same + sizeof(*words) <= len; same += sizeof(*words)) {
		memcpy(&words[0], a + same, sizeof(*words));
		memcpy(&words[1], b + same, sizeof(*words));
		/* The first byte is the lowest. */
		if (words[0] != words[1])
			return same + (size_t)__builtin_ctzll(words[0] ^ words[1]) / 8;
	}
	while (same < len && a[same] == b[same])
		same++;
	return same;
}

static inline struct tk_slice tk_text_of(struct tk_reader bytes)
{
	return (struct tk_slice){ bytes.data ? (const char *)bytes.data : "", bytes.len };
}
