/* The listing of locks. Those of one kind that are mostly waited for at one place share a row: a
 * program can have a lock for each of its objects, and a collector moves Java's. */
#include <inttypes.h>

#include "base/clock.h"
#include "profile/describe.h"
#include "profile/labels.h"
#include "profile/waits.h"
#include "report/lists.h"
#include "report/places.h"

#define MOST_PLACES_IN_TEXT 5

enum role {
	WAITER,
	HOLDER,
	WAKER,
	SUSPECT,
	ROLE_COUNT
};

static const struct {
	const char *key;
	const char *heading;
} roles[ROLE_COUNT] = {
	[WAITER] = { "waiters", "waited for in" },
	[HOLDER] = { "holders", "meanwhile held in" },
	[WAKER] = { "wakers", "waker (the last to release it)" },
	[SUSPECT] = { "suspects", "guess (it names no holder, and these were past the same call)" },
};

/* Of a row. */
struct details {
	uint32_t first_parts[ROLE_COUNT]; /* the largest */
	uint64_t sums[ROLE_COUNT];
	uint32_t address; /* of one of its locks */
	size_t address_count;
};

struct locks {
	const struct tk_listing *listing;
	struct tk_places waits;
	struct tk_places holds;
	struct tk_sums each;     /* by kind, address and program; or by kind and place */
	struct tk_sums waited;   /* by one of those, and place */
	tk_ids row_of;           /* by one of those */
	struct tk_sums rows;     /* by kind, and the name and line of the main place */
	struct tk_sums parts;    /* by row, role and place */
	tk_ids next_parts;       /* by part: the next smaller of its row and role */
	struct details *details; /* by row */
	uint64_t whole;
};

static void locks_clear(struct locks *locks)
{
	tk_places_clear(&locks->waits);
	tk_places_clear(&locks->holds);
	tk_sums_clear(&locks->each);
	tk_sums_clear(&locks->waited);
	tk_vec_clear(&locks->row_of);
	tk_sums_clear(&locks->rows);
	tk_sums_clear(&locks->parts);
	tk_vec_clear(&locks->next_parts);
	free(locks->details);
}

static bool waits_for_lock(const struct locks *locks, const struct tk_flat_sample *at)
{
	return tk_reason_is_lock(tk_sample_reason(locks->listing->profile, at->sample));
}

static uint32_t lock_of(struct locks *locks, const struct tk_flat_sample *at, uint32_t place,
                        uint64_t weight)
{
	const struct tk_profile *profile = locks->listing->profile;
	uint32_t address = tk_profile_find_label(profile, at->sample->labels, TK_LABEL_LOCK);

	return tk_sums_add(
		&locks->each, tk_profile_find_label(profile, at->sample->labels, TK_LABEL_WAIT_ON), address,
		address ? profile->threads.at[at->sample->thread].program : place, weight);
}

static bool make_rows(struct locks *locks)
{
	const struct tk_flat *flat = &locks->waits.flat;

	for (size_t i = 0; i < flat->samples.len; i++) {
		const struct tk_flat_sample *at = &flat->samples.at[i];

		locks->whole += at->value;
		if (!waits_for_lock(locks, at))
			continue;
		uint32_t place = tk_place_of(&locks->waits, at->step);
		tk_sums_add(&locks->waited, lock_of(locks, at, place, at->value), place, 0, at->value);
	}
	if (locks->each.failed || !tk_sums_rank(&locks->waited) ||
	    !tk_vec_resize(&locks->row_of, locks->each.weights.len + 1))
		return false;
	for (size_t i = 0; i < locks->waited.ranked.len; i++) {
		uint32_t id = locks->waited.ranked.at[i];
		struct tk_sum_key key = locks->waited.keys.at[id];
		const struct tk_place *place = &locks->waits.list.at[key.b];
		uint32_t *row = &locks->row_of.at[key.a];

		*row = *row
		           ?: tk_sums_add(&locks->rows, locks->each.keys.at[key.a].a, place->functions[0],
		                          place->line, locks->each.weights.at[key.a]);
		tk_sums_add(&locks->parts, *row, WAITER, key.b, locks->waited.weights.at[id]);
	}
	return tk_sums_rank(&locks->rows);
}

