/* The rows of a profile for a JFR chunk's threads, classes and stack traces. Each is made once. A
 * failure latches in the chunk or in the profile. One thread per profile. */
#pragma once

#include "format/jfr_chunk.h"
#include "profile/profile.h"

/* Zeroed but for the first three, it is ready. It lasts for one chunk. */
struct tk_jfr_constants {
	struct tk_profile *profile;
	struct tk_jfr_chunk *chunk;
	uint32_t pid;

	bool has_cut_stacks;
	struct tk_map rows; /* by where a constant lies and what it was taken for; plus 1 */
	struct tk_buffer text, name, path, parameters;
	TK_VEC(struct tk_frame) methods;
	TK_VEC(struct tk_frame) frames;
};

void tk_jfr_constants_clear(struct tk_jfr_constants *constants);

uint32_t tk_jfr_thread(struct tk_jfr_constants *constants, struct tk_jfr_value value);
uint32_t tk_jfr_stack(struct tk_jfr_constants *constants, struct tk_jfr_value value);

/* These two give a string of the profile's. A class is named as in source: "java.lang.String[]". */
uint32_t tk_jfr_string(struct tk_jfr_constants *constants, struct tk_jfr_value value);
uint32_t tk_jfr_class(struct tk_jfr_constants *constants, struct tk_jfr_value value);

/* The name of the primitive type that a descriptor has this letter for, or NULL. */
const char *tk_jfr_primitive(char letter);
