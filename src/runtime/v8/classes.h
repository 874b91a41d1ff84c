/* Which class a function is a member of. V8 does not keep that, so it comes from the source: a
 * member begins where the innermost open bracket is the body of a class. Any thread. */
#pragma once

#include "runtime/v8/objects.h"

struct tk_v8_class_run {
	uint64_t position; /* from which on this holds */
	size_t name;       /* in the names; 0 outside a class, or in one that has none */
};

/* Zeroed, it is empty. */
struct tk_v8_classes {
	TK_VEC(struct tk_v8_class_run) runs;
	struct tk_buffer names;
};

void tk_v8_classes_clear(struct tk_v8_classes *classes);

/* It finds none if the brackets do not match, since it has then misread something. */
void tk_v8_find_classes(struct tk_v8_classes *classes, const uint16_t *source, size_t len);

/* NULL if there is none. */
const char *tk_v8_class_at(const struct tk_v8_classes *classes, uint64_t position);
