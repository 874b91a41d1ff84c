/* Metrics: choosing, merging, comparing, clipping, and those of release 0.1. */
#include "unit.h"

#include <string.h>

#include "profile/diff.h"
#include "profile/filter.h"
#include "profile/merge.h"
#include "profile/migrate.h"
#include "profile/states.h"
#include "profile/trie.h"

#define PROFILE(name) tk_auto(tk_profile_free_local) struct tk_profile *(name) = tk_profile_new()
#define METRIC(profile, event, in, ...) \
	add_metric(profile, event, in, (struct tk_metric){ __VA_ARGS__ })
#define SAMPLE(profile, function, ...) \
	add_sample(profile, function, (struct tk_sample){ __VA_ARGS__ })

static uint32_t add_metric(struct tk_profile *profile, const char *name, const char *unit,
                           struct tk_metric metric)
{
	metric.name = tk_profile_string(profile, name);
	metric.unit = tk_profile_string(profile, unit);
	assert_true(tk_vec_push(&profile->metrics, metric));
	return (uint32_t)profile->metrics.len - 1;
}

static uint32_t add_clock(struct tk_profile *profile, const char *name, uint64_t frequency_hz)
{
	return METRIC(profile, name, TK_UNIT_TIME, .kind = TK_METRIC_CPU_TIME,
	              .frequency_hz = frequency_hz);
}

static void add_sample(struct tk_profile *profile, const char *function, struct tk_sample sample)
{
	uint32_t location = tk_profile_label_location(profile, function, TK_KIND_NATIVE, 0);

	sample.stack = tk_profile_intern(profile, stacks, .location = location);
	assert_true(tk_vec_push(&profile->samples, sample));
}

/* What a view of that metric adds up to. */
static uint64_t whole_of(const struct tk_profile *profile, uint32_t metric)
{
	tk_auto(tk_ranking_clear) struct tk_ranking ranking = { 0 };

	assert_true(tk_ranking_build(&ranking, profile, &(struct tk_view){ .metric = metric }, NULL));
	return ranking.whole;
}

TEST(the_default_is_the_first_listed_that_has_samples)
{
	PROFILE(profile);
	uint32_t cycles = METRIC(profile, "cycles", TK_UNIT_EVENTS, .kind = TK_METRIC_COUNT);
	uint32_t clock = add_clock(profile, "cpu-clock", 100);
	uint32_t faults = METRIC(profile, "page-faults", TK_UNIT_EVENTS, .kind = TK_METRIC_COUNT);
	tk_auto(tk_vec_clear) tk_ids listed = { 0 };

	assert_int_equal(tk_profile_default_metric(profile), cycles);
	SAMPLE(profile, "a", .weight = 70, .ticks = 7, .metric = faults);
	SAMPLE(profile, "a", .weight = 3000, .ticks = 3, .metric = clock);
	assert_int_equal(tk_profile_default_metric(profile), clock);
	assert_int_equal(whole_of(profile, 0), 3);
	assert_int_equal(whole_of(profile, faults), 70);
	assert_true(tk_view_metrics(profile, &(struct tk_view){ .metric = faults }, &listed));
	assert_int_equal(listed.len, 2);
	assert_int_equal(listed.at[0], faults);
	assert_int_equal(listed.at[1], clock);
}

TEST(merging_adds_like_kinds_and_keeps_the_others_apart)
{
	PROFILE(into);
	PROFILE(from);
	uint32_t clock = add_clock(into, "cpu-clock", 100);
	uint32_t delay = METRIC(from, "delay", TK_UNIT_TIME, .kind = TK_METRIC_WAITING);

	SAMPLE(into, "a", .weight = 2000, .ticks = 2, .metric = clock);
	SAMPLE(from, "a", .weight = 9000, .ticks = 9, .metric = delay);
	SAMPLE(from, "a", .weight = 3000, .ticks = 3, .metric = add_clock(from, "cpu", 100));
	assert_true(tk_profile_merge(into, from, NULL));
	assert_int_equal(into->metrics.len, 3);
	assert_int_equal(whole_of(into, clock), 5);
	assert_int_equal(whole_of(into, tk_profile_find_metric(into, "delay")), 9);
}

