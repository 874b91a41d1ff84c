#include "source/threads.h"

#include "base/util.h"

static void close_files(struct tk_followed *thread)
{
	tk_close(&thread->sched_fd);
	tk_close(&thread->stat_fd);
	tk_close(&thread->switch_fd);
}

void tk_threads_clear(struct tk_threads *threads)
{
	while (threads->list.len)
		tk_threads_remove(threads, threads->list.at[threads->list.len - 1]);
	tk_vec_clear(&threads->list);
	tk_map_clear(&threads->by_tid);
	*threads = (struct tk_threads){ 0 };
}

struct tk_followed *tk_threads_add(struct tk_threads *threads, pid_t pid, pid_t tid)
{
	struct tk_followed *old = tk_threads_find(threads, tid);

	if (old && !old->is_gone) {
		/* The id may be a new thread's by now. */
		if (old->has_exited)
			close_files(old);
		old->pid = pid;
		old->has_exited = false;
		return old;
	}
	tk_auto_free struct tk_followed *thread =
		calloc(1, sizeof(*thread) + threads->room_for_sources);
	if (!thread || !tk_vec_reserve(&threads->list, threads->list.len + 1) ||
	    !tk_map_put_pointer(&threads->by_tid, (uint64_t)tid, thread))
		return NULL;
	/* No event can reach the old one any more. */
	if (old)
		old->has_exited = true;
	*thread = (struct tk_followed){
		pid, tid, threads->list.len, .sched_fd = -1, .stat_fd = -1, .switch_fd = -1
	};
	threads->list.at[threads->list.len++] = thread;
	return tk_move(thread);
}

void tk_threads_remove(struct tk_threads *threads, struct tk_followed *thread)
{
	struct tk_followed *last = threads->list.at[--threads->list.len];

	threads->list.at[thread->index] = last;
	last->index = thread->index;
	if (tk_threads_find(threads, thread->tid) == thread)
		tk_map_remove(&threads->by_tid, (uint64_t)thread->tid);
	close_files(thread);
	free(thread);
}
