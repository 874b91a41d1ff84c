#include "source/ptrace/reaper.h"

#include <sys/wait.h>

#include "base/clock.h"

#define INTERVAL_NS (50 * TK_MS)

/* A tracer is told of stops whatever it asks for, and those must be left to it. */
static void reap_if_dead(pid_t tid)
{
	siginfo_t info = { 0 };

	if (waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && info.si_pid &&
	    info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED)
		waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | __WALL);
}

static void *run(void *argument)
{
	struct tk_reaper *reaper = argument;
	struct timespec until;

	do {
		pthread_mutex_lock(&reaper->lock);
		for (size_t i = 0; i < reaper->tids.len; i++)
			reap_if_dead(reaper->tids.at[i]);
		pthread_mutex_unlock(&reaper->lock);
		until = tk_timespec(tk_clock_ns(CLOCK_REALTIME) + INTERVAL_NS);
	} while (sem_timedwait(&reaper->end, &until) != 0);
	return NULL;
}

bool tk_reaper_watch(struct tk_reaper *reaper, pid_t tid)
{
	if (!reaper->is_running)
		reaper->is_running = sem_init(&reaper->end, 0, 0) == 0 &&
		                     pthread_create(&reaper->thread, NULL, run, reaper) == 0;
	pthread_mutex_lock(&reaper->lock);
	bool ok = reaper->is_running && tk_vec_push(&reaper->tids, tid);
	pthread_mutex_unlock(&reaper->lock);
	return ok;
}

void tk_reaper_forget(struct tk_reaper *reaper, pid_t tid)
{
	pthread_mutex_lock(&reaper->lock);
	for (size_t i = reaper->tids.len; i--;) {
		if (reaper->tids.at[i] == tid)
			reaper->tids.at[i] = reaper->tids.at[--reaper->tids.len];
	}
	pthread_mutex_unlock(&reaper->lock);
}

void tk_reaper_clear(struct tk_reaper *reaper)
{
	if (reaper->is_running) {
		sem_post(&reaper->end);
		pthread_join(reaper->thread, NULL);
	}
	reaper->is_running = false;
	tk_vec_clear(&reaper->tids);
}