TEST(two_clocks_are_not_added_to_one)
{
	PROFILE(into);
	PROFILE(from);

	SAMPLE(into, "a", .weight = 1, .ticks = 1, .metric = add_clock(into, "cpu", 100));
	SAMPLE(from, "a", .weight = 2, .ticks = 2, .metric = add_clock(from, "cpu-clock", 100));
	SAMPLE(from, "a", .weight = 4, .ticks = 4, .metric = add_clock(from, "task-clock", 100));
	assert_true(tk_profile_merge(into, from, NULL));
	assert_int_equal(whole_of(into, 0), 3);
	assert_int_equal(whole_of(into, tk_profile_find_metric(into, "task-clock")), 4);
}

TEST(one_name_for_two_kinds_is_refused)
{
	PROFILE(into);
	PROFILE(from);
	struct tk_error err = { 0 };

	add_clock(into, "cpu-clock", 100);
	METRIC(from, "cpu-clock", TK_UNIT_TIME, .kind = TK_METRIC_WALL_TIME);
	assert_false(tk_profile_merge(into, from, &err));
	assert_non_null(strstr(err.message, "measures wall time"));
}

TEST(merged_rates_are_weighed_and_exactness_needs_both)
{
	PROFILE(into);
	PROFILE(from);
	uint32_t clock = add_clock(into, "cpu-clock", 100);
	uint32_t calls = METRIC(into, "calls", "calls", .kind = TK_METRIC_COUNT, .is_exact = 1);

	SAMPLE(into, "a", .weight = 1000, .ticks = 100, .metric = clock);
	SAMPLE(into, "a", .weight = 5, .ticks = 5, .metric = calls);
	SAMPLE(from, "a", .weight = 1000, .ticks = 1000, .metric = add_clock(from, "cpu-clock", 1000));
	SAMPLE(from, "a", .weight = 5, .ticks = 1,
	       .metric = METRIC(from, "calls", "calls", .kind = TK_METRIC_COUNT));
	assert_true(tk_profile_merge(into, from, NULL));
	assert_int_equal(whole_of(into, clock), 2000);
	assert_false(into->metrics.at[calls].is_exact);
	/* 4 / (1/100 + 1/1000), since the slow half has as much say as the fast one. */
	struct tk_lens lens = tk_lens_of(into, &(struct tk_view){ 0 });
	assert_int_equal(tk_lens_independent_samples(&lens), 364);
}

/* Of a function whose weight goes from `before` to `after`, beside one that stays at `other`. */
static struct tk_shift shift_of(struct tk_metric metric, uint64_t before, uint64_t after,
                                uint64_t other)
{
	PROFILE(both);
	uint32_t id = add_metric(both, "event", TK_UNIT_BYTES, metric);
	uint32_t unrelated = add_clock(both, "cpu-clock", 100);
	const uint64_t weights[] = { before, other, after, other };
	tk_auto(tk_diff_clear) struct tk_diff diff = { .run_counts = { 1, 1 } };

	assert_true(tk_vec_push(&diff.runs, (struct tk_run){ 1 }) &&
	            tk_vec_push(&diff.runs, (struct tk_run){ 3 }));
	for (size_t i = 0; i < TK_COUNT(weights); i++)
		SAMPLE(both, i % 2 ? "other" : "changed", .weight = weights[i],
		       .ticks = weights[i] / metric.period, .metric = id);
	SAMPLE(both, "changed", .weight = 1000000, .ticks = 1000000, .metric = unrelated);
	assert_true(tk_diff_build(&diff, both, &(struct tk_view){ 0 }, NULL));
	assert_int_equal(diff.wholes[1], after + other);
	return tk_diff_shift(&diff, before, after);
}

TEST(sampled_amounts_are_tested_by_their_samples)
{
	struct tk_metric often = { .kind = TK_METRIC_BYTES_ALLOCATED, .period = 100 };
	struct tk_metric seldom = { .kind = TK_METRIC_BYTES_ALLOCATED, .period = 10000 };

	assert_false(shift_of(often, 100000, 150000, 100000).is_noise);
	assert_true(shift_of(seldom, 100000, 150000, 100000).is_noise);
}

