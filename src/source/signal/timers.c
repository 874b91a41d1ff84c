#include "source/signal/timers.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "source/kernel/perf_event.h"

/* The kernel keeps its scheduler's hooks for a second after the last event has gone. */
#define HOOKS_STAY_NS (500 * TK_MS)
/* An event adds 3 microseconds to each switch in a virtual machine, so this is about 1%. */
#define MOST_SWITCHES_A_SECOND 4000
#define REVIEW_INTERVAL_NS (50 * TK_MS)
/* Time that was missed long ago says nothing of the threads that run now. */
#define MOST_MISSED_GAPS 32

/* When an event was last opened to turn those hooks on. That can outlast a recording. */
static _Atomic uint64_t hooked_ns;

bool tk_timers_open(struct tk_timers *timers, uint64_t period_ns, struct tk_error *err)
{
	struct timespec tick;

	if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) != 0)
		return tk_fail(err, errno, "cannot learn the length of the kernel's tick");
	void *table = mmap(NULL, sizeof(*timers->table), PROT_READ | PROT_WRITE,
	                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (table == MAP_FAILED)
		return tk_fail_memory(err);
	madvise(table, sizeof(*timers->table), MADV_NOHUGEPAGE);
	*timers = (struct tk_timers){ table, period_ns, tk_timespec_ns(tick), .anchor_fd = -1 };
	return true;
}

void tk_timers_close(struct tk_timers *timers)
{
	if (!timers->table)
		return;
	for (size_t i = 0; i < timers->used_count; i++) {
		if (timers->table->at[i].tid)
			tk_timers_remove(timers, &timers->table->at[i]);
	}
	tk_close(&timers->anchor_fd);
	munmap(tk_move(timers->table), sizeof(*timers->table));
	tk_map_clear(&timers->by_tid);
	tk_vec_clear(&timers->vacant);
}

void tk_timers_after_fork(struct tk_timers *timers)
{
	for (size_t i = 0; i < timers->used_count; i++) {
		const struct tk_timer *timer = &timers->table->at[i];

		if (timer->tid && timer->event_fd >= 0)
			close(timer->event_fd);
	}
	tk_close(&timers->anchor_fd);
	munmap(tk_move(timers->table), sizeof(*timers->table));
}

/* The first signal comes at the kernel's next tick, so that the shortest thread has its chance. The
 * interval serves only if a handler could not run. */
static void arm(const struct tk_timers *timers, struct tk_timer *timer)
{
	struct itimerspec times = { 0 };

	if (timers->is_running) {
		timer->has_fired = false;
		timer->counted_ns = timer->armed_ns = tk_clock_ns(tk_thread_cpu_clock(timer->tid));
		times = (struct itimerspec){ tk_timespec(tk_timers_gap_ns(timers)), tk_timespec(1) };
	}
	syscall(SYS_timer_settime, timer->id, 0, &times, NULL);
}

static struct tk_timer *find_vacant(struct tk_timers *timers)
{
	if (timers->vacant.len)
		return timers->vacant.at[--timers->vacant.len];
	return timers->used_count < TK_MOST_TIMERS ? &timers->table->at[timers->used_count++] : NULL;
}

struct tk_timer *tk_timers_add(struct tk_timers *timers, pid_t tid, struct tk_error *err)
{
	struct tk_timer *timer = tk_timers_find(timers, tid);
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TK_SAMPLING_SIGNAL };
	int id;

	if (timer)
		return timer;
	if (!(timer = find_vacant(timers))) {
		tk_error_set(err, 0, "cannot sample more than %d threads at once", TK_MOST_TIMERS);
		return NULL;
	}
	event.sigev_value.sival_int = (int)(timer - timers->table->at);
	event._sigev_un._tid = tid;
	if (syscall(SYS_timer_create, tk_thread_cpu_clock(tid), &event, &id) != 0) {
		tk_error_set(err, errno == EINVAL ? ESRCH : errno, "cannot give a thread a timer");
		(void)tk_vec_push(&timers->vacant, timer);
		return NULL;
	}
	*timer = (struct tk_timer){ .id = id, .event_fd = -1 };
	timer->tid = tid;
	if (!tk_map_put_pointer(&timers->by_tid, (uint64_t)tid, timer)) {
		tk_timers_remove(timers, timer);
		tk_fail_memory(err);
		return NULL;
	}
	arm(timers, timer);
	return timer;
}

/* It is disabled first, since a child that is being started may have its descriptor too. */
static void remove_event(struct tk_timer *timer)
{
	int fd = atomic_exchange(&timer->event_fd, -1);

	if (fd < 0)
		return;
	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
	syscall(SYS_close, fd);
}

void tk_timers_remove(struct tk_timers *timers, struct tk_timer *timer)
{
	tk_map_remove(&timers->by_tid, (uint64_t)atomic_exchange(&timer->tid, 0));
	syscall(SYS_timer_delete, timer->id);
	remove_event(timer);
	(void)tk_vec_push(&timers->vacant, timer);
}

/* What has expired since the last of the kernel's ticks, less the start that the thread was given.
 */
