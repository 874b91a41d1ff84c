#include "profile/spread.h"

#include <math.h>

/* Samples come at a steady rate, so a long function's count varies less than a random count. */
#define MOST_SAMPLING_VARIANCE 16
#define LEAST_RELATIVE_DEVIATION 0.005

struct tk_spread tk_spread_of(const double *amounts, const size_t counts[2], double step)
{
	struct tk_spread spread = { .freedom = counts[0] + counts[1] - 2 };
	double squares[2] = { 0 };

	for (int side = 0; side < 2; amounts += counts[side++]) {
		for (size_t i = 0; i < counts[side]; i++)
			spread.means[side] += amounts[i] / (double)counts[side];
		for (size_t i = 0; i < counts[side]; i++)
			squares[side] += pow(amounts[i] - spread.means[side], 2);
		spread.deviations[side] =
			counts[side] > 1 ? sqrt(squares[side] / (double)(counts[side] - 1)) : 0;
	}
	double mean = (spread.means[0] + spread.means[1]) / 2;
	double least = step > 0 ? step * fmin(fmax(mean, step), MOST_SAMPLING_VARIANCE * step) +
	                              pow(LEAST_RELATIVE_DEVIATION * mean, 2)
	                        : 0;
	double variance = fmax((squares[0] + squares[1]) / (double)spread.freedom, least);
	spread.error = sqrt(variance / (double)counts[0] + variance / (double)counts[1]);
	return spread;
}

/* Both tails of Student's distribution, by the series of Abramowitz and Stegun, 26.7.3 and 26.7.4.
 */
static double tails(double t, size_t freedom)
{
	double angle = atan(t / sqrt((double)freedom));
	bool is_odd = freedom % 2;
	double term = is_odd ? cos(angle) : 1;
	double sum = 0;

	for (size_t power = is_odd; power + 2 <= freedom; power += 2) {
		sum += term;
		term *= pow(cos(angle), 2) * (double)(power + 1) / (double)(power + 2);
	}
	return 1 - (is_odd ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum);
}

double tk_spread_chance(const struct tk_spread *spread)
{
	double difference = fabs(spread->means[1] - spread->means[0]);

	return spread->error > 0 ? tails(difference / spread->error, spread->freedom) : difference == 0;
}

double tk_spread_threshold(const struct tk_spread *spread, double chance)
{
	double low = 0;
	double high = 1e4;

	for (int i = 0; i < 40; i++) {
		double middle = (low + high) / 2;

		*(tails(middle, spread->freedom) > chance ? &low : &high) = middle;
	}
	return high * spread->error;
}
