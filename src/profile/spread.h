/* Whether runs of two versions differ by more than the runs of each do: Student's t-test, with a
 * pooled variance. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct tk_spread {
	double means[2];
	double deviations[2];
	double error; /* the standard error of the difference of the means */
	size_t freedom;
};

/* The amounts are those of counts[0] runs from before, and then of counts[1] from after: three or
 * more in all. `step` is what one sample counts for, or 0 if all was counted. A few runs can agree
 * by luck, so the spread is never taken for less than sampling and a steady machine would give. */
struct tk_spread tk_spread_of(const double *amounts, const size_t counts[2], double step);

/* The chance of a difference this large, in either direction, between runs of the same work. */
double tk_spread_chance(const struct tk_spread *spread);

/* The difference that has just that chance. */
double tk_spread_threshold(const struct tk_spread *spread, double chance);
