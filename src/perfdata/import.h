/* A perf.data file as a profile. Its samples go through the same stages as those of a recording,
 * with names being found on a second thread. One thread per profile. */
#pragma once

#include "format/format.h"
#include "perfdata/archive.h"

/* Fills an empty profile from a stream that holds a perf.data file, and adds a line to the notes
 * for each thing that the user should know. keeps_arguments is as for tk_describe_command(). */
enum tk_read_result tk_import_perf_data(struct tk_profile *empty, struct tk_stream *stream,
                                        const struct tk_archive_places *places,
                                        bool keeps_arguments, struct tk_buffer *notes,
                                        struct tk_error *err);
