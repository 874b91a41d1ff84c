/* The recording, which docs/format.md defines: a header, then checksummed chunks that each hold
 * the rows added since the chunk before. tk_format_tkb reads and writes whole files; this header
 * is for writing one while it grows. */
#pragma once

#include "base/codec.h"
#include "format/format.h"
#include "profile/schema.h"

#define TK_TKB_MAGIC "\x89TKB\r\n\x1a\n"
#define TK_TKB_MAGIC_SIZE 8
#define TK_TKB_VERSION 1
#define TK_TKB_CHUNK_HEADER_SIZE 20
#define TK_TKB_MAX_PAYLOAD (64 * TK_MIB)
#define TK_TKB_LAST_CHUNK 1

/* By the number that a chunk stores. 0 is no compression. */
extern const struct tk_codec *const tk_tkb_codecs[3];

/* How many rows of each table have been encoded, row 0 not counted. Starts zeroed. */
struct tk_tkb_cursor {
	size_t rows[TK_TABLE_COUNT];
};

void tk_tkb_add_file_header(struct tk_buffer *out);

/* Adds rows beyond the cursor to the payload, up to a chunk's worth, and moves the cursor. True if
 * that was all of them. It is quick, and the only step that looks at the profile. */
bool tk_tkb_encode(const struct tk_profile *profile, struct tk_tkb_cursor *cursor,
                   struct tk_buffer *payload);

/* Compresses the payload and adds it to out as a chunk. Any thread. */
void tk_tkb_add_chunk(struct tk_buffer *out, const struct tk_buffer *payload, bool last);

/* Adds a whole recording. */
void tk_tkb_add_profile(struct tk_buffer *out, const struct tk_profile *profile);

/* Skips what Ruby's Marshal puts before a profile of the gem's, if that is there. */
void tk_tkb_skip_wrapper(struct tk_reader *file);

enum tk_read_result tk_tkb_read(struct tk_profile *empty, struct tk_reader bytes,
                                struct tk_error *err);
