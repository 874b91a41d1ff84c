#include "source/ptrace/preemptors.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>

#include "base/clock.h"

/* For a tracer that is late, or stopped. */
#define LONGEST_HOLD_NS 300000
#define LONGEST_WAKING_NS 150000
/* One that has not been asked for this long sleeps until it is. */
#define IDLE_AFTER_NS TK_SECOND

/* The times in these members are those of ticks, and say which tick is meant. */
struct tk_preemptor {
	const struct tk_preemptors *all;
	int cpu;
	pthread_t thread;
	sem_t needed;
	_Atomic bool is_idle;
	_Atomic uint64_t needed_ns;    /* when its CPU was last asked for */
	_Atomic uint64_t asked_for_ns; /* 0 once it is released */
	_Atomic uint64_t woke_for_ns;
	_Atomic uint64_t woken_ns;
};

static void hold(struct tk_preemptor *preemptor, const struct tk_waking *waking, uint64_t due_ns)
{
	uint64_t until_ns = tk_now_ns() + LONGEST_HOLD_NS;

	preemptor->woken_ns = tk_waking_end(waking);
	preemptor->woke_for_ns = due_ns;
	while (preemptor->woken_ns && preemptor->asked_for_ns == due_ns && tk_now_ns() < until_ns)
		continue;
}

/* False when it is to end. */
static bool take_turn(struct tk_preemptor *preemptor, struct tk_waking *waking)
{
	const struct tk_preemptors *all = preemptor->all;

	tk_waking_begin(waking);
	uint64_t now_ns = tk_now_ns();
	uint64_t due_ns = tk_schedule_after(&all->schedule, now_ns);
	struct timespec timeout = tk_timespec(due_ns - now_ns);

	if (ppoll(&(struct pollfd){ all->end_fd, POLLIN, 0 }, 1, &timeout, NULL) > 0)
		return false;
	if (preemptor->asked_for_ns == due_ns)
		hold(preemptor, waking, due_ns);
	return true;
}

static bool pin_to(int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	return sched_setaffinity(0, sizeof(only), &only) == 0;
}

static void *run(void *argument)
{
	struct tk_preemptor *preemptor = argument;
	struct tk_waking waking = tk_waking_open();

	for (bool ok = pin_to(preemptor->cpu); ok && take_turn(preemptor, &waking);) {
		if (tk_now_ns() >
		    preemptor->needed_ns + IDLE_AFTER_NS + preemptor->all->schedule.period_ns) {
			preemptor->is_idle = true;
			TEMP_FAILURE_RETRY(sem_wait(&preemptor->needed));
		}
	}
	tk_waking_close(&waking);
	return NULL;
}

void tk_preemptors_init(struct tk_preemptors *preemptors)
{
	*preemptors =
		(struct tk_preemptors){ .end_fd = eventfd(0, EFD_CLOEXEC), .waking = tk_waking_open() };
	if (preemptors->waking.sched_fd >= 0 && preemptors->end_fd >= 0)
		sched_getaffinity(0, sizeof(preemptors->allowed), &preemptors->allowed);
}

void tk_preemptors_clear(struct tk_preemptors *preemptors)
{
	eventfd_write(preemptors->end_fd, 1);
	for (size_t cpu = 0; cpu < preemptors->by_cpu.len; cpu++) {
		struct tk_preemptor *preemptor = preemptors->by_cpu.at[cpu];

		if (!preemptor)
			continue;
		sem_post(&preemptor->needed);
		pthread_join(preemptor->thread, NULL);
		free(preemptor);
	}
	tk_vec_clear(&preemptors->by_cpu);
	tk_close(&preemptors->end_fd);
	tk_waking_close(&preemptors->waking);
}

/* It inherits the tracer's short time slice, which lets it in at once. NULL if it cannot start. */
static struct tk_preemptor *get(struct tk_preemptors *preemptors, int cpu)
{
	if ((size_t)cpu >= preemptors->by_cpu.len && !tk_vec_resize(&preemptors->by_cpu, cpu + 1))
		return NULL;
	struct tk_preemptor **slot = &preemptors->by_cpu.at[cpu];
	if (*slot || !(*slot = calloc(1, sizeof(**slot))))
		return *slot;
	**slot = (struct tk_preemptor){ preemptors, cpu, .needed_ns = tk_now_ns() };
	sem_init(&(*slot)->needed, 0, 0);
	if (pthread_create(&(*slot)->thread, NULL, run, *slot) != 0)
		free(tk_move(*slot));
	return *slot;
}

static void ask(struct tk_preemptor *preemptor, uint64_t due_ns)
{
	preemptor->needed_ns = preemptor->asked_for_ns = due_ns;
	if (preemptor->is_idle) {
		preemptor->is_idle = false;
		sem_post(&preemptor->needed);
	}
}

static void unpin(struct tk_preemptors *preemptors)
{
	if (preemptors->is_pinned)
		sched_setaffinity(0, sizeof(preemptors->allowed), &preemptors->allowed);
	preemptors->is_pinned = false;
}

/* Unless it is pinned, the tracer wakes on another CPU whenever its own is in use. */
void tk_preemptors_before_sleep(struct tk_preemptors *preemptors,
                                const struct tk_thread_poll *polling, const cpu_set_t *cpus)
{
	if (!preemptors->by_cpu.len)
		preemptors->schedule = polling->schedule;
	preemptors->cpu = sched_getcpu();
	for (int cpu = 0, left = CPU_COUNT(cpus); left; left -= !!CPU_ISSET(cpu, cpus), cpu++) {
		struct tk_preemptor *preemptor =
			CPU_ISSET(cpu, cpus) && cpu != preemptors->cpu ? get(preemptors, cpu) : NULL;

		if (preemptor)
			ask(preemptor, polling->next_tick_ns);
	}
	tk_preemptors_release(preemptors, preemptors->cpu);
	if (CPU_COUNT(cpus) && !preemptors->is_pinned)
		preemptors->is_pinned = pin_to(preemptors->cpu);
	tk_waking_begin(&preemptors->waking);
}

void tk_preemptors_after_sleep(struct tk_preemptors *preemptors, bool has_timed_out)
{
	preemptors->woken_ns = has_timed_out ? tk_waking_end(&preemptors->waking) : 0;
	if (!preemptors->woken_ns)
		unpin(preemptors);
}

static struct tk_preemptor *find(const struct tk_preemptors *preemptors, int cpu)
{
	return (size_t)cpu < preemptors->by_cpu.len ? preemptors->by_cpu.at[cpu] : NULL;
}

uint64_t tk_preemptors_woken_ns(const struct tk_preemptors *preemptors, int cpu)
{
	const struct tk_preemptor *preemptor = find(preemptors, cpu);
	uint64_t due_ns = preemptor ? preemptor->asked_for_ns : 0;

	if (cpu == preemptors->cpu)
		return preemptors->woken_ns;
	while (due_ns && preemptor->woke_for_ns != due_ns) {
		if (tk_now_ns() > due_ns + LONGEST_WAKING_NS)
			return 0;
	}
	return due_ns ? preemptor->woken_ns : 0;
}

void tk_preemptors_release(struct tk_preemptors *preemptors, int cpu)
{
	struct tk_preemptor *preemptor = find(preemptors, cpu);

	if (preemptor)
		preemptor->asked_for_ns = 0;
}

void tk_preemptors_release_all(struct tk_preemptors *preemptors)
{
	for (size_t cpu = 0; cpu < preemptors->by_cpu.len; cpu++)
		tk_preemptors_release(preemptors, (int)cpu);
	unpin(preemptors);
}
