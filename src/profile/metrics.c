#include "profile/metrics.h"

#include <string.h>

#include "profile/states.h"

uint32_t tk_profile_default_metric(const struct tk_profile *profile)
{
	const uint32_t first = profile->metrics.len > 1;
	uint32_t least = UINT32_MAX;

	for (size_t i = 1; i < profile->samples.len && least != first; i++)
		least = TK_MIN(least, profile->samples.at[i].metric ?: UINT32_MAX);
	return least == UINT32_MAX ? first : least;
}

bool tk_metric_is_time(const struct tk_profile *profile, const struct tk_metric *metric)
{
	return strcmp(tk_profile_text(profile, metric->unit), TK_UNIT_TIME) == 0;
}

const char *tk_metric_what(const struct tk_profile *profile, const struct tk_metric *metric)
{
	enum tk_mode mode = tk_profile_mode(profile);

	if (mode == TK_MODE_CPU || !tk_metric_is_time(profile, metric))
		return tk_profile_text(profile, metric->name);
	return mode == TK_MODE_WALL ? "wall time" : "time off the CPU";
}
