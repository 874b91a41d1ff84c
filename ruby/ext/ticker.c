#include "ticker.h"

#include <ruby/debug.h>
#include <semaphore.h>

#include "base/clock.h"
#include "base/hash.h"

static struct {
	pid_t pid; /* a forked child does not have the thread */
	pthread_t thread;
	sem_t stop;
	uint64_t period_ns;
	_Atomic bool is_due;
	void (*job)(void *context);
	void *context;
} ticker;

static void run_job(__attribute__((unused)) void *data)
{
	ticker.is_due = false;
	if (ticker.job)
		ticker.job(ticker.context);
}

#ifdef HAVE_RB_POSTPONED_JOB_PREREGISTER
static void ask_for_job(void)
{
	rb_postponed_job_trigger(rb_postponed_job_preregister(0, run_job, NULL));
}
#else
static void ask_for_job(void)
{
	rb_postponed_job_register_one(0, run_job, NULL);
}
#endif

/* Ruby tells only the thread that ran last of a job, and that one may have ended. */
void tk_ticker_remind(void)
{
	if (ticker.is_due)
		ask_for_job();
}

/* The gaps vary, so that none keeps step with the program. */
static void *keep_time(__attribute__((unused)) void *argument)
{
	for (;;) {
		uint64_t now_ns = tk_clock_ns(CLOCK_REALTIME);
		struct timespec until =
			tk_timespec(now_ns + ticker.period_ns / 2 + tk_hash_u64(now_ns) % ticker.period_ns);

		if (sem_timedwait(&ticker.stop, &until) == 0)
			return NULL;
		ticker.is_due = true;
		ask_for_job();
	}
}

bool tk_ticker_start(uint64_t period_ns, void (*job)(void *context), void *context,
                     struct tk_error *err)
{
	sem_init(&ticker.stop, 0, 0);
	ticker.period_ns = period_ns;
	if (!tk_start_deaf_thread(&ticker.thread, keep_time, NULL, err))
		return false;
	ticker.pid = getpid();
	ticker.job = job;
	ticker.context = context;
	return true;
}

void tk_ticker_stop(void)
{
	if (ticker.job && ticker.pid == getpid()) {
		sem_post(&ticker.stop);
		pthread_join(ticker.thread, NULL);
	}
	ticker.job = NULL;
}
