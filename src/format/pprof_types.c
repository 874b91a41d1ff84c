#include "format/pprof_types.h"

#include <math.h>

#include "base/clock.h"
#include "base/slice.h"
#include "base/text.h"

/* Of Go's block and mutex profiles. They give a period of 1 whatever their rate was. */
#define CONTENTIONS "contentions"

static bool is_in(const struct tk_pprof_type *type, const char *unit)
{
	return strcmp(type->unit, unit) == 0;
}

static bool is_count(const struct tk_pprof_type *type)
{
	return !*type->unit || is_in(type, "count");
}

/* The first type whose name is `start` and then `end`, or NULL. */
static struct tk_pprof_column *find(struct tk_pprof_types *types, struct tk_slice start,
                                    const char *end)
{
	for (size_t i = 0; i < types->count; i++) {
		const char *name = types->at[i].type.name;

		if (strncmp(name, start.at, start.len) == 0 && strcmp(name + start.len, end) == 0)
			return &types->at[i];
	}
	return NULL;
}

/* The period is of the type that it names, or of the default if it names none. A heap profile calls
 * it "space", and means all of its bytes. */
static bool has_rate(const struct tk_pprof_types *types, const struct tk_pprof_column *column,
                     bool is_default)
{
	const struct tk_pprof_type *rate = &types->rate;

	if (!*rate->name)
		return is_default && is_in(&column->type, TK_UNIT_TIME);
	return is_in(&column->type, rate->unit) &&
	       (strcmp(column->type.name, rate->name) == 0 || is_in(rate, TK_UNIT_BYTES) ||
	        (is_default && is_in(rate, TK_UNIT_TIME)));
}

static void relate(struct tk_pprof_types *types, struct tk_pprof_column *column, bool is_default)
{
	struct tk_slice name = tk_slice_of(column->type.name);
	bool is_rated = has_rate(types, column, is_default);

	column->type.period = is_rated ? types->rate.period : 0;
	column->ticks = find(types, name, "_" TK_METRIC_SAMPLES);
	if (!column->ticks && (is_default || (is_rated && !is_in(&column->type, TK_UNIT_BYTES))))
		column->ticks = find(types, tk_slice_of(TK_METRIC_SAMPLES), "");
	if (!column->ticks && tk_slice_is(name, "delay"))
		column->ticks = find(types, tk_slice_of(CONTENTIONS), "");
	if (is_in(&types->rate, TK_UNIT_BYTES) && tk_slice_drop_suffix(&name, TK_PPROF_OBJECTS))
		column->bytes = find(types, name, TK_PPROF_SPACE);
}

static bool only_holds_ticks(const struct tk_pprof_types *types,
                             const struct tk_pprof_column *column)
{
	for (size_t i = 0; i < types->count; i++) {
		if (types->at[i].ticks == column && &types->at[i] != column)
			return tk_ends_with(column->type.name, TK_METRIC_SAMPLES);
	}
	return false;
}

static void add_metric(struct tk_pprof_types *types, struct tk_pprof_column *column,
                       struct tk_profile *profile)
{
	const struct tk_pprof_type *type = &column->type;
	const char *unit = is_count(type) ? TK_UNIT_EVENTS : type->unit;
	struct tk_metric metric = { .name = tk_profile_string(profile, type->name),
		                        .kind = tk_metric_kind_of(type->name, unit) };

	metric.unit = tk_profile_string(profile, unit);
	if (!is_in(type, TK_UNIT_TIME)) {
		metric.period = type->period;
		metric.is_exact = (column->bytes ? types->rate.period : type->period) == 1 &&
		                  strcmp(type->name, CONTENTIONS) != 0 &&
		                  strcmp(type->name, TK_METRIC_SAMPLES) != 0;
	} else if (type->period > 1) {
		metric.frequency_hz = (TK_SECOND + type->period / 2) / type->period;
	} else {
		/* Go's delays each have a length of their own. */
		metric.has_mixed_rates = !column->ticks || strcmp(type->name, "delay") == 0;
	}
	types->has_states |= tk_metric_mode(&metric) != TK_MODE_CPU;
	column->metric = tk_profile_checked(
		profile, tk_vec_push(&profile->metrics, metric) ? (uint32_t)profile->metrics.len - 1 : 0);
}

void tk_pprof_add_metrics(struct tk_pprof_types *types, const char *default_name,
                          struct tk_profile *profile)
{
	struct tk_pprof_column *end = types->at + types->count;
	struct tk_pprof_column *usual =
		(*default_name ? find(types, tk_slice_of(default_name), "") : NULL) ?: end - 1;

	/* Folded stacks are written with ticks and weights that are both called "samples". */
	for (struct tk_pprof_column *column = usual; column < end; column++)
		usual = strcmp(column->type.name, usual->type.name) == 0 ? column : usual;
	for (struct tk_pprof_column *column = types->at; column < end; column++)
		relate(types, column, column == usual);
	add_metric(types, usual, profile);
	for (struct tk_pprof_column *column = types->at; column < end; column++) {
		if (column != usual && !only_holds_ticks(types, column))
			add_metric(types, column, profile);
	}
}

/* Go samples an object of S bytes with the chance 1 - exp(-S / period), and scales what it saw back
 * up: see scaleHeapSample() in its runtime/pprof. For objects this undoes that. Bytes are worth a
 * tick a period, since a large object is nearly sure to be seen, and so says more than one tick. */
uint64_t tk_pprof_ticks(const struct tk_pprof_types *types, size_t index, const uint64_t *values)
{
	const struct tk_pprof_column *column = &types->at[index];
	uint64_t period = column->type.period;
	uint64_t value = values[index];

	if (column->ticks)
		return (uint64_t)TK_MAX((int64_t)values[column->ticks - types->at], 1);
	if (column->bytes && types->rate.period > 1) {
		double size = (double)values[column->bytes - types->at] / (double)value;

		return (uint64_t)round((double)value * -expm1(-size / (double)types->rate.period)) ?: 1;
	}
	if (period > 1)
		return (value + period / 2) / period ?: 1;
	return is_count(&column->type) ? value : 1;
}
