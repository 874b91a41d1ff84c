/* The records of a perf.data file, in the order that they were written: of the file form or the
 * pipe form, compressed or not, in bounded memory. One thread at a time. */
#pragma once

#include "base/stream.h"
#include "perfdata/header.h"
#include "source/kernel/perf_event.h"

/* No record after the next of these is older than those before this one. */
#define TK_PERF_RECORD_ROUND 68

/* Zeroed, it can be cleared. */
struct tk_perf_file {
	struct tk_perf_header header;
	uint64_t written_unix_ns; /* 0 if unknown */
	bool is_unfinished;       /* perf was killed, or is still at work */
	bool is_refused;          /* it passed a limit */
	struct tk_error damage;   /* what ended the records early, if it has a message */

	struct tk_stream *records;
	struct tk_stream section; /* of the file form's records */
	bool has_spool;
	uint64_t bytes_left; /* UINT64_MAX if only the stream's end can tell */
	uint64_t file_off;
	uint64_t unconsumed; /* of the last record */

	void *decompressor;
	struct tk_flow flow;
	struct tk_buffer unpacked;
	size_t unpacked_pos;
	uint64_t packed_bytes;
	uint64_t unpacked_bytes;
};

/* The stream must outlive it. The file form has its header at its end, so unless the stream is a
 * plain file it is first copied to a nameless one in $TMPDIR. */
bool tk_perf_file_open(struct tk_perf_file *file, struct tk_stream *stream, struct tk_error *err);
void tk_perf_file_clear(struct tk_perf_file *file);

/* The next of the kernel's records, or the end of a round. Its body is valid until the next call.
 * False at the end, or at damage. */
bool tk_perf_file_next(struct tk_perf_file *file, struct tk_perf_record *record);

/* Ends the records, because the last makes no sense. Yields false. */
bool tk_perf_file_spoil(struct tk_perf_file *file, const char *why);