static int64_t missed_by(const struct tk_timers *timers, struct tk_timer *timer)
{
	uint64_t cpu_ns = tk_thread_cpu_ns();
	uint64_t seed = tk_now_ns();
	uint64_t unseen_ns =
		timer->has_fired
			? tk_timer_pass_expiries(timers, timer, cpu_ns + TK_TIMER_EPOCH_NS, &seed) *
				  timers->period_ns
			: cpu_ns - timer->armed_ns;

	/* More than that means that it blocked the signal, and no other thread can stand for it. */
	return (int64_t)(TK_MIN(unseen_ns, 2 * tk_timers_gap_ns(timers)) - timer->head_start_ns);
}

void tk_timers_end_thread(struct tk_timers *timers, struct tk_timer *timer)
{
	bool is_short = timer->is_new && timer->event_fd < 0;

	tk_timers_remove(timers, timer);
	if (is_short && timers->missed_ns < MOST_MISSED_GAPS * (int64_t)tk_timers_gap_ns(timers))
		timers->missed_ns += missed_by(timers, timer);
}

void tk_timers_set_running(struct tk_timers *timers, bool running)
{
	timers->is_running = running;
	for (size_t i = 0; i < timers->used_count; i++) {
		if (timers->table->at[i].tid)
			arm(timers, &timers->table->at[i]);
	}
}

/* A seccomp filter may kill a caller of perf_event_open(), as systemd's do, and there is no asking
 * it. An event that outlived an exec would kill the new program, so this needs Linux 5.13. */
static int open_event(pid_t tid, uint64_t period_ns)
{
	struct perf_event_attr attr = tk_perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);

	attr.sample_period = period_ns;
	attr.exclude_kernel = attr.exclude_hv = attr.remove_on_exec = 1;
	return prctl(PR_GET_SECCOMP) == 0 ? tk_perf_open(&attr, tid, -1, NULL) : -1;
}

/* A real-time kernel sends an event's signal later, when the thread may be in a system call. */
static void *turn_hooks_on(__attribute__((unused)) void *argument)
{
	tk_auto_close int fd = access("/sys/kernel/realtime", F_OK) == 0 ? -1 : open_event(0, 0);

	if (fd >= 0)
		hooked_ns = tk_now_ns();
	return NULL;
}

/* The first event on a machine waits for an RCU grace period, which can be tens of milliseconds. So
 * a thread that nobody waits for opens it, and the anchor keeps the hooks on from then. */
bool tk_timers_prepare_events(struct tk_timers *timers)
{
	uint64_t since_ns = hooked_ns;
	uint64_t now_ns = tk_now_ns();
	pthread_t thread;

	if (timers->anchor_fd >= 0)
		return false;
	if (since_ns && now_ns - since_ns < HOOKS_STAY_NS)
		timers->anchor_fd = open_event(0, 0);
	else if (!timers->prepared_ns && pthread_create(&thread, NULL, turn_hooks_on, NULL) == 0)
		pthread_detach(thread);
	timers->prepared_ns = timers->prepared_ns ?: now_ns;
	return timers->anchor_fd < 0 && now_ns - timers->prepared_ns < HOOKS_STAY_NS;
}

/* What is left of a gap at a random moment: long gaps are met more often than short ones. */
static uint64_t draw_first_gap(uint64_t gap_ns)
{
	for (uint64_t seed = tk_now_ns();;) {
		uint64_t left_ns = 1 + tk_timers_draw(&seed, gap_ns / 2 + gap_ns);

		if (left_ns < gap_ns / 2 + tk_timers_draw(&seed, gap_ns))
			return left_ns;
	}
}

/* The upper half of the descriptors is left to the program. */
static bool can_spare(int fd)
{
	struct rlimit files;

	return fd < TK_MOST_TIMERS && getrlimit(RLIMIT_NOFILE, &files) == 0 &&
	       (rlim_t)fd < files.rlim_cur / 2;
}

static bool direct_signals(int fd, pid_t tid)
{
	return fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, tid }) == 0 &&
	       fcntl(fd, F_SETSIG, TK_SAMPLING_SIGNAL) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0;
}

static void add_event(struct tk_timers *timers, struct tk_timer *timer)
{
	uint64_t first_ns = draw_first_gap(tk_timers_gap_ns(timers));
	int fd = open_event(timer->tid, first_ns);
	if (fd < 0)
		return;
	if (!can_spare(fd) || !direct_signals(fd, timer->tid)) {
		syscall(SYS_close, fd);
		return;
	}
	timers->table->index_by_fd[fd] = (uint16_t)(timer - timers->table->at);
	timer->first_gap_ns = first_ns;
	timer->event_fd = fd;
}

/* A timer that has not fired may belong to a thread that blocks the signal. An event's signal would
 * then stay pending even over an exec. */
void tk_timers_review(struct tk_timers *timers, struct tk_timer *timer, uint64_t switches)
{
	uint64_t now_ns = tk_now_ns();
	uint64_t passed_ns = now_ns - timer->reviewed_ns;

	if (timers->anchor_fd < 0 || !timer->has_fired || passed_ns < REVIEW_INTERVAL_NS)
		return;
	bool is_wanted = !timer->reviewed_ns ||
	                 switches - timer->switches <= passed_ns / (TK_SECOND / MOST_SWITCHES_A_SECOND);
	timer->reviewed_ns = now_ns;
	timer->switches = switches;
	if (is_wanted && timer->event_fd < 0)
		add_event(timers, timer);
	if (timer->event_fd < 0 || timer->uses_event == is_wanted)
		return;
	timer->uses_event = is_wanted;
	ioctl(timer->event_fd, is_wanted ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}
