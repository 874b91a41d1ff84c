/* The things that the kernel can count, under perf's names for them. Any thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct tk_counter {
	const char *name;
	uint32_t type; /* as in struct perf_event_attr */
	uint64_t config;
};

/* A name from the list, rHEX for a raw hardware event, or SYSTEM:EVENT for a tracepoint.
 * counter->name may point into `name`. */
bool tk_counter_find(struct tk_counter *counter, const char *name, struct tk_error *err);

/* Goes through the list, up to a NULL. *alias becomes the event's other name, or NULL. */
const struct tk_counter *tk_counter_at(size_t index, const char **alias);

/* Which part of an event perf's modifiers leave out. */
struct tk_modifiers {
	size_t name_len; /* of what comes before them */
	bool skips_kernel;
	bool skips_user;
};

struct tk_modifiers tk_counter_modifiers(const char *name);

/* The name for its type and config, or NULL. */
const char *tk_counter_name(const struct tk_counter *counter);

/* The kernel does not count this one: see source/alloc. */
#define TK_COUNTER_ALLOC ((struct tk_counter){ "alloc", UINT32_MAX })

static inline bool tk_counter_is_alloc(const struct tk_counter *counter)
{
	return counter->type == UINT32_MAX;
}

bool tk_counter_is_tracepoint(const struct tk_counter *counter);
bool tk_counter_is_time(const struct tk_counter *counter);
/* Whether it never counts for those who may not look into the kernel. */
bool tk_counter_is_in_kernel(const struct tk_counter *counter);