TEST(exact_counts_have_no_noise)
{
	struct tk_metric sampled = { .kind = TK_METRIC_COUNT, .period = 1 };
	struct tk_metric exact = { .kind = TK_METRIC_COUNT, .period = 1, .is_exact = 1 };

	assert_true(shift_of(sampled, 1, 2, 10).is_noise);
	assert_false(shift_of(exact, 1, 2, 10).is_noise);
	assert_true(shift_of(exact, 2, 2, 10).is_noise);
}

TEST(bytes_held_are_compared_as_amounts)
{
	struct tk_metric held = { .kind = TK_METRIC_BYTES_HELD, .period = 1 };
	struct tk_shift shift = shift_of(held, 99, 900, 1);

	assert_false(shift.is_noise);
	assert_int_equal((uint64_t)(shift.after - shift.before + 0.5), 801);
}

TEST(clipping_scales_the_weight_of_what_lasts)
{
	PROFILE(profile);
	uint32_t bytes = METRIC(profile, "read", TK_UNIT_BYTES, .kind = TK_METRIC_COUNT);

	SAMPLE(profile, "a", .time_ns = 100, .weight = 8000, .ticks = 8, .metric = bytes,
	       .duration_ns = 400);
	SAMPLE(profile, "a", .time_ns = 100, .weight = 8000, .ticks = 8, .metric = bytes,
	       .state = TK_STATE_BLOCKED);
	assert_true(
		tk_profile_filter(profile, &(struct tk_filter){ .from_ns = 200, .to_ns = 300 }, NULL));
	assert_int_equal(profile->samples.len, 2);
	assert_int_equal(profile->samples.at[1].weight, 2000);
	assert_int_equal(profile->samples.at[1].ticks, 2);
	assert_int_equal(profile->samples.at[1].duration_ns, 100);
}

TEST(the_facts_of_release_0_1_move_to_its_first_metric)
{
	PROFILE(profile);
	uint32_t clock = METRIC(profile, "cpu-clock", TK_UNIT_TIME, 0);
	uint32_t faults = METRIC(profile, "page-faults", TK_UNIT_EVENTS, 0);

	tk_profile_set_number(profile, "mode", 1);
	tk_profile_set_number(profile, "frequency_hz", 99);
	SAMPLE(profile, "a", .weight = 10, .ticks = 1);
	SAMPLE(profile, "a", .weight = 30, .ticks = 3, .metric = clock, .state = TK_STATE_BLOCKED);
	tk_profile_migrate(profile);
	assert_int_equal(profile->metrics.at[clock].kind, TK_METRIC_WALL_TIME);
	assert_int_equal(profile->metrics.at[clock].frequency_hz, 99);
	assert_int_equal(profile->metrics.at[faults].kind, TK_METRIC_COUNT);
	assert_int_equal(profile->metrics.at[faults].frequency_hz, 0);
	assert_int_equal(profile->samples.at[1].metric, clock);
	assert_int_equal(profile->samples.at[1].duration_ns, 0);
	assert_int_equal(profile->samples.at[2].duration_ns, 30);
}

TEST(an_exact_count_of_release_0_1_stays_exact)
{
	PROFILE(profile);
	uint32_t calls = METRIC(profile, "calls", "calls", 0);

	tk_profile_set_number(profile, "exact", 1);
	tk_profile_set_number(profile, "period", 1);
	tk_profile_migrate(profile);
	assert_true(profile->metrics.at[calls].is_exact);
	assert_int_equal(profile->metrics.at[calls].period, 1);
}

/* As when one of 0.1 has been converted, and still has its facts. */
TEST(a_metric_with_a_kind_is_not_migrated)
{
	PROFILE(profile);
	uint32_t waits = METRIC(profile, "cpu-clock", TK_UNIT_TIME, .kind = TK_METRIC_WAITING);

	tk_profile_set_number(profile, "mode", 1);
	SAMPLE(profile, "a", .weight = 30, .ticks = 3, .metric = waits, .state = TK_STATE_BLOCKED);
	tk_profile_migrate(profile);
	assert_int_equal(profile->metrics.at[waits].kind, TK_METRIC_WAITING);
	assert_int_equal(profile->samples.at[1].duration_ns, 0);
}

enum {
	PATHS = 300,
	PATH_DEPTH = 100
};

