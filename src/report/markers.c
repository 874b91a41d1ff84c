/* Markers with one name and one text are one row. Where such markers recur within a longer one, as
 * a query does in a request, the row says how often. */
#include <inttypes.h>

#include "profile/labels.h"
#include "report/lists.h"
#include "report/sums.h"

/* From this many within one other marker, they are on the first screen. */
#define TELLING_REPEATS 10

struct group {
	uint64_t count;
	uint64_t longest_ns;
	uint64_t most_repeats;
	uint32_t most_within; /* the marker that had those */
	uint64_t repeats;
	uint32_t within; /* the marker that has these so far */
};

struct groups {
	struct tk_sums sums;       /* of time, by name and text */
	TK_VEC(struct group) list; /* by the id of a sum */
};

static void groups_clear(struct groups *groups)
{
	tk_sums_clear(&groups->sums);
	tk_vec_clear(&groups->list);
}

static int by_thread_and_time(const void *left, const void *right)
{
	const struct tk_marker *a = *(const struct tk_marker *const *)left;
	const struct tk_marker *b = *(const struct tk_marker *const *)right;

	return TK_COMPARE(a->thread, b->thread)
	           ?: TK_COMPARE(a->time_ns, b->time_ns) ?: TK_COMPARE(b->duration_ns, a->duration_ns);
}

static uint32_t text_of(const struct tk_profile *profile, const struct tk_marker *marker)
{
	return tk_profile_find_label(profile, marker->labels, TK_LABEL_DETAIL);
}

static void count_marker(struct group *group, const struct tk_marker *marker, uint32_t within)
{
	group->count++;
	group->longest_ns = TK_MAX(group->longest_ns, marker->duration_ns);
	if (!within)
		return;
	group->repeats = group->within == within ? group->repeats + 1 : 1;
	group->within = within;
	if (group->repeats > group->most_repeats) {
		group->most_repeats = group->repeats;
		group->most_within = within;
	}
}

static bool add_up(struct groups *groups, const struct tk_profile *profile)
{
	tk_auto(tk_vec_clear) TK_VEC(const struct tk_marker *) sorted = { 0 };
	const struct tk_marker *outer = NULL;

	/* NOLINTBEGIN(bugprone-sizeof-expression): they are pointers. */
	if (!tk_vec_reserve(&sorted, profile->markers.len))
		return false;
	for (size_t id = 1; id < profile->markers.len; id++)
		sorted.at[sorted.len++] = &profile->markers.at[id];
	tk_vec_sort(&sorted, by_thread_and_time);
	/* NOLINTEND(bugprone-sizeof-expression) */
	for (size_t i = 0; i < sorted.len; i++) {
		const struct tk_marker *marker = sorted.at[i];
		uint32_t id = tk_sums_add(&groups->sums, marker->name, text_of(profile, marker), 0,
		                          marker->duration_ns);
		bool is_within = outer && outer->thread == marker->thread &&
		                 marker->time_ns - outer->time_ns < outer->duration_ns;

		if (id >= groups->list.len && !tk_vec_resize(&groups->list, id + 1))
			return false;
		count_marker(&groups->list.at[id], marker,
		             is_within ? (uint32_t)(outer - profile->markers.at) : 0);
		outer = is_within ? outer : marker;
	}
	return tk_sums_rank(&groups->sums);
}

static const char *add_title(struct tk_buffer *title, const struct tk_profile *profile,
                             uint32_t name, uint32_t text)
{
	title->len = 0;
	tk_buffer_printf(title, "%s%s%s", tk_profile_text(profile, name), text ? ": " : "",
	                 tk_profile_text(profile, text));
	return tk_buffer_string(title);
}

static void print_row(const struct tk_listing *listing, const struct groups *groups, size_t index,
                      uint32_t id)
{
	const struct tk_profile *profile = listing->profile;
	const struct tk_sum_key *key = &groups->sums.keys.at[id];
	const struct group *group = &groups->list.at[id];
	const struct tk_marker *outer = &profile->markers.at[group->most_within];
	tk_auto(tk_buffer_clear) struct tk_buffer title = { 0 };
	uint64_t time_ns = groups->sums.weights.at[id];
	FILE *out = listing->out;

	if (listing->as_json) {
		struct tk_listing of_time = *listing;

		of_time.whole = of_time.whole_weight = tk_profile_fact_number(profile, TK_FACT_DURATION);
		tk_listing_begin_row(&of_time, index, tk_profile_text(profile, key->a), time_ns);
		tk_listing_add_text(listing, "detail", tk_profile_text(profile, key->b));
		fprintf(out,
		        ", \"count\": %" PRIu64 ", \"longest\": %" PRIu64 ", \"most_repeats\": %" PRIu64,
		        group->count, group->longest_ns, group->most_repeats);
		tk_listing_add_text(listing, "within",
		                    add_title(&title, profile, outer->name, text_of(profile, outer)));
		return;
	}
	int taken = fprintf(out, " %8s %10s %10s  ", tk_grouped(group->count).text,
	                    tk_time_text(time_ns).text, tk_time_text(group->longest_ns).text);
	tk_listing_print_name(listing, taken, add_title(&title, profile, key->a, key->b));
	if (group->most_repeats > 1) {
		taken = fprintf(out, "\n%*s  up to %s times in one ", taken, "",
		                tk_grouped(group->most_repeats).text);
		tk_listing_print_name(listing, taken,
		                      add_title(&title, profile, outer->name, text_of(profile, outer)));
	}
	fputc('\n', out);
}

static bool list(const struct tk_listing *listing, bool only_repeated, struct tk_error *err)
{
	tk_auto(groups_clear) struct groups groups = { 0 };
	size_t count = 0;

	if (!add_up(&groups, listing->profile))
		return tk_fail_memory(err);
	if (listing->as_json)
		tk_listing_begin_list(listing, "markers");
	for (size_t i = 0; i < groups.sums.ranked.len && count < listing->limit; i++) {
		uint32_t id = groups.sums.ranked.at[i];

		if (only_repeated &&
		    (groups.list.at[id].most_repeats < TELLING_REPEATS || !groups.sums.keys.at[id].b))
			continue;
		if (!count && !listing->as_json)
			fprintf(listing->out, "\n    Count       Time    Longest  %s\n",
			        only_repeated ? "Repeated marker" : "Marker");
		print_row(listing, &groups, count++, id);
	}
	if (listing->as_json)
		tk_listing_end_list(listing, count);
	else if (!count && !only_repeated)
		fputs("\nIt has no markers. A program makes them with the gem or the C library.\n",
		      listing->out);
	return true;
}

bool tk_list_markers(const struct tk_listing *listing, struct tk_error *err)
{
	return list(listing, false, err);
}

bool tk_list_repeated_markers(const struct tk_listing *listing, struct tk_error *err)
{
	return list(listing, true, err);
}
