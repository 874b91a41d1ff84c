#include "source/kernel/rates.h"

#include "base/clock.h"

#define SHORTEST_TURN_NS (32 * TK_MS)
#define FEWEST_PERIODS_A_TURN 8
/* In a turn, each rate moves about this many cycles against work at the rate that was asked for. */
#define CYCLES_A_TURN 1.9
/* With thousands of threads a change is slow. This keeps it under 1% of our time. */
#define TURN_TO_COST 100
/* A change interrupts every CPU. Once there have been enough, the turns get longer. */
#define ENOUGH_TURNS 48
#define MOST_LENGTHENING 4

struct tk_rates tk_rates_for(const struct tk_sampling *sampling, const struct perf_event_attr *attr)
{
	uint64_t period = attr->sample_period;

	if (sampling->period || !tk_counter_is_time(&sampling->counter))
		return (struct tk_rates){ 1, { period } };
	uint64_t turn_ns = TK_MAX(SHORTEST_TURN_NS, FEWEST_PERIODS_A_TURN * period);
	double spread = CYCLES_A_TURN * (double)period / (double)turn_ns;

	return (struct tk_rates){
		2,
		{ (uint64_t)((double)period / (1 + spread)), (uint64_t)((double)period / (1 - spread)) },
		.turn_ns = turn_ns,
	};
}

static uint64_t random_turn_ns(uint64_t mean_ns, uint64_t now_ns)
{
	return mean_ns / 2 + tk_random_from(now_ns) % mean_ns;
}

void tk_rates_set_running(struct tk_rates *rates, bool running)
{
	tk_perf_set_running(rates->events[rates->current], running);
	rates->is_running = running;
	rates->began_ns = tk_now_ns();
	rates->due_ns = running && rates->count > 1
	                    ? rates->began_ns + random_turn_ns(rates->turn_ns, rates->began_ns)
	                    : 0;
}

void tk_rates_alternate(struct tk_rates *rates)
{
	uint64_t now_ns = tk_now_ns();

	if (!rates->due_ns || now_ns < rates->due_ns)
		return;
	uint64_t cpu_time_ns = tk_thread_cpu_ns();
	uint64_t last_turn_ns = now_ns - rates->began_ns;
	size_t next = !rates->current;
	/* Between the two calls, both run or neither does. By chance each is as likely. */
	size_t first = tk_random_from(now_ns) >> 63;

	tk_perf_set_running(rates->events[first], first == next);
	tk_perf_set_running(rates->events[!first], first != next);
	uint64_t cost_ns = tk_thread_cpu_ns() - cpu_time_ns;
	uint64_t lengthening = TK_MIN(1 + rates->turn_count / ENOUGH_TURNS, MOST_LENGTHENING);
	uint64_t mean_ns = TK_MAX(lengthening * rates->turn_ns, TURN_TO_COST * cost_ns);

	rates->turn_count++;
	rates->current = next;
	rates->began_ns = now_ns;
	/* The slow turn lasts as long as the fast one did, so that the mean rate is right. */
	rates->due_ns =
		now_ns + (next ? TK_MIN(last_turn_ns, 2 * mean_ns) : random_turn_ns(mean_ns, now_ns));
}
