#include "profile/migrate.h"

#include "profile/metrics.h"

static void migrate_samples(struct tk_profile *profile, uint32_t first_metric)
{
	for (size_t i = 1; i < profile->samples.len; i++) {
		struct tk_sample *sample = &profile->samples.at[i];

		sample->metric = sample->metric ?: first_metric;
		if (sample->state != TK_STATE_RUNNING)
			sample->duration_ns = sample->weight;
	}
}

static void migrate_metric(const struct tk_profile *profile, struct tk_metric *metric,
                           bool is_first)
{
	uint64_t mode = tk_profile_fact_number(profile, "mode");

	metric->kind = mode != TK_MODE_CPU && tk_metric_is_time(profile, metric)
	                   ? tk_mode_kind(mode == TK_MODE_OFF_CPU ? TK_MODE_OFF_CPU : TK_MODE_WALL)
	                   : tk_metric_kind_of(tk_profile_text(profile, metric->name),
	                                       tk_profile_text(profile, metric->unit));
	metric->has_mixed_rates = tk_profile_fact_number(profile, "mixed_rates") != 0;
	if (!is_first)
		return;
	metric->is_exact = tk_profile_fact_number(profile, "exact") != 0;
	metric->frequency_hz = tk_profile_fact_number(profile, "frequency_hz");
	metric->period = tk_profile_fact_number(profile, "period");
}

void tk_profile_migrate(struct tk_profile *profile)
{
	const uint32_t first = profile->metrics.len > 1;

	if (profile->metrics.at[first].kind)
		return;
	migrate_samples(profile, first);
	for (uint32_t id = 1; id < profile->metrics.len; id++)
		migrate_metric(profile, &profile->metrics.at[id], id == first);
}