/* 0 for a lock whose waiters have been filtered out. */
static uint32_t row_of(struct locks *locks, const struct tk_flat_sample *at, uint32_t place)
{
	uint32_t lock = lock_of(locks, at, place, 0);

	return lock < locks->row_of.len ? locks->row_of.at[lock] : 0;
}

static void add_holders_and_wakers(struct locks *locks)
{
	for (size_t i = 0; i < locks->holds.flat.samples.len; i++) {
		const struct tk_flat_sample *at = &locks->holds.flat.samples.at[i];

		tk_sums_add(&locks->parts, row_of(locks, at, 0), HOLDER,
		            tk_place_of(&locks->holds, at->step), at->value);
	}
	for (size_t i = 0; i < locks->waits.flat.samples.len; i++) {
		const struct tk_flat_sample *at = &locks->waits.flat.samples.at[i];

		if (at->waker_step && waits_for_lock(locks, at))
			tk_sums_add(&locks->parts, row_of(locks, at, tk_place_of(&locks->waits, at->step)),
			            WAKER, tk_place_of(&locks->waits, at->waker_step), at->value);
	}
}

/* Go's locks name no owner and wake no thread. But every goroutine is sampled, so the holder is
 * among those that are further on in the function that takes the lock. */
static bool add_suspects(struct locks *locks)
{
	const struct tk_flat *flat = &locks->waits.flat;
	tk_auto(tk_map_clear) struct tk_map by_function = { 0 };
	tk_auto_free bool *is_known = calloc(locks->rows.weights.len + 1, sizeof(*is_known));
	bool ok = is_known;

	for (size_t id = 1; ok && id < locks->parts.weights.len; id++)
		is_known[locks->parts.keys.at[id].a] |= locks->parts.keys.at[id].b != WAITER;
	for (size_t i = locks->rows.ranked.len; ok && i--;) {
		uint32_t row = locks->rows.ranked.at[i];
		const struct tk_sum_key *key = &locks->rows.keys.at[row];

		if (!is_known[row] && key->c &&
		    tk_starts_with(tk_profile_text(locks->listing->profile, key->a), "sync."))
			ok = tk_map_put(&by_function, locks->rows.keys.at[row].b, row);
	}
	for (size_t i = 0; ok && by_function.len && i < flat->samples.len; i++) {
		const struct tk_flat_sample *at = &flat->samples.at[i];

		for (uint32_t step = waits_for_lock(locks, at) ? 0 : at->step; step;
		     step = tk_flat_caller(flat, step)) {
			const struct tk_frame *frame = tk_flat_frame(flat, step);
			uint32_t row = (uint32_t)tk_map_get(
				&by_function, tk_same_function(flat->lens.profile, frame->function));

			if (row && frame->line >= locks->rows.keys.at[row].c) {
				tk_sums_add(&locks->parts, row, SUSPECT, tk_place_of(&locks->waits, at->step),
				            at->value);
				break;
			}
		}
	}
	return ok;
}

/* Gives each row its parts and its addresses, in one pass over each. */
static bool fill_rows(struct locks *locks)
{
	locks->details = calloc(locks->rows.weights.len + 1, sizeof(*locks->details));
	if (!locks->details || !tk_sums_rank(&locks->parts) ||
	    !tk_vec_resize(&locks->next_parts, locks->parts.weights.len))
		return false;
	for (size_t i = locks->parts.ranked.len; i--;) {
		uint32_t id = locks->parts.ranked.at[i];
		const struct tk_sum_key *key = &locks->parts.keys.at[id];
		struct details *details = &locks->details[key->a];

		locks->next_parts.at[id] = details->first_parts[key->b];
		details->first_parts[key->b] = id;
		details->sums[key->b] += locks->parts.weights.at[id];
	}
	for (size_t id = 1; id < TK_MIN(locks->row_of.len, locks->each.weights.len); id++) {
		struct details *details = &locks->details[locks->row_of.at[id]];

		details->address = locks->each.keys.at[id].b ?: details->address;
		details->address_count += locks->each.keys.at[id].b != 0;
	}
	return true;
}

