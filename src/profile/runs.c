#include "profile/runs.h"

#include <math.h>

#include "base/buffer.h"
#include "base/clock.h"

/* The chances of a false alarm. `compare` looks up to five times. */
#define CHANCE_FOR_FUNCTIONS 0.003
#define CHANCE_FOR_WHOLE 0.0015
#define CHANCE_FOR_ELAPSED 0.0005
/* A difference this many errors beyond the threshold is found four times in five. */
#define ERRORS_FOR_POWER 0.84
#define SUSPECT_CHANCE 0.02
#define SMALLEST_SUSPECT_PERCENT 2

/* Two rows for each change, self and total, with a column for each run; then one for the whole. */
struct amounts {
	size_t run_count;
	double *cells;
	struct tk_strings keys; /* a change's has its index plus 1 */
	struct tk_buffer key;
};

static void amounts_clear(struct amounts *amounts)
{
	free(amounts->cells);
	tk_strings_clear(&amounts->keys);
	tk_buffer_clear(&amounts->key);
}

static double *row_at(const struct amounts *amounts, size_t row)
{
	return amounts->cells + row * amounts->run_count;
}

static size_t index_of(struct amounts *amounts, const struct tk_ranked *function)
{
	amounts->key.len = 0;
	tk_buffer_printf(&amounts->key, "%s\n%u\n%s", function->group, !function->function,
	                 function->short_name);
	return (size_t)tk_strings_intern(&amounts->keys, tk_buffer_string(&amounts->key),
	                                 amounts->key.len) -
	       1;
}

static bool count_run(struct amounts *amounts, const struct tk_diff *diff, struct tk_view view,
                      size_t run, struct tk_error *err)
{
	tk_auto(tk_ranking_clear) struct tk_ranking ranking = { 0 };

	view.first_after_sample = 0;
	view.first_sample = diff->runs.at[run].first_sample;
	view.end_sample = run + 1 < diff->runs.len ? diff->runs.at[run + 1].first_sample : 0;
	if (!tk_ranking_build(&ranking, diff->lens.profile, &view, err))
		return false;
	for (size_t i = 0; i < ranking.functions.len; i++) {
		size_t index = index_of(amounts, &ranking.functions.at[i]);

		if (index >= diff->changes.len)
			return tk_fail_memory(err);
		row_at(amounts, 2 * index)[run] = (double)ranking.functions.at[i].self;
		row_at(amounts, 2 * index + 1)[run] = (double)ranking.functions.at[i].total;
	}
	row_at(amounts, 2 * diff->changes.len)[run] = (double)ranking.whole;
	return true;
}

static void test_functions(struct tk_diff *diff, const struct amounts *amounts, double step)
{
	double sum = 0;

	for (size_t i = 0; i < diff->changes.len; i++) {
		const struct tk_change *change = &diff->changes.at[i];

		sum +=
			change->self.before + change->self.after + change->total.before + change->total.after;
	}
	for (size_t row = 0; row < 2 * diff->changes.len; row++) {
		struct tk_change *change = &diff->changes.at[row / 2];
		struct tk_shift *shift = row % 2 ? &change->total : &change->self;
		struct tk_spread spread = tk_spread_of(row_at(amounts, row), diff->run_counts, step);
		double chance = tk_spread_chance(&spread);

		shift->is_noise = !(chance < CHANCE_FOR_FUNCTIONS * (shift->before + shift->after) / sum);
		diff->has_suspects |= shift->is_noise && chance < SUSPECT_CHANCE &&
		                      fabs(shift->after - shift->before) >= SMALLEST_SUSPECT_PERCENT;
	}
}

static struct tk_whole_change test_whole(const struct tk_diff *diff, const double *amounts,
                                         double step, double chance)
{
	struct tk_spread spread = tk_spread_of(amounts, diff->run_counts, step);
	double percent = 100 / fmax(spread.means[0] ?: spread.means[1], 1);

	return (struct tk_whole_change){
		spread,
		(spread.means[1] - spread.means[0]) * percent,
		spread.error * percent,
		(tk_spread_threshold(&spread, chance) + ERRORS_FOR_POWER * spread.error) * percent,
		tk_spread_chance(&spread) < chance,
	};
}

bool tk_test_runs(struct tk_diff *diff, const struct tk_view *view, struct tk_error *err)
{
	tk_auto(amounts_clear) struct amounts amounts = {
		diff->runs.len, calloc((2 * diff->changes.len + 1) * diff->runs.len, sizeof(double))
	};
	double step = diff->ticks_per_value > 0 ? 1 / diff->ticks_per_value : 0;

	if (!amounts.cells)
		return tk_fail_memory(err);
	for (size_t i = 0; i < diff->changes.len; i++)
		index_of(&amounts, diff->changes.at[i].function);
	for (size_t run = 0; run < diff->runs.len; run++) {
		if (!count_run(&amounts, diff, *view, run, err))
			return false;
	}
	test_functions(diff, &amounts, step);
	double *wholes = row_at(&amounts, 2 * diff->changes.len);
	diff->whole = test_whole(diff, wholes, step, CHANCE_FOR_WHOLE);
	for (size_t run = 0; run < diff->runs.len; run++)
		wholes[run] = (double)diff->runs.at[run].elapsed_ns;
	diff->elapsed = test_whole(diff, wholes, TK_MS, CHANCE_FOR_ELAPSED);
	return true;
}
