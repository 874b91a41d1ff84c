/* What a profile says in a few lines, and how far to trust it. One thread at a time. */
#pragma once

#include "base/buffer.h"
#include "profile/quality.h"
#include "profile/states.h"
#include "report/lists.h"

/* Zeroed, it is empty. */
struct tk_summary {
	/* For the caller to set: the listing that follows the facts, and what that is asked for. With
	 * none, the profile's first answers follow, and then its functions. */
	tk_lister *list;
	struct tk_listing listing;

	const struct tk_profile *profile;
	const struct tk_metric *metric; /* the one that it is about */
	tk_ids metrics;                 /* that one, and the others that have samples */
	uint64_t independent_samples;   /* which margins of error go by; 0 where all was counted */
	bool is_of_heap;
	bool has_chosen_event;
	bool has_memory; /* to tell of: the profile has blocks, and no other event was asked for */
	struct tk_quality quality;
	uint64_t duration_ns;
	struct tk_strings warnings; /* what is poor, each with what to do about it */
};

bool tk_summary_build(struct tk_summary *summary, const struct tk_profile *profile,
                      const struct tk_view *view, struct tk_error *err);
void tk_summary_clear(struct tk_summary *summary);

/* Fills `warnings`, once the rest is there. */
void tk_summary_advise(struct tk_summary *summary);

/* `limit` is the most rows of a table. */
bool tk_summary_print(const struct tk_summary *summary, size_t limit, FILE *out,
                      struct tk_error *err);
bool tk_summary_print_json(const struct tk_summary *summary, size_t limit, FILE *out,
                           struct tk_error *err);
/* The part of the first that is not a table. */
void tk_summary_print_facts(const struct tk_summary *summary, FILE *out);
/* The JSON without any function, for the caller to free. */
char *tk_summary_brief_json(const struct tk_profile *profile, const struct tk_view *view,
                            struct tk_error *err);

static inline uint64_t tk_summary_fact(const struct tk_summary *summary, const char *key)
{
	return tk_profile_fact_number(summary->profile, key);
}
