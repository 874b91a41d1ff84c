/* Reading a period of a store as one profile, and the names that stand for a part of an
 * input. Main thread only. */
#pragma once

#include "cli/io/input.h"
#include "profile/filter.h"
#include "store/read.h"

/* What PATH@SINCE..UNTIL@KEY=VALUE says. Any number of those may follow a path, in any order. */
struct tk_selection {
	char *path; /* which the filter's texts follow, in one allocation */
	bool is_store;
	struct tk_period period;
	struct tk_filter filter; /* with only labels */
};

/* Fills a zeroed one. A file that has this very name is meant as it is. */
bool tk_selection_parse(struct tk_selection *selection, const char *name, struct tk_error *err);
void tk_selection_clear(struct tk_selection *selection);

/* The time that two periods share. It may be empty. */
struct tk_period tk_period_within(struct tk_period a, struct tk_period b);

/* Reads one recording, and tells the user if it is damaged. NULL only when memory runs out: what
 * cannot be read is empty. */
struct tk_profile *tk_store_input_one(struct tk_reading *reading, const struct tk_store *store,
                                      const char *path, const char *name);

/* Joins the store's recordings that touch the period. `narrow` first takes from each what is not
 * wanted, the rest of its time included. */
struct tk_profile *tk_store_input_read(
	struct tk_reading *reading, const struct tk_selection *selection,
	bool (*narrow)(const void *context, struct tk_profile *profile, struct tk_error *err),
	const void *context, struct tk_error *err);
