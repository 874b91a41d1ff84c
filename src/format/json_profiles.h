/* The readers of the profiles that come as JSON. Each fills an empty profile, and may add lines to
 * the notes. Its caller checks the document's `is_bad` and `failed`. One thread per profile. */
#pragma once

#include "base/buffer.h"
#include "format/given.h"
#include "format/json_document.h"

struct tk_json_reading {
	struct tk_profile *profile;
	struct tk_json_document *document;
	const struct tk_json *root; /* of the profile within the document */
	struct tk_buffer *notes;
};

bool tk_cpuprofile_read(const struct tk_json_reading *in, struct tk_error *err);
bool tk_firefox_read(const struct tk_json_reading *in, struct tk_error *err);
bool tk_speedscope_read(const struct tk_json_reading *in, struct tk_error *err);
bool tk_stackprof_read(const struct tk_json_reading *in, struct tk_error *err);
