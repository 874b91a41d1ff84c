#include "profile/changes.h"

#include <math.h>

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
	const double *extents = diff->extents;

	if (diff->is_exact)
		return diff->is_absolute
		           ? (double)before * extents[1] == (double)after * extents[0]
		           : (__uint128_t)before * wholes[1] == (__uint128_t)after * wholes[0];
	double part = diff->is_absolute ? extents[0] / (extents[0] + extents[1])
	                                : (double)wholes[0] / ((double)wholes[0] + (double)wholes[1]);
	double sum = evidence((double)before, (double)after, part);

	if (!diff->is_absolute)
		sum += evidence((double)(wholes[0] - before), (double)(wholes[1] - after), part);
	return (double)(before + after) * diff->ticks_per_value < TK_FEWEST_TESTED ||
	       !(2 * sum * diff->ticks_per_value > diff->threshold * diff->threshold);
}

struct tk_shift tk_diff_shift(const struct tk_diff *diff, uint64_t before, uint64_t after)
{
	double scale = diff->is_absolute ? diff->extents[0] / diff->extents[1] : 1;

	return (struct tk_shift){
		tk_percent(before, diff->wholes[0]),
		scale * tk_percent(after, diff->wholes[!diff->is_absolute] ?: diff->wholes[1]),
		is_noise(diff, before, after),
	};
}

const char *tk_change_note(const struct tk_change *change)
{
	return !change->function->total_before ? "new" : !change->function->total ? "gone" : "";
}

const char *tk_verdict_name(enum tk_verdict verdict)
{
	return (const char *[]){ "inconclusive", "same", "slower", "faster" }[verdict];
}
