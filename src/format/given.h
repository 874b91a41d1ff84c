/* What the readers of other tools' profiles share. Those give names and paths, and these functions
 * make the rows that a recording would have of them. A failed allocation yields 0 and latches the
 * profile's `failed`. One thread per profile. */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "profile/waits.h"

#define TK_MOST_GIVEN_EVENTS 4096
/* Many rows can share one text in a file, so each may cost only so much. */
#define TK_LONGEST_GIVEN_NAME (16 * TK_KIB)

/* In place of a path, for a managed function that its runtime implements itself. */
#define TK_BUILT_IN "[built-in]"

static inline uint32_t tk_profile_slice(struct tk_profile *profile, struct tk_slice text)
{
	return text.len && *text.at ? tk_profile_checked(profile, tk_strings_intern(&profile->strings,
	                                                                            text.at, text.len))
	                            : 0;
}

/* The kind of one of takibi's own labels, such as "[no user stack]"; or else the usual one. */
enum tk_kind tk_kind_of_label(struct tk_slice name, enum tk_kind usual);

/* The kind of the code in a file, by the file's name. Native unless that tells. */
enum tk_kind tk_kind_of_file(struct tk_slice path);

/* A frame as a profile describes it. What that does not say is empty, or 0. */
struct tk_given_frame {
	struct tk_slice name;
	struct tk_slice binary; /* a managed function needs none */
	struct tk_slice file;   /* of its source */
	uint32_t line;
	enum tk_kind kind;
	struct tk_slice parameters; /* "(int, String)" */
};

/* A managed function gets its origin from its file. A name that is only an address is no name. */
struct tk_frame tk_given_frame(struct tk_profile *profile, struct tk_given_frame given);
uint32_t tk_given_location(struct tk_profile *profile, struct tk_frame frame);

/* The stack with one more frame. An inlined one joins the location that the stack ends in. */
uint32_t tk_stack_with(struct tk_profile *profile, uint32_t stack, struct tk_frame frame,
                       bool is_inlined);

/* For formats that spell each stack out. It remembers the last, most of which the next one shares.
 * Zeroed, it is empty; tk_vec_clear() frees it. */
typedef TK_VEC(uint32_t) tk_last_stack;

/* The stack that has this location after the `depth` that were given just before. */
uint32_t tk_last_stack_step(struct tk_profile *profile, tk_last_stack *last, size_t depth,
                            uint32_t location);

uint32_t tk_given_thread(struct tk_profile *profile, struct tk_slice name, uint32_t tid,
                         struct tk_slice program, uint32_t pid);

/* The metric with this name and unit, and the other members of `rest`. */
uint32_t tk_given_metric(struct tk_profile *profile, struct tk_slice name, const char *unit,
                         struct tk_metric rest);

/* The same for a format that tells only the unit. The name may be empty. */
uint32_t tk_given_metric_in(struct tk_profile *profile, struct tk_slice name, const char *unit);

/* Drops the metrics that have no samples, which changes the ids of the rest. */
void tk_given_drop_unused_metrics(struct tk_profile *profile);

/* Gives a reason to the metric's samples whose innermost function does nothing but wait. Unless the
 * profile has told their states, it also makes them blocked. */
void tk_given_find_waits(struct tk_profile *profile, uint32_t metric, bool has_states);

/* The nearest whole number from 0 to 2^63. NaN is 0. */
uint64_t tk_given_amount(double number);
/* The same, up to 2^62, so that two times can be added. */
uint64_t tk_given_time(double time_ns);
/* A line's or a thread's number, or 0 for what cannot be one. */
uint32_t tk_given_id(double number);

/* When a profile began and ended by the clock of its samples, or 0; and the time at which that
 * clock was 0, if it has times of day. */
struct tk_given_period {
	uint64_t start_ns;
	uint64_t end_ns;
	bool is_dated;
	uint64_t zero_unix_ns;
};

/* Makes times count from the start, and sets the facts. It fails if there is no sample, too many
 * events, or too little memory. */
bool tk_given_finish(struct tk_profile *profile, struct tk_given_period period,
                     struct tk_error *err);
