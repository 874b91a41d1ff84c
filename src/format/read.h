/* Reading a profile in whichever format it comes. One thread per profile. */
#pragma once

#include "format/format.h"
#include "format/sniff.h"

/* Fills an empty profile from bytes in any format of the table, gzipped or not. */
enum tk_read_result tk_format_read(struct tk_profile *empty, struct tk_reader bytes,
                                   struct tk_error *err);
/* The same, from a stream that tk_sniff() has looked at. */
enum tk_read_result tk_format_read_stream(struct tk_profile *empty, struct tk_stream *stream,
                                          enum tk_content content, struct tk_read_options *options,
                                          struct tk_error *err);
