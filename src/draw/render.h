/* A profile as a file, with the summary that the viewer shows. One thread per profile. */
#pragma once

#include "format/format.h"

/* As tk_format_write(). */
bool tk_render(const struct tk_format *format, const char *path, const struct tk_profile *profile,
               const struct tk_write_options *options, FILE *out, struct tk_error *err);
/* The same, into memory. */
bool tk_render_to_buffer(const struct tk_format *format, const char *path,
                         const struct tk_profile *profile, const struct tk_write_options *options,
                         struct tk_buffer *bytes, struct tk_error *err);
