#include "source/ptrace/on_cpu.h"

/* From the timer's interrupt to the switch. If that takes longer, the scheduler chose the moment.
 */
#define PROMPT_NS 30000
/* The scheduler's clocks for running and for waiting differ a little. */
#define SLACK_NS 3000

struct tk_waking tk_waking_open(void)
{
	return (struct tk_waking){ tk_thread_open(getpid(), gettid(), "schedstat"),
		                       tk_thread_open(getpid(), gettid(), "sched") };
}

void tk_waking_close(struct tk_waking *waking)
{
	tk_close(&waking->schedstat_fd);
	tk_close(&waking->sched_fd);
}

static uint64_t own_delay_ns(const struct tk_waking *waking)
{
	struct tk_sched sched = { 0 };

	tk_read_sched(waking->schedstat_fd, &sched);
	return sched.delay_ns;
}

/* When the scheduler last looked at a thread that was running: for one that has left its CPU, when
 * it left. The file has it in milliseconds, with six decimals. */
static uint64_t read_switch_ns(int sched_fd)
{
	char text[256];
	char *at = tk_reread(sched_fd, text, sizeof(text)) ? strstr(text, "\nse.exec_start") : NULL;

	if (!at || !(at = strchr(at, ':')))
		return 0;
	uint64_t ms = strtoull(at + 1, &at, 10);
	return ms * 1000000 + strtoull(at + !!*at, NULL, 10);
}

void tk_waking_begin(struct tk_waking *waking)
{
	waking->delay_ns = own_delay_ns(waking);
}

uint64_t tk_waking_end(const struct tk_waking *waking)
{
	uint64_t switch_ns = read_switch_ns(waking->sched_fd);

	return switch_ns ? switch_ns - (own_delay_ns(waking) - waking->delay_ns) : 0;
}

uint64_t tk_switched_out_ns(struct tk_thread_poll *polling, struct tk_followed *thread)
{
	uint64_t time_ns = read_switch_ns(tk_thread_poll_open(thread, &thread->switch_fd, "sched"));

	tk_thread_poll_close_if_high(polling, &thread->switch_fd);
	return time_ns;
}

bool tk_is_preemption(uint64_t switched_out_ns, uint64_t woken_ns)
{
	return woken_ns && switched_out_ns - woken_ns + SLACK_NS <= PROMPT_NS + SLACK_NS;
}

/* A thread on a CPU has been switched in once more than it has been switched out. */
bool tk_is_on_cpu(const struct tk_followed *thread, int64_t *miscount, struct tk_buffer *text)
{
	tk_auto_close int fd = tk_thread_open(thread->pid, thread->tid, "schedstat");
	struct tk_sched sched;

	if (!tk_proc_read(thread->tid, "status", text))
		return false;
	const char *status = tk_buffer_string(text);
	if (!tk_read_sched(fd, &sched) || !sched.slices)
		return thread->stat.state == 'R';
	uint64_t outs = strtoull(tk_proc_field(status, "voluntary_ctxt_switches"), NULL, 10) +
	                strtoull(tk_proc_field(status, "nonvoluntary_ctxt_switches"), NULL, 10);
	int64_t lead = (int64_t)(sched.slices - outs) - *miscount;

	/* Some kernels miss a switch now and then. With none during our reads, the lead is 0 or 1. */
	if (sched.slices == thread->sched.slices)
		*miscount += lead < 0 ? lead : lead > 1 ? lead - 1 : 0;
	return lead > 0;
}
