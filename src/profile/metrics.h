/* The metrics of a profile, which users call its events. One thread at a time. */
#pragma once

#include "profile/profile.h"

/* The one that is shown unless another is chosen: the first that has samples, or else the first.
 * It is 0 only in a profile without metrics. */
uint32_t tk_profile_default_metric(const struct tk_profile *profile);

bool tk_profile_has_samples_of(const struct tk_profile *profile, uint32_t metric);

/* The first metric of that name, or 0. */
uint32_t tk_profile_find_metric(const struct tk_profile *profile, const char *name);

/* The metric of `profile` that measures what this one of `other` does, so that the two may be added
 * up or compared; or 0. That takes the same kind, unit and name. But tools have different names for
 * the kinds of time, so those also pair up where neither has a namesake. */
uint32_t tk_profile_like_metric(const struct tk_profile *profile, const struct tk_profile *other,
                                uint32_t metric);

/* The kind that a name and a unit suggest, for formats that store none. */
enum tk_metric_kind tk_metric_kind_of(const char *name, const char *unit);
/* "cpu-time", "bytes-held" and so on. A kind from a later release reads as "count". */
const char *tk_metric_kind_name(uint32_t kind);

bool tk_metric_is_time(const struct tk_profile *profile, const struct tk_metric *metric);

/* Which states its samples can be in. */
static inline enum tk_mode tk_metric_mode(const struct tk_metric *metric)
{
	return metric->kind == TK_METRIC_WALL_TIME ? TK_MODE_WALL
	       : metric->kind == TK_METRIC_WAITING ? TK_MODE_OFF_CPU
	                                           : TK_MODE_CPU;
}

/* The kind of time that a clock measures in this mode. */
static inline enum tk_metric_kind tk_mode_kind(enum tk_mode mode)
{
	return mode == TK_MODE_CPU       ? TK_METRIC_CPU_TIME
	       : mode == TK_MODE_OFF_CPU ? TK_METRIC_WAITING
	                                 : TK_METRIC_WALL_TIME;
}

/* Whether its running samples should add up to the CPU time that was used. */
static inline bool tk_metric_covers_cpu_time(const struct tk_metric *metric)
{
	return metric->kind == TK_METRIC_CPU_TIME || metric->kind == TK_METRIC_WALL_TIME;
}

/* What it measures, in a few words: "wall time", or the event's name. */
const char *tk_metric_what(const struct tk_profile *profile, const struct tk_metric *metric);
