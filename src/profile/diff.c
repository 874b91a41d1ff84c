#include "profile/diff.h"

#include <math.h>

#include "profile/heap.h"

#define FALSE_ALARMS 0.01

static double term(double count, double mean)
{
	return count > 0 ? count * log(count / mean) : 0;
}

/* Half of the G statistic, for two counts of which the first should be this part. */
static double evidence(double a, double b, double part)
{
	return term(a, (a + b) * part) + term(b, (a + b) * (1 - part));
}

static bool is_noise(const struct tk_diff *diff, uint64_t before, uint64_t after)
{
	const uint64_t *wholes = diff->wholes;

	if (diff->is_exact)
		return diff->is_absolute
		           ? before == after
		           : (__uint128_t)before * wholes[1] == (__uint128_t)after * wholes[0];
	double part =
		diff->is_absolute ? 0.5 : (double)wholes[0] / ((double)wholes[0] + (double)wholes[1]);
	double sum = evidence((double)before, (double)after, part);

	if (!diff->is_absolute)
		sum += evidence((double)(wholes[0] - before), (double)(wholes[1] - after), part);
	return (double)(before + after) * diff->ticks_per_value < TK_FEWEST_TESTED ||
	       !(2 * sum * diff->ticks_per_value > diff->threshold * diff->threshold);
}

struct tk_shift tk_diff_shift(const struct tk_diff *diff, uint64_t before, uint64_t after)
{
	return (struct tk_shift){
		tk_percent(before, diff->wholes[0]),
		tk_percent(after, diff->wholes[!diff->is_absolute] ?: diff->wholes[1]),
		is_noise(diff, before, after),
	};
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

static int by_size(const struct tk_shift *a, const struct tk_shift *b)
{
	return TK_COMPARE(a->is_noise, b->is_noise)
	           ?: TK_COMPARE(fabs(b->after - b->before), fabs(a->after - a->before));
}

static int by_self(const void *left, const void *right)
{
	const struct tk_change *a = left;
	const struct tk_change *b = right;

	return by_size(&a->self, &b->self) ?: by_size(&a->total, &b->total) ?: TK_COMPARE(a->function, b->function);
}

static int by_total(const void *left, const void *right)
{
	return by_size(&((const struct tk_change *)left)->total,
	               &((const struct tk_change *)right)->total)
	           ?: by_self(left, right);
}

bool tk_diff_build(struct tk_diff *diff, const struct tk_profile *both, const struct tk_view *view,
                   struct tk_error *err)
{
	const struct tk_ranking *ranking = &diff->ranking;
	struct tk_view split = *view;
	struct tk_lens lens = tk_lens_of(both, view);
	size_t tests = 1;

	split.first_sample = diff->first_after_sample;
	split.compares = true;
	if (!tk_ranking_build(&diff->ranking, both, &split, err))
		return false;
	diff->is_exact = tk_lens_metric(&lens)->is_exact;
	diff->is_absolute |= tk_lens_metric(&lens)->kind == TK_METRIC_BYTES_HELD ||
	                     (tk_metric_is_of_heap(both, lens.view.metric) && !diff->wants_shares);
	diff->wholes[0] = ranking->tree.nodes.at[0].total_before;
	diff->wholes[1] = ranking->whole;
	diff->ticks_per_value = (double)tk_lens_independent_samples(&lens) /
	                        ((double)diff->wholes[0] + (double)diff->wholes[1] ?: 1);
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
			return tk_fail_memory(err);
	}
	tk_vec_sort(&diff->changes, by_self);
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
}

const char *tk_change_note(const struct tk_change *change)
{
	return !change->function->total_before ? "new" : !change->function->total ? "gone" : "";
}
