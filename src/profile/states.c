#include "profile/states.h"

#include <string.h>

#include "base/map.h"

const char *const tk_state_names[] = { "running", "runnable", "blocked", NULL };
const char *const tk_mode_names[] = { "cpu", "wall", "offcpu", NULL };

enum tk_state tk_state_named(const char *name)
{
	enum tk_state state = TK_STATE_BLOCKED;

	while (state && strcmp(name, tk_state_names[state]) != 0)
		state--;
	return state;
}

/* The first metric that has the samples of this mode, or 0. */
static uint32_t metric_for(const struct tk_profile *profile, enum tk_mode mode)
{
	for (uint32_t id = 1; id < profile->metrics.len; id++) {
		enum tk_mode recorded = tk_metric_mode(&profile->metrics.at[id]);

		if (profile->metrics.at[id].kind != TK_METRIC_BLOCKING &&
		    (recorded == mode || recorded == TK_MODE_WALL))
			return id;
	}
	return 0;
}

bool tk_profile_narrow(struct tk_profile *profile, enum tk_mode mode, struct tk_error *err)
{
	size_t kept = 1;

	if (profile->metrics.len > 1 && !metric_for(profile, mode)) {
		const struct tk_metric *metric = &profile->metrics.at[tk_profile_default_metric(profile)];

		tk_error_set(err, 0, "the recording was made in %s mode, and has no samples for %s",
		             tk_mode_names[tk_metric_mode(metric)], tk_mode_names[mode]);
		tk_error_advise(err, "One made with --mode wall can be reported in any mode.");
		return false;
	}
	for (size_t i = 1; i < profile->samples.len; i++) {
		const struct tk_sample *sample = &profile->samples.at[i];
		bool is_holder = profile->metrics.at[sample->metric].kind == TK_METRIC_BLOCKING;

		if (tk_mode_has(mode, is_holder ? TK_STATE_BLOCKED : sample->state))
			profile->samples.at[kept++] = *sample;
	}
	profile->samples.len = kept;
	for (size_t id = 1; id < profile->metrics.len; id++) {
		if (profile->metrics.at[id].kind == TK_METRIC_WALL_TIME)
			profile->metrics.at[id].kind = tk_mode_kind(mode);
	}
	return true;
}

/* A thread's sleeps follow one another, so it is enough to know the middle of the last that ended.
 * Its ends are known only to a tick. */
void tk_profile_end_sleeps(struct tk_profile *profile)
{
	tk_auto(tk_map_clear) struct tk_map ended_after_ns = { 0 };
	uint64_t end_ns = tk_profile_fact_number(profile, TK_FACT_DURATION);
	uint32_t metric = metric_for(profile, TK_MODE_OFF_CPU);

	for (size_t i = 1; i < profile->samples.len; i++) {
		const struct tk_sample *sample = &profile->samples.at[i];

		if (sample->state == TK_STATE_BLOCKED)
			profile->failed |= !tk_map_put(&ended_after_ns, profile->threads.at[sample->thread].tid,
			                               (sample->time_ns + sample->duration_ns / 2 + 1) ?: 1);
	}
	for (size_t i = 1; i < profile->sleeps.len; i++) {
		const struct tk_sleep *sleep = &profile->sleeps.at[i];
		uint64_t ticks = (end_ns - TK_MIN(end_ns, sleep->time_ns)) / (sleep->period_ns ?: 1);

		if (ticks &&
		    sleep->time_ns >= tk_map_get(&ended_after_ns, profile->threads.at[sleep->thread].tid))
			tk_profile_append(profile, samples, .time_ns = sleep->time_ns,
			                  .weight = ticks * sleep->period_ns, .ticks = ticks,
			                  .thread = sleep->thread, .stack = sleep->stack,
			                  .labels = (uint32_t)sleep->labels, .metric = metric,
			                  .state = TK_STATE_BLOCKED, .duration_ns = ticks * sleep->period_ns);
	}
}
