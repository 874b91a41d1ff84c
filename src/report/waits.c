/* Why and where threads wait: what `report` leads with for wall time. */
#include <inttypes.h>

#include "base/clock.h"
#include "profile/labels.h"
#include "profile/waits.h"
#include "report/lists.h"
#include "report/places.h"

/* A thread that stands by for this much of its time is in the background, and that counts as idle.
 */
#define BACKGROUND_PERCENT 90

struct waits {
	const struct tk_listing *listing;
	struct tk_places places;
	struct tk_sums reasons;
	struct tk_sums rows; /* by reason, place, and what was waited on */
	uint64_t whole;
	uint64_t running;
	uint64_t idle;
	size_t idle_threads; /* that were seen to do nothing else */
};

static void waits_clear(struct waits *waits)
{
	tk_places_clear(&waits->places);
	tk_sums_clear(&waits->reasons);
	tk_sums_clear(&waits->rows);
}

static uint32_t waited_on(const struct waits *waits, const struct tk_flat_sample *at)
{
	return tk_profile_find_label(waits->listing->profile, at->sample->labels, TK_LABEL_WAIT_ON);
}

/* Joining another thread, and a library's sleep, are what main threads and timers do all day. */
static bool is_standing_by(struct waits *waits, const struct tk_flat_sample *at)
{
	const struct tk_profile *profile = waits->listing->profile;
	enum tk_reason reason = tk_sample_reason(profile, at->sample);
	uint32_t place = reason == TK_REASON_SLEEP ? tk_place_of(&waits->places, at->step) : 0;

	return reason == TK_REASON_IDLE || waits->places.list.at[place].is_in_library ||
	       (reason == TK_REASON_CHILD &&
	        strcmp(tk_profile_text(profile, waited_on(waits, at)), "thread") == 0);
}

/* Of the thread whose samples start at `first`. Gives the index after them. */
static bool is_background(struct waits *waits, size_t first, size_t *end)
{
	const struct tk_flat *flat = &waits->places.flat;
	uint64_t whole = 0;
	uint64_t standing_by = 0;

	*end = tk_flat_thread_end(flat, first, flat->samples.at[first].sample->thread);
	for (size_t i = first; i < *end; i++) {
		whole += flat->samples.at[i].value;
		standing_by += is_standing_by(waits, &flat->samples.at[i]) ? flat->samples.at[i].value : 0;
	}
	return tk_percent(standing_by, whole) >= BACKGROUND_PERCENT;
}

static void add_thread(struct waits *waits, size_t first, size_t end, bool is_in_background)
{
	bool is_idle = true;

	for (size_t i = first; i < end; i++) {
		const struct tk_flat_sample *at = &waits->places.flat.samples.at[i];
		enum tk_reason reason = is_in_background && is_standing_by(waits, at)
		                            ? TK_REASON_IDLE
		                            : tk_sample_reason(waits->listing->profile, at->sample);

		waits->whole += at->value;
		waits->running += reason ? 0 : at->value;
		waits->idle += reason == TK_REASON_IDLE ? at->value : 0;
		tk_sums_add(&waits->reasons, reason, 0, 0, at->value);
		if (reason)
			tk_sums_add(&waits->rows, reason, tk_place_of(&waits->places, at->step),
			            waited_on(waits, at), at->value);
		is_idle &= reason == TK_REASON_IDLE;
	}
	waits->idle_threads += is_idle;
}

/* Threads are in the background only beside one that is not. */
static bool add_up(struct waits *waits)
{
	size_t count = waits->places.flat.samples.len;
	bool has_foreground = false;

	for (size_t first = 0, end; !has_foreground && first < count; first = end)
		has_foreground = !is_background(waits, first, &end);
	for (size_t first = 0, end; first < count; first = end) {
		bool is_in_background = is_background(waits, first, &end) && has_foreground;

		add_thread(waits, first, end, is_in_background);
	}
	return !waits->places.failed && tk_sums_rank(&waits->reasons) && tk_sums_rank(&waits->rows);
}

static void print_amount(const struct waits *waits, uint64_t weight, enum tk_reason reason)
{
	fprintf(waits->listing->out, " %8.2f s %5.1f%%  %s", tk_seconds(weight),
	        tk_percent(weight, waits->whole - waits->idle), tk_reason_name(reason));
}

