#include "profile/metrics.h"

#include <string.h>

#include "base/text.h"

uint32_t tk_profile_default_metric(const struct tk_profile *profile)
{
	const uint32_t first = profile->metrics.len > 1;
	uint32_t least = UINT32_MAX;

	for (size_t i = 1; i < profile->samples.len && least != first; i++)
		least = TK_MIN(least, profile->samples.at[i].metric ?: UINT32_MAX);
	return least == UINT32_MAX ? first : least;
}

bool tk_profile_has_samples_of(const struct tk_profile *profile, uint32_t metric)
{
	for (size_t i = 1; i < profile->samples.len; i++) {
		if (profile->samples.at[i].metric == metric)
			return true;
	}
	return false;
}

uint32_t tk_profile_find_metric(const struct tk_profile *profile, const char *name)
{
	for (uint32_t id = 1; id < profile->metrics.len; id++) {
		if (strcmp(tk_profile_text(profile, profile->metrics.at[id].name), name) == 0)
			return id;
	}
	return 0;
}

/* The first metric with this one's kind and unit, which has its name or else has no namesake. */
static uint32_t first_of_kind(const struct tk_profile *profile, const struct tk_profile *other,
                              const struct tk_metric *wanted, bool by_name)
{
	for (uint32_t id = 1; id < profile->metrics.len; id++) {
		const struct tk_metric *row = &profile->metrics.at[id];
		const char *name = tk_profile_text(profile, row->name);

		if (row->kind == wanted->kind &&
		    strcmp(tk_profile_text(profile, row->unit), tk_profile_text(other, wanted->unit)) ==
		        0 &&
		    (by_name ? strcmp(name, tk_profile_text(other, wanted->name)) == 0
		             : !tk_profile_find_metric(other, name)))
			return id;
	}
	return 0;
}

uint32_t tk_profile_like_metric(const struct tk_profile *profile, const struct tk_profile *other,
                                uint32_t metric)
{
	const struct tk_metric *wanted = &other->metrics.at[metric];
	uint32_t like = first_of_kind(profile, other, wanted, true);

	if (like || wanted->kind != tk_mode_kind(tk_metric_mode(wanted)))
		return like;
	like = first_of_kind(profile, other, wanted, false);
	/* Two clocks that ran over the same time must not both be added to one. */
	return like && first_of_kind(other, profile, &profile->metrics.at[like], false) == metric ? like
	                                                                                          : 0;
}

enum tk_metric_kind tk_metric_kind_of(const char *name, const char *unit)
{
	static const struct {
		const char *unit;
		const char *start; /* of the name */
		enum tk_metric_kind kind;
	} known[] = {
		{ TK_UNIT_TIME, "cpu", TK_METRIC_CPU_TIME },
		{ TK_UNIT_TIME, "task-clock", TK_METRIC_CPU_TIME },
		{ TK_UNIT_TIME, "wall", TK_METRIC_WALL_TIME },
		{ TK_UNIT_TIME, "off", TK_METRIC_WAITING },
		{ TK_UNIT_TIME, "delay", TK_METRIC_WAITING },
		{ TK_UNIT_TIME, "lock-holders", TK_METRIC_BLOCKING },
		{ TK_UNIT_BYTES, "alloc", TK_METRIC_BYTES_ALLOCATED },
		{ TK_UNIT_BYTES, "inuse", TK_METRIC_BYTES_HELD },
	};

	for (size_t i = 0; i < TK_COUNT(known); i++) {
		if (strcmp(unit, known[i].unit) == 0 && tk_starts_with(name, known[i].start))
			return known[i].kind;
	}
	return TK_METRIC_COUNT;
}

const char *tk_metric_kind_name(uint32_t kind)
{
	static const char *const names[] = {
		[TK_METRIC_CPU_TIME] = "cpu-time",     [TK_METRIC_WALL_TIME] = "wall-time",
		[TK_METRIC_WAITING] = "waiting",       [TK_METRIC_BYTES_ALLOCATED] = "bytes-allocated",
		[TK_METRIC_BYTES_HELD] = "bytes-held", [TK_METRIC_COUNT] = "count",
		[TK_METRIC_BLOCKING] = "blocking",
	};

	return kind && kind < TK_COUNT(names) ? names[kind] : "count";
}

bool tk_metric_is_time(const struct tk_profile *profile, const struct tk_metric *metric)
{
	return strcmp(tk_profile_text(profile, metric->unit), TK_UNIT_TIME) == 0;
}

const char *tk_metric_what(const struct tk_profile *profile, const struct tk_metric *metric)
{
	enum tk_mode mode = tk_metric_mode(metric);

	if (mode == TK_MODE_CPU)
		return tk_profile_text(profile, metric->name);
	return mode == TK_MODE_WALL ? "wall time" : "time off the CPU";
}
