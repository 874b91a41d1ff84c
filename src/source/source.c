#include "source/source.h"

struct tk_source_metric tk_metric_of_sampling(const struct tk_source_setup *setup)
{
	static const enum tk_metric_kind times[] = {
		[TK_MODE_CPU] = TK_METRIC_CPU_TIME,
		[TK_MODE_WALL] = TK_METRIC_WALL_TIME,
		[TK_MODE_OFF_CPU] = TK_METRIC_WAITING,
	};
	const struct tk_sampling *sampling = &setup->sampling;
	bool is_time = tk_counter_is_time(&sampling->counter);

	if (sampling->alloc)
		return (struct tk_source_metric){ 0 };
	return (struct tk_source_metric){
		sampling->counter.name,
		is_time ? TK_UNIT_TIME : TK_UNIT_EVENTS,
		is_time ? times[setup->mode] : TK_METRIC_COUNT,
		.is_exact = !is_time && sampling->period == 1,
		.frequency_hz = sampling->frequency_hz,
		.period = sampling->period,
	};
}
