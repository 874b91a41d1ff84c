/* What the targets for other tools' profiles do with one that has been read. */
#pragma once

#include "format/format.h"
#include "profile/events.h"

static inline void write_given(const struct tk_profile *profile, size_t choice)
{
	const struct tk_format *formats[] = { &tk_format_folded, &tk_format_speedscope,
		                                  &tk_format_firefox, &tk_format_pprof, &tk_format_jfr };
	tk_auto_fclose FILE *out = fopen("/dev/null", "we");
	uint64_t most_ticks = 0;
	struct tk_error err;

	for (size_t i = 1; i < profile->samples.len; i++)
		most_ticks = TK_MAX(most_ticks, profile->samples.at[i].ticks);
	/* JFR takes time for each tick. */
	choice %= TK_COUNT(formats) - (most_ticks > 1000);
	if (tk_profile_check_totals(profile, &err))
		formats[choice]->write(profile, &(struct tk_write_options){ .view.lines = true }, out,
		                       &err);
}
