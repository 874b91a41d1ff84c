#include "source/signal/timers.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/util.h"
#include "source/registers.h"

/* Over about this many samples, a thread's count is brought back to its CPU time. */
#define CATCH_UP_SAMPLES 16
/* Likewise for the time of short threads, over those that meet a tick. */
#define CATCH_UP_THREADS 8
/* A new length costs two system calls, so an event keeps it for this many gaps. It lies within a
 * quarter of the mean: the samples then spread as they would if each gap lay within a half. */
#define GAPS_OF_ONE_LENGTH 4

static struct tk_timer *timer_of(struct tk_timer_table *table, const siginfo_t *info)
{
	struct tk_timer *timer = NULL;

	if (info->si_code == SI_TIMER) {
		timer = &table->at[(uint16_t)info->si_value.sival_int];
		return timer->id == info->si_timerid ? timer : NULL;
	}
	if (info->si_code == POLL_IN)
		timer = &table->at[table->index_by_fd[(uint16_t)info->si_fd]];
	return timer && timer->event_fd == info->si_fd ? timer : NULL;
}

struct tk_timer *tk_timers_find_sender(const struct tk_timers *timers, const siginfo_t *info)
{
	struct tk_timer *timer = timers->is_running ? timer_of(timers->table, info) : NULL;

	if (!timer || !timer->tid ||
	    (timer->thread != pthread_self() && timer->tid != syscall(SYS_gettid)))
		return NULL;
	timer->thread = pthread_self();
	return timer;
}

/* Each period has one expiry, at a random moment. That is no help if each of the kernel's ticks is
 * sampled anyway. */
uint64_t tk_timer_pass_expiries(const struct tk_timers *timers, struct tk_timer *timer,
                                uint64_t until_ns, uint64_t *seed)
{
	uint64_t period_ns = timers->period_ns;
	uint64_t count = 0;

	while (timer->due_ns <= until_ns) {
		uint64_t periods = (until_ns - timer->period_start_ns) / period_ns ?: 1;

		count += periods;
		timer->due_ns = timer->period_start_ns += periods * period_ns;
		if (period_ns > timers->kernel_tick_ns)
			timer->due_ns += tk_timers_draw(seed, period_ns);
	}
	return count;
}

static int64_t take_missed_ns(struct tk_timers *timers)
{
	int64_t tick_ns = (int64_t)timers->kernel_tick_ns;
	int64_t share_ns = TK_MAX(timers->missed_ns / CATCH_UP_THREADS, -tick_ns);

	timers->missed_ns -= share_ns;
	return share_ns;
}

/* A thread's time after the last of the kernel's ticks is never seen. To make up for that, its
 * first tick stands for a whole one, even if the thread is younger. */
static void begin_periods(struct tk_timers *timers, struct tk_timer *timer, uint64_t now_ns,
                          uint64_t *seed)
{
	uint64_t start_ns =
		TK_MIN(timer->armed_ns + TK_TIMER_EPOCH_NS, now_ns - timers->kernel_tick_ns);

	timer->head_start_ns = timer->armed_ns + TK_TIMER_EPOCH_NS - start_ns;
	if (timer->is_new)
		start_ns -= (uint64_t)take_missed_ns(timers);
	timer->due_ns = timer->period_start_ns =
		start_ns - timers->period_ns - tk_timers_draw(seed, timers->period_ns);
	tk_timer_pass_expiries(timers, timer, start_ns, seed);
	timer->has_fired = true;
}

static uint64_t on_timer(struct tk_timers *timers, struct tk_timer *timer, const siginfo_t *info,
                         uint64_t *seed)
{
	/* One that expires at each of the kernel's ticks is left to repeat, and counts its periods. */
	if (timer->has_fired && timers->period_ns <= timers->kernel_tick_ns) {
		uint64_t periods = 1 + (uint64_t)info->si_overrun;

		timer->due_ns = timer->period_start_ns += periods * timers->period_ns;
		return periods;
	}
	uint64_t now_ns = tk_thread_cpu_ns() + TK_TIMER_EPOCH_NS;
	if (!timer->has_fired)
		begin_periods(timers, timer, now_ns, seed);
	uint64_t ticks = tk_timer_pass_expiries(timers, timer, now_ns, seed);
	struct itimerspec times = { tk_timespec(timers->period_ns),
		                        tk_timespec(timer->due_ns - now_ns) };
	syscall(SYS_timer_settime, timer->id, 0, &times, NULL);
	return ticks;
}

/* An overflow in the kernel sends no signal, and the event goes on with the same gap. The first gap
 * can be very short, so its repeats would be too many chances. */
static bool repeats_first_gap(const struct tk_timer *timer)
{
	uint64_t ran_ns = 0;

	if (timer->first_gap_ns)
		syscall(SYS_read, timer->event_fd, &ran_ns, sizeof(ran_ns));
	return ran_ns > 2 * timer->first_gap_ns;
}

static void draw_gaps(const struct tk_timers *timers, struct tk_timer *timer, uint64_t *seed)
{
	int64_t gap_ns = (int64_t)tk_timers_gap_ns(timers);
	uint64_t cpu_ns = tk_thread_cpu_ns();
	int64_t ahead_ns = (int64_t)(timer->counted_ns - cpu_ns) + gap_ns / 2;
	int64_t delay_ns = TK_MAX(TK_MIN(ahead_ns / CATCH_UP_SAMPLES, gap_ns / 4), -gap_ns / 4);
	uint64_t next_ns =
		(uint64_t)(gap_ns - gap_ns / 4 + delay_ns) + tk_timers_draw(seed, (uint64_t)gap_ns / 2);

	syscall(SYS_ioctl, timer->event_fd, PERF_EVENT_IOC_PERIOD, &next_ns);
	timer->gaps_left = GAPS_OF_ONE_LENGTH;
}

static uint64_t on_event(const struct tk_timers *timers, struct tk_timer *timer, uint64_t *seed)
{
	bool is_repeat = repeats_first_gap(timer);

	timer->first_gap_ns = 0;
	if (!timer->gaps_left)
		draw_gaps(timers, timer, seed);
	timer->gaps_left--;
	if (is_repeat)
		return 0;
	return (tk_timers_gap_ns(timers) + tk_timers_draw(seed, timers->period_ns)) / timers->period_ns;
}

/* One test of the context divides the time between a timer and its event, so that none of it is
 * counted twice even where the test is too generous. */
uint32_t tk_timers_count(struct tk_timers *timers, struct tk_timer *timer, const siginfo_t *info,
                         const void *context)
{
	bool is_timer = info->si_code == SI_TIMER;
	uint64_t seed = tk_now_ns();
	uint64_t ticks =
		is_timer ? on_timer(timers, timer, info, &seed) : on_event(timers, timer, &seed);

	if (!ticks || is_timer != (!timer->uses_event || tk_signal_may_follow_kernel(context)))
		return 0;
	timer->counted_ns += ticks * timers->period_ns;
	return (uint32_t)TK_MIN(ticks, UINT32_MAX);
}
