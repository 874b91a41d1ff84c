#include "profile/diff.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "profile/heap.h"
#include "profile/merge.h"
#include "profile/runs.h"
#include "profile/verdict.h"

#define FALSE_ALARMS 0.01
/* One run of each cannot show how far runs differ. A shared machine's often do by this much. */
#define ALLOWANCE_PERCENT 10
#define ERRORS_FOR_WHOLE 3

bool tk_diff_add_run(struct tk_diff *diff, struct tk_profile *both, const struct tk_profile *run,
                     bool is_after, struct tk_error *err)
{
	diff->run_counts[is_after]++;
	if (!tk_vec_push(&diff->runs, (struct tk_run){ both->samples.len,
	                                               tk_profile_fact_number(run, TK_FACT_DURATION) }))
		return tk_fail_memory(err);
	return tk_profile_merge(both, run, err);
}

static double threshold_for(size_t tests)
{
	double low = 0;
	double high = 40;

	for (int i = 0; i < 50; i++) {
		double middle = (low + high) / 2;

		*(erfc(middle / M_SQRT2) * (double)tests > FALSE_ALARMS ? &low : &high) = middle;
	}
	return high;
}

static double real_size(const struct tk_shift *shift)
{
	return shift->is_noise ? -1 : fabs(shift->after - shift->before);
}

static int by_size(const struct tk_shift *a, const struct tk_shift *b)
{
	return TK_COMPARE(fabs(b->after - b->before), fabs(a->after - a->before));
}

static int by_self(const void *left, const void *right)
{
	const struct tk_change *a = left;
	const struct tk_change *b = right;
	const double keys[][2] = {
		{ fmax(a->blame, 0), fmax(b->blame, 0) },
		{ -a->blame, -b->blame },
		{ real_size(&a->self), real_size(&b->self) },
		{ real_size(&a->total), real_size(&b->total) },
	};

	for (size_t i = 0; i < TK_COUNT(keys); i++) {
		if (keys[i][0] != keys[i][1])
			return TK_COMPARE(keys[i][1], keys[i][0]);
	}
	return by_size(&a->self, &b->self) ?: by_size(&a->total, &b->total) ?: TK_COMPARE(a->function, b->function);
}

static int by_total(const void *left, const void *right)
{
	const struct tk_shift *a = &((const struct tk_change *)left)->total;
	const struct tk_shift *b = &((const struct tk_change *)right)->total;

	return TK_COMPARE(a->is_noise, b->is_noise) ?: by_size(a, b) ?: by_self(left, right);
}

static bool list_changes(struct tk_diff *diff)
{
	const struct tk_ranking *ranking = &diff->ranking;
	size_t tests = 1;

	for (size_t i = 0; i < ranking->functions.len; i++) {
		const struct tk_ranked *function = &ranking->functions.at[i];
		uint64_t self = function->self + function->self_before;
		uint64_t total = function->total + function->total_before;

		tests += (double)self * diff->ticks_per_value >= TK_FEWEST_TESTED;
		tests += total != self && (double)total * diff->ticks_per_value >= TK_FEWEST_TESTED;
	}
	diff->threshold = threshold_for(tests);
	for (size_t i = 0; i < ranking->functions.len; i++) {
		const struct tk_ranked *function = &ranking->functions.at[i];
		struct tk_change change = { function,
			                        tk_diff_shift(diff, function->self_before, function->self),
			                        tk_diff_shift(diff, function->total_before, function->total) };

		if (!tk_vec_push(&diff->changes, change))
			return false;
	}
	return true;
}

/* For one run of each side. */
static void test_whole(struct tk_diff *diff)
{
	const struct tk_metric *metric = tk_lens_metric(&diff->lens);
	struct tk_whole_change *whole = &diff->whole;
	double before = (double)diff->wholes[0];
	double after = (double)diff->wholes[1];
	bool is_time = tk_metric_is_time(diff->lens.profile, metric) ||
	               strcmp(diff->ranking.tree.unit, "samples") == 0;
	double scale = diff->extents[0] / diff->extents[1];
	double percent = 100 / fmax(before ?: after, 1);

	whole->spread = (struct tk_spread){ { before, after } };
	whole->percent = (after * scale - before) * percent;
	if (diff->ticks_per_value > 0)
		whole->error_percent =
			sqrt((before + after * scale * scale) / diff->ticks_per_value) * percent;
	whole->smallest_percent =
		fmax(ERRORS_FOR_WHOLE * whole->error_percent, is_time ? ALLOWANCE_PERCENT : 0);
	whole->is_real = !diff->wants_shares && fabs(whole->percent) > whole->smallest_percent;
}

bool tk_diff_build(struct tk_diff *diff, const struct tk_profile *both, struct tk_view *view,
                   struct tk_error *err)
{
	view->compares = true;
	view->first_after_sample = diff->runs.at[diff->run_counts[0]].first_sample;
	if (tk_diff_has_runs(diff))
		view->measure = view->measure ?: TK_MEASURE_WEIGHT;
	diff->lens = tk_lens_of(both, view);
	if (!tk_ranking_build(&diff->ranking, both, view, err))
		return false;
	const struct tk_metric *metric = tk_lens_metric(&diff->lens);
	diff->is_exact = metric->is_exact;
	diff->is_absolute |=
		tk_diff_has_runs(diff) || metric->kind == TK_METRIC_BYTES_HELD ||
		(tk_metric_is_of_heap(both, diff->lens.view.metric) && !diff->wants_shares);
	diff->is_by_second = tk_profile_fact_number(both, TK_FACT_TIME_LIMITED) && !diff->is_absolute &&
	                     diff->runs.at[0].elapsed_ns && diff->runs.at[1].elapsed_ns;
	diff->is_absolute |= diff->wants_rates;
	for (int side = 0; side < 2; side++)
		diff->extents[side] = diff->is_by_second ? tk_seconds(diff->runs.at[side].elapsed_ns)
		                                         : (double)diff->run_counts[side];
	diff->wholes[0] = diff->ranking.tree.nodes.at[0].total_before;
	diff->wholes[1] = diff->ranking.whole;
	diff->ticks_per_value = (double)tk_lens_independent_samples(&diff->lens) /
	                        ((double)diff->wholes[0] + (double)diff->wholes[1] ?: 1);
	if (!list_changes(diff))
		return tk_fail_memory(err);
	if (!tk_diff_has_runs(diff))
		test_whole(diff);
	else if (!tk_test_runs(diff, view, err))
		return false;
	if (!tk_give_verdict(diff))
		return tk_fail_memory(err);
	tk_tree_drop_nodes(&diff->ranking.tree);
	tk_vec_sort(&diff->changes, by_self);
	for (size_t i = 0;
	     diff->verdict == TK_SLOWER && i < TK_MIN(diff->changes.len, TK_MOST_CULPRITS); i++) {
		if (diff->changes.at[i].blame > 0)
			diff->culprits[diff->culprit_count++] = diff->changes.at[i];
	}
	return true;
}

void tk_diff_sort_by_total(struct tk_diff *diff)
{
	tk_vec_sort(&diff->changes, by_total);
}

void tk_diff_clear(struct tk_diff *diff)
{
	tk_ranking_clear(&diff->ranking);
	tk_vec_clear(&diff->changes);
	tk_vec_clear(&diff->runs);
	*diff = (struct tk_diff){ diff->wants_shares, diff->is_absolute, diff->wants_rates,
		                      diff->tolerance_percent };
}
