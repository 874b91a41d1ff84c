/* One of the tables that `report` prints: what it is asked for, and the parts that all of them
 * share. As JSON a listing is members of an object, each with a comma after it. One thread at a
 * time. */
#pragma once

#include "base/pattern.h"
#include "base/text.h"
#include "format/sources.h"
#include "profile/tree.h"

#define TK_USUAL_LEAST_PERCENT 0.5

struct tk_listing {
	/* What the user has asked for. Zeroed, it is the default. */
	bool by_total;
	bool is_inverted;                   /* a tree starts from the running functions */
	double least_percent;               /* of a branch that is shown */
	size_t depth;                       /* of a tree; 0 for what suits */
	const struct tk_pattern *functions; /* for a listing that is about some */
	struct tk_source_finder sources;

	size_t limit; /* of rows */
	bool as_json;
	FILE *out;
	size_t width; /* of the terminal, or 0 so that no name is cut */

	/* From tk_listing_begin(). */
	const struct tk_profile *profile;
	struct tk_lens lens;
	uint64_t whole;        /* in the lens's values */
	uint64_t whole_weight; /* in its metric's unit */
};

void tk_listing_begin(struct tk_listing *listing, const struct tk_profile *profile,
                      const struct tk_view *view);

/* 0 unless it is a terminal. */
size_t tk_terminal_width(FILE *out);

/* The listing's view as people read it: namesakes apart, and threads merged unless it has groups.
 */
struct tk_view tk_listing_view(const struct tk_listing *listing);

/* In percent. It never rounds up to the whole. */
double tk_share(uint64_t part, uint64_t whole);
/* A value in the metric's unit. */
uint64_t tk_listing_weight(const struct tk_listing *listing, uint64_t value);
/* "1.20 s", "14.0 MiB" or "1,234". */
struct tk_short_text tk_weight_text(const struct tk_lens *lens, uint64_t weight);

/* The headings of tk_listing_print_amount()'s columns, which return the width that they take. */
#define TK_AMOUNT_HEADINGS "  Share      Amount  "
int tk_listing_print_amount(const struct tk_listing *listing, uint64_t value);

/* Prints a name, cut in its middle if it would not fit beside `taken` other characters. */
void tk_print_name(FILE *out, size_t width, size_t taken, const char *name);

static inline void tk_listing_print_name(const struct tk_listing *listing, int taken,
                                         const char *name)
{
	tk_print_name(listing->out, listing->width, (size_t)taken, name);
}

/* These print JSON. A row begins with its name, weight and percent, and goes on with ", KEY: VALUE"
 * up to the next row or the list's end. */
void tk_listing_begin_list(const struct tk_listing *listing, const char *key);
void tk_listing_begin_row(const struct tk_listing *listing, size_t index, const char *name,
                          uint64_t value);
void tk_listing_add_text(const struct tk_listing *listing, const char *key, const char *text);
/* KEY_weight and KEY_percent. */
void tk_listing_add_amount(const struct tk_listing *listing, const char *key, uint64_t value);
void tk_listing_end_list(const struct tk_listing *listing, size_t count);