static void print_role(const struct locks *locks, uint32_t row, enum role role, bool as_json)
{
	const struct tk_places *places = role == HOLDER ? &locks->holds : &locks->waits;
	FILE *out = locks->listing->out;
	uint64_t sum = locks->details[row].sums[role];
	/* A suspect's share is of all the suspects' time, and the others' of the time waited. */
	uint64_t whole = role == SUSPECT ? sum : TK_MAX(sum, locks->rows.weights.at[row]);
	size_t count = 0;

	if (as_json)
		fprintf(out, ",\n     \"%s\": [", roles[role].key);
	else if (sum)
		fprintf(out, "  %s\n", roles[role].heading);
	for (uint32_t id = locks->details[row].first_parts[role]; id; id = locks->next_parts.at[id]) {
		const struct tk_sum_key *key = &locks->parts.keys.at[id];
		uint64_t weight = locks->parts.weights.at[id];

		if (!as_json && count && (count == MOST_PLACES_IN_TEXT || tk_percent(weight, whole) < 0.5))
			break;
		if (as_json)
			fprintf(out, "%s\n      {\"weight\": %" PRIu64 ", \"percent\": %.2f, ",
			        count ? "," : "", weight, tk_percent(weight, whole));
		else
			fprintf(out, "   %5.1f%%  ", tk_percent(weight, whole));
		(as_json ? tk_place_print_json : tk_place_print)(locks->listing->profile,
		                                                 &places->list.at[key->c], out);
		fputc(as_json ? '}' : '\n', out);
		count++;
	}
	if (as_json)
		fputc(']', out);
	else if (sum && tk_percent(whole - sum, whole) >= 1)
		fprintf(out, "   %5.1f%%  %s\n", tk_percent(whole - sum, whole),
		        role == HOLDER ? "(changing hands, or not known)" : "(not known)");
}

static void print_row(const struct locks *locks, uint32_t row, bool as_json)
{
	const struct tk_profile *profile = locks->listing->profile;
	const char *kind =
		locks->rows.keys.at[row].a ? tk_profile_text(profile, locks->rows.keys.at[row].a) : "lock";
	uint64_t weight = locks->rows.weights.at[row];
	FILE *out = locks->listing->out;
	uint32_t address = locks->details[row].address;
	size_t count = locks->details[row].address_count;

	if (as_json) {
		fputs("\n    {\"name\": ", out);
		tk_text_write_json(out, kind);
		fputs(", \"address\": ", out);
		tk_text_write_json(out, count == 1 ? tk_profile_text(profile, address) : "");
		fprintf(out, ", \"addresses\": %zu, \"weight\": %" PRIu64 ", \"percent\": %.2f", count,
		        weight, tk_percent(weight, locks->whole));
	} else {
		fprintf(out, "\n%.2f s  ", tk_seconds(weight));
		tk_text_write(out, kind, TK_ESCAPE_PLAIN);
		fputs(count ? " at " : "", out);
		if (count > 1)
			fprintf(out, "%s addresses", tk_grouped(count).text);
		else
			tk_text_write(out, tk_profile_text(profile, address), TK_ESCAPE_PLAIN);
		fputc('\n', out);
	}
	for (enum role role = 0; role < ROLE_COUNT; role++)
		print_role(locks, row, role, as_json);
	fputs(as_json ? "}" : "", out);
}

bool tk_list_locks(const struct tk_listing *listing, struct tk_error *err)
{
	bool as_json = listing->as_json;
	tk_auto(locks_clear) struct locks locks = { listing };
	uint32_t holders = tk_profile_find_metric(listing->profile, TK_METRIC_HOLDERS);

	if (!tk_places_build(&locks.waits, listing->profile, listing->lens.view.metric, err) ||
	    (holders && !tk_places_build(&locks.holds, listing->profile, holders, err)))
		return false;
	if (!make_rows(&locks))
		return tk_fail_memory(err);
	add_holders_and_wakers(&locks);
	if (!add_suspects(&locks) || !fill_rows(&locks) || locks.each.failed || locks.waits.failed ||
	    locks.holds.failed)
		return tk_fail_memory(err);
	fputs(as_json                 ? "  \"locks\": ["
	      : locks.rows.ranked.len ? ""
	                              : "\nNo thread was seen to wait for a lock.\n",
	      listing->out);
	for (size_t i = 0; i < TK_MIN(locks.rows.ranked.len, listing->limit); i++) {
		fputs(i && as_json ? "," : "", listing->out);
		print_row(&locks, locks.rows.ranked.at[i], as_json);
	}
	fputs(as_json ? "\n  ],\n" : "", listing->out);
	return true;
}
