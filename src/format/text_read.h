/* The readers of the text formats. Each fills an empty profile from a decoded stream. It stops at a
 * failure of the stream, and leaves that there. One thread per profile. */
#pragma once

#include "format/format.h"
#include "format/given.h"
#include "format/lines.h"

bool tk_folded_read(struct tk_profile *empty, struct tk_stream *text,
                    struct tk_read_options *options, struct tk_error *err);
bool tk_script_read(struct tk_profile *empty, struct tk_stream *text,
                    struct tk_read_options *options, struct tk_error *err);
/* speedscope's, the Firefox Profiler's, V8's or Stackprof's, whichever it is. */
bool tk_json_profile_read(struct tk_profile *empty, struct tk_stream *text,
                          struct tk_read_options *options, struct tk_error *err);

/* The stacks that bpftrace, bcc and DTrace print: a frame on each line, and then a count. */
bool tk_counted_stacks_read(struct tk_profile *empty, struct tk_stream *text,
                            struct tk_read_options *options, struct tk_error *err);