/* 1 or 2, by chance. Paths part within their first few steps, and seldom meet again. */
static uint32_t turn_of(uint64_t path, uint64_t depth)
{
	return 1 + (uint32_t)(tk_random_from(path * PATH_DEPTH + depth) >> 63);
}

TEST(a_trie_finds_each_list_again_and_indexes_only_its_first_new_entry)
{
	tk_auto(tk_trie_clear) struct tk_trie trie = { 0 };
	uint32_t lasts[2][PATHS] = { 0 };

	assert_true(tk_trie_begin(&trie));
	for (size_t i = 0; i < 2 * (size_t)PATHS * PATH_DEPTH; i++) {
		size_t path = i / PATH_DEPTH % PATHS;
		uint32_t *last = &lasts[i / PATH_DEPTH / PATHS][path];

		*last = tk_trie_child(&trie, *last, turn_of(path, i % PATH_DEPTH));
	}
	assert_memory_equal(lasts[0], lasts[1], sizeof(lasts[0]));
	assert_int_equal(trie.index.len, PATHS - 1);
	for (size_t path = 0; path < PATHS; path++) {
		uint32_t entry = lasts[0][path];

		for (size_t depth = PATH_DEPTH; depth--; entry = tk_trie_parent(&trie, entry))
			assert_int_equal(trie.values.at[entry], turn_of(path, depth));
		assert_int_equal(entry, 0);
	}
}

static void add_random_stacks(struct tk_profile *profile)
{
	uint32_t clock = add_clock(profile, "cpu-clock", 100);

	for (size_t path = 0; path < PATHS; path++) {
		uint32_t stack = 0;

		for (size_t depth = 0; depth < PATH_DEPTH; depth++) {
			const char *name = turn_of(path, depth) == 1 ? "heads" : "tails";

			stack = tk_profile_intern(profile, stacks, stack,
			                          tk_profile_label_location(profile, name, TK_KIND_NATIVE, 0));
		}
		tk_profile_append(profile, samples, .weight = 1, .ticks = 1, .stack = stack,
		                  .metric = clock);
	}
}

TEST(deep_stacks_that_differ_take_a_place_each_in_the_index_and_two_in_the_tree)
{
	PROFILE(into);
	PROFILE(from);
	tk_auto(tk_ranking_clear) struct tk_ranking ranking = { 0 };
	uint64_t heads = 0;

	add_random_stacks(into);
	add_random_stacks(from);
	assert_true(tk_profile_merge(into, from, NULL));
	assert_int_equal(into->stacks.len, from->stacks.len);
	assert_int_equal(into->chain_firsts.len, PATHS - 1);
	assert_true(tk_ranking_build(&ranking, into, &(struct tk_view){ 0 }, NULL));
	assert_int_equal(ranking.tree.nodes.len, 2 * PATHS - 1);
	assert_int_equal(ranking.tree.max_depth, PATH_DEPTH);
	for (size_t path = 0; path < PATHS; path++)
		heads += turn_of(path, PATH_DEPTH - 1) == 1;
	assert_int_equal(ranking.functions.len, 2);
	for (const struct tk_ranked *row = ranking.functions.at; row < ranking.functions.at + 2;
	     row++) {
		assert_int_equal(row->total, 2 * PATHS);
		assert_int_equal(row->self, 2 * (strcmp(row->name, "heads") == 0 ? heads : PATHS - heads));
	}
}

RUN(T(the_default_is_the_first_listed_that_has_samples),
    T(merging_adds_like_kinds_and_keeps_the_others_apart), T(two_clocks_are_not_added_to_one),
    T(one_name_for_two_kinds_is_refused), T(merged_rates_are_weighed_and_exactness_needs_both),
    T(sampled_amounts_are_tested_by_their_samples), T(exact_counts_have_no_noise),
    T(bytes_held_are_compared_as_amounts), T(clipping_scales_the_weight_of_what_lasts),
    T(the_facts_of_release_0_1_move_to_its_first_metric),
    T(an_exact_count_of_release_0_1_stays_exact), T(a_metric_with_a_kind_is_not_migrated),
    T(a_trie_finds_each_list_again_and_indexes_only_its_first_new_entry),
    T(deep_stacks_that_differ_take_a_place_each_in_the_index_and_two_in_the_tree))
