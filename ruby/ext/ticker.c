/* The source of time for a Ruby whose frames the core cannot read. */
#include "base/clock.h"
#include "sources.h"

/* The poll only finds out which threads have ended. */
#define POLL_PERIOD_NS TK_SECOND

static struct tk_inbox inbox = TK_INBOX_CLOSED;

static struct {
	uint64_t period_ns;
	bool is_wall;
	/* The capture thread's. */
	uint64_t next_ns;
	/* With the GVL. */
	uint64_t wall_ns;     /* that has been accounted for */
	struct tk_map cpu_ns; /* likewise, by tid */
} ticker;

static struct tk_source *open_ticker(const struct tk_source_setup *setup,
                                     __attribute__((unused)) struct tk_error *err)
{
	struct tk_source *source = tk_inbox_open(&inbox, tk_metric_of_sampling(setup));

	source->poll_period_ns = POLL_PERIOD_NS;
	ticker.period_ns = tk_sampling_period(&setup->sampling);
	ticker.is_wall = setup->mode == TK_MODE_WALL;
	ticker.next_ns = 0;
	return source;
}

/* Each recording of a rolling folder gets the warning. */
static void cut(__attribute__((unused)) struct tk_source *source,
                __attribute__((unused)) uint64_t tick, struct tk_events *events)
{
	tk_events_add(events, tk_event_new_warning(
							  "takibi cannot read this Ruby's frames by itself, so there are no C "
							  "frames, and samples fall only where Ruby checks for interrupts\n"
							  "A newer takibi may know this Ruby."));
}

static struct tk_wakeup before_sleep(__attribute__((unused)) struct tk_source *source)
{
	return (struct tk_wakeup){ -1, ticker.next_ns };
}

/* The gaps vary, so that none keeps step with the program. */
static void after_sleep(__attribute__((unused)) struct tk_source *source,
                        __attribute__((unused)) struct tk_waking_cause cause)
{
	uint64_t now_ns = tk_now_ns();

	if (now_ns < ticker.next_ns)
		return;
	ticker.next_ns = now_ns + ticker.period_ns / 2 + tk_hash_u64(now_ns) % ticker.period_ns;
	tk_rb_job_ask();
}

const struct tk_source_ops tk_rb_source_ticker = {
	.open = open_ticker,
	.close = tk_inbox_close,
	.before_sleep = before_sleep,
	.after_sleep = after_sleep,
	.collect = tk_inbox_collect,
	.cut = cut,
};

void tk_rb_ticker_start(void)
{
	tk_map_clear(&ticker.cpu_ns);
	if (!tk_inbox_is_open(&inbox))
		return;
	ticker.wall_ns = tk_now_ns();
	tk_map_put(&ticker.cpu_ns, (uint64_t)tk_rb_batch_tid(rb_thread_current()), tk_thread_cpu_ns());
}

void tk_rb_ticker_after_fork(void)
{
	tk_inbox_after_fork(&inbox);
}

/* A wait is dated by its start. */
static void add_ticks(VALUE thread, enum tk_state state, uint64_t ticks)
{
	uint64_t weight = ticks * ticker.period_ns;

	if (ticks && tk_rb_batch_wants(thread))
		tk_rb_batch_add(
			(struct tk_rb_sample){
				&inbox, thread, tk_now_ns() - (state == TK_STATE_RUNNING ? 0 : weight), weight,
				(uint32_t)TK_MIN(ticks, UINT32_MAX),
				tk_rb_stacks_read(tk_rb_batch_stacks(), thread), .state = state },
			UINT64_MAX);
}

/* The periods of CPU time that a thread has used since it was last asked, up to a limit. Of the
 * rest, one is kept for the next time. */
static uint64_t take_cpu_ticks(VALUE thread, uint64_t most)
{
	pid_t tid = thread == rb_thread_current() ? gettid() : tk_rb_batch_tid(thread);
	uint64_t now_ns = tid ? tk_clock_ns(tk_thread_cpu_clock(tid)) : 0;

	if (!now_ns)
		return 0;
	uint64_t before_ns = tk_map_get(&ticker.cpu_ns, (uint64_t)tid);
	before_ns = before_ns && before_ns <= now_ns ? before_ns : now_ns;
	uint64_t used = (now_ns - before_ns) / ticker.period_ns;
	tk_map_put(&ticker.cpu_ns, (uint64_t)tid,
	           before_ns + (used - (used > most)) * ticker.period_ns);
	return TK_MIN(used, most);
}

static void add_wall_ticks(VALUE thread, uint64_t ticks)
{
	uint64_t running = take_cpu_ticks(thread, ticks);

	add_ticks(thread, TK_STATE_RUNNING, running);
	add_ticks(thread, TK_STATE_BLOCKED, ticks - running);
}

/* A job waits for the end of a call into C or of a sleep, or for the thread that Ruby told of it to
 * get the GVL. So it counts for all the periods that have passed, and each thread's CPU time says
 * for how many of them it ran. */
void tk_rb_ticker_tick(void)
{
	VALUE current = rb_thread_current();

	if (!tk_inbox_is_open(&inbox))
		return;
	if (!ticker.is_wall) {
		add_ticks(current, TK_STATE_RUNNING, take_cpu_ticks(current, UINT64_MAX));
		return;
	}
	uint64_t ticks = (tk_now_ns() - ticker.wall_ns) / ticker.period_ns;
	if (!ticks)
		return;
	ticker.wall_ns += ticks * ticker.period_ns;
	add_wall_ticks(current, ticks);
#ifdef HAVE_RB_PROFILE_THREAD_FRAMES
	if (rb_thread_alone())
		return;
	VALUE threads = tk_rb_batch_call(rb_cThread, "list");
	for (long i = 0; i < RARRAY_LEN(threads); i++) {
		if (RARRAY_AREF(threads, i) != current)
			add_wall_ticks(RARRAY_AREF(threads, i), ticks);
	}
	RB_GC_GUARD(threads);
#endif
}