static void print_reasons(const struct waits *waits)
{
	FILE *out = waits->listing->out;

	fputs("\n       Time  Share  Reason\n", out);
	for (size_t i = 0; i < waits->reasons.ranked.len; i++) {
		uint32_t id = waits->reasons.ranked.at[i];

		if (waits->reasons.keys.at[id].a == TK_REASON_IDLE)
			continue;
		print_amount(waits, waits->reasons.weights.at[id], waits->reasons.keys.at[id].a);
		fputc('\n', out);
	}
	if (!waits->idle)
		return;
	fprintf(out, " %8.2f s         idle, which the shares leave out", tk_seconds(waits->idle));
	if (waits->idle_threads)
		fprintf(out, "; %s thread%s did nothing else", tk_grouped(waits->idle_threads).text,
		        waits->idle_threads == 1 ? "" : "s");
	fputc('\n', out);
}

/* Idle places come only where nothing else waits. */
static void print_places(const struct waits *waits)
{
	const struct tk_profile *profile = waits->listing->profile;
	bool is_all_idle = waits->whole == waits->idle + waits->running;
	FILE *out = waits->listing->out;
	size_t count = 0;

	for (size_t i = 0; i < waits->rows.ranked.len && count < waits->listing->limit; i++) {
		uint32_t id = waits->rows.ranked.at[i];
		const struct tk_sum_key *key = &waits->rows.keys.at[id];

		if (key->a == TK_REASON_IDLE && !is_all_idle)
			continue;
		fputs(count++ ? "" : "\n       Time  Share  Where it waits\n", out);
		if (key->a == TK_REASON_IDLE)
			fprintf(out, " %8.2f s         idle", tk_seconds(waits->rows.weights.at[id]));
		else
			print_amount(waits, waits->rows.weights.at[id], key->a);
		if (key->c && strcmp(tk_profile_text(profile, key->c), tk_reason_name(key->a)) != 0) {
			fputs(" on ", out);
			tk_text_write(out, tk_profile_text(profile, key->c), TK_ESCAPE_PLAIN);
		}
		fputs(" in ", out);
		tk_place_print(profile, &waits->places.list.at[key->b], out);
		fputc('\n', out);
	}
}

static void print_json_places(const struct waits *waits, enum tk_reason reason)
{
	const struct tk_profile *profile = waits->listing->profile;
	FILE *out = waits->listing->out;
	size_t count = 0;

	for (size_t i = 0; i < waits->rows.ranked.len && count < waits->listing->limit; i++) {
		uint32_t id = waits->rows.ranked.at[i];
		const struct tk_sum_key *key = &waits->rows.keys.at[id];

		if (key->a != reason)
			continue;
		fputs(count++ ? ",\n      {" : "\n      {", out);
		tk_place_print_json(profile, &waits->places.list.at[key->b], out);
		fputs(", \"on\": ", out);
		tk_text_write_json(out, tk_profile_text(profile, key->c));
		fprintf(out, ", \"weight\": %" PRIu64 ", \"percent\": %.2f}", waits->rows.weights.at[id],
		        tk_percent(waits->rows.weights.at[id], waits->whole));
	}
}

static void print_json(const struct waits *waits)
{
	FILE *out = waits->listing->out;
	size_t count = 0;

	fputs("  \"waits\": [", out);
	for (size_t i = 0; i < waits->reasons.ranked.len; i++) {
		uint32_t id = waits->reasons.ranked.at[i];
		enum tk_reason reason = waits->reasons.keys.at[id].a;
		uint64_t weight = waits->reasons.weights.at[id];

		if (!reason)
			continue;
		fprintf(out,
		        "%s\n    {\"name\": \"%s\", \"weight\": %" PRIu64
		        ", \"percent\": %.2f, \"percent_of_waiting\": %.2f, \"places\": [",
		        count++ ? "," : "", tk_reason_name(reason), weight,
		        tk_percent(weight, waits->whole),
		        tk_percent(weight, waits->whole - waits->running));
		print_json_places(waits, reason);
		fputs("]}", out);
	}
	fputs("\n  ],\n", out);
}

bool tk_list_waits(const struct tk_listing *listing, struct tk_error *err)
{
	bool as_json = listing->as_json;
	tk_auto(waits_clear) struct waits waits = { listing };

	if (!tk_places_build(&waits.places, listing->profile, listing->lens.view.metric, err))
		return false;
	if (!add_up(&waits))
		return tk_fail_memory(err);
	if (as_json) {
		print_json(&waits);
	} else {
		print_reasons(&waits);
		print_places(&waits);
	}
	return true;
}
