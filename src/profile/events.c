#include "profile/events.h"

#include "profile/view.h"

void tk_profile_count_from_first_sample(struct tk_profile *profile)
{
	uint64_t first_ns = UINT64_MAX;
	uint64_t last_ns = 0;

	if (profile->samples.len < 2)
		return;
	for (size_t i = 1; i < profile->samples.len; i++) {
		first_ns = TK_MIN(first_ns, profile->samples.at[i].time_ns);
		last_ns = TK_MAX(last_ns, profile->samples.at[i].time_ns);
	}
	for (size_t i = 1; i < profile->samples.len; i++)
		profile->samples.at[i].time_ns -= first_ns;
	for (size_t i = 1; i < profile->programs.len; i++)
		profile->programs.at[i].start_ns -= TK_MIN(first_ns, profile->programs.at[i].start_ns);
	tk_profile_set_number(profile, TK_FACT_START_MONOTONIC, first_ns);
	tk_profile_set_number(profile, TK_FACT_DURATION, last_ns ? last_ns - first_ns + 1 : 0);
}

bool tk_profile_check_totals(const struct tk_profile *profile, struct tk_error *err)
{
	tk_auto_free struct {
		int64_t weight, ticks;
	} *totals = calloc(profile->metrics.len, sizeof(*totals));

	if (!totals)
		return tk_fail_memory(err);
	for (size_t i = 1; i < profile->samples.len; i++) {
		const struct tk_sample *sample = &profile->samples.at[i];
		__auto_type total = &totals[sample->metric];

		if (__builtin_add_overflow(total->weight, sample->weight, &total->weight) ||
		    __builtin_add_overflow(total->ticks, sample->ticks, &total->ticks))
			return tk_fail(err, 0,
			               "its counts add up to 2^63 or more, which is takibi's limit\nGive them "
			               "in a larger unit.");
	}
	return true;
}

/* Rows have changed under the index, which is built again when it is next needed. */
static void forget_index(struct tk_raw_table *table)
{
	free(table->index.slots);
	table->index = (struct tk_index){ 0 };
}

void tk_profile_reduce_to_counts(struct tk_profile *profile, uint32_t metric)
{
	struct tk_lens lens = tk_lens_of(profile, &(struct tk_view){ .metric = metric });
	uint32_t name = tk_profile_string(profile, TK_METRIC_SAMPLES);

	for (size_t i = 1; i < profile->samples.len; i++) {
		struct tk_sample *sample = &profile->samples.at[i];

		if (sample->metric != metric)
			continue;
		sample->weight = tk_lens_value(&lens, sample);
		sample->state = TK_STATE_RUNNING;
		sample->duration_ns = 0;
	}
	if (metric)
		profile->metrics.at[metric] =
			(struct tk_metric){ .name = name,
			                    .unit = tk_profile_string(profile, TK_UNIT_EVENTS),
			                    .kind = TK_METRIC_COUNT };
	forget_index(&profile->metrics.table);
	for (size_t i = 1; i < profile->functions.len; i++)
		profile->functions.at[i].binary = 0;
	forget_index(&profile->functions.table);
}
