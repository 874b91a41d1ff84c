#include "source/signal/batches.h"

#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "base/clock.h"

/* Polls can lie twice that far apart. */
#define PERIODS_A_POLL 3
#define LONGEST_PERIOD_NS (25 * TK_MS)
/* The capture thread would soon wake anyway. */
#define PUT_OFF_NS (48 * TK_MS)

void tk_batches_open(struct tk_batches *batches, const struct tk_source_setup *setup,
                     bool hears_news)
{
	uint64_t period_ns = tk_sampling_period(&setup->sampling);
	/* Waits and allocations need their own polls. */
	bool is_alone = setup->mode == TK_MODE_CPU && !setup->alloc;

	*batches = (struct tk_batches){
		setup->polling,
		period_ns * (TK_MIN((uint64_t)PERIODS_A_POLL, LONGEST_PERIOD_NS / period_ns) ?: 1),
		hears_news && is_alone ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1,
	};
}

void tk_batches_close(struct tk_batches *batches)
{
	tk_close(&batches->wake_fd);
}

/* libc's write() is a point of cancellation. */
void tk_batches_tell_news(struct tk_batches *batches)
{
	batches->has_news = true;
	if (atomic_exchange(&batches->is_put_off, false))
		syscall(SYS_write, batches->wake_fd, &(uint64_t){ 1 }, sizeof(uint64_t));
}

void tk_batches_keep_frequent(struct tk_batches *batches, uint64_t duration_ns)
{
	uint64_t until_ns = tk_now_ns() + duration_ns;

	batches->frequent_until_ns = TK_MAX(batches->frequent_until_ns, until_ns);
}

void tk_batches_after_sleep(struct tk_batches *batches, struct tk_waking_cause cause)
{
	if (cause.is_readable)
		eventfd_read(batches->wake_fd, &(eventfd_t){ 0 });
	batches->is_before_poll = cause.is_readable && !cause.is_poll_due;
	if (batches->is_before_poll)
		batches->polling->next_tick_ns = tk_now_ns();
}

/* In this order, news either shows here or finds the poll put off. */
bool tk_batches_begin_collecting(struct tk_batches *batches)
{
	struct tk_thread_poll *polling = batches->polling;

	if (batches->is_before_poll)
		return batches->is_before_poll = false;
	batches->is_put_off = batches->wake_fd >= 0 && polling->polled_ns > batches->frequent_until_ns;
	if (atomic_exchange(&batches->has_news, false))
		batches->is_put_off = false;
	if (batches->is_put_off)
		polling->next_tick_ns = TK_MAX(polling->next_tick_ns, polling->polled_ns + PUT_OFF_NS);
	return true;
}
