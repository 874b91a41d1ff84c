/* The source of the stacks of locks' holders. At each poll, the time that threads have waited for
 * a lock goes to the thread that the lock names as its owner.
 *
 * An owner that is asleep is copied there and then. One that runs cannot be, so it gets a watch,
 * and the time goes to the next sample of any thread that is found to hold that lock. */
#include "base/clock.h"
#include "source/poll/sleeper.h"
#include "source/watches.h"

/* The others keep their time for a later poll. */
#define MOST_LOCKS_A_POLL 4
#define MOST_LOCKS 4096
#define FORGET_AFTER_NS (10 * TK_SECOND)

struct lock {
	uint64_t key;
	pid_t pid;
	struct tk_wait wait;
	struct tk_followed *waiter; /* one that this poll has found */
	uint64_t seen_ns;
	pid_t owner_tid;       /* as this poll has found it, or 0 */
	uint64_t owned_ns;     /* when that was */
	uint64_t waited_ticks; /* since its owner was last looked for */
	uint64_t owed_ticks;   /* to owners that were running */
};

struct holders {
	struct tk_source base;
	struct tk_sleeper_copier copier;
	struct tk_map by_key;
	TK_VEC(struct lock *) locks;
	size_t next;
};

static uint64_t key_of(pid_t pid, uint64_t mem_addr)
{
	return tk_hash_u64((uint64_t)pid) ^ mem_addr;
}

static struct lock *lock_of(struct holders *holders, const struct tk_followed *waiter)
{
	uint64_t key = key_of(waiter->pid, waiter->sleep.lock_mem_addr);
	struct lock *lock = tk_map_get_pointer(&holders->by_key, key);

	if (lock || holders->locks.len == MOST_LOCKS ||
	    !tk_vec_reserve(&holders->locks, holders->locks.len + 1) || !(lock = malloc(sizeof(*lock))))
		return lock;
	*lock = (struct lock){ key, waiter->pid };
	if (!tk_map_put_pointer(&holders->by_key, key, lock)) {
		free(lock);
		return NULL;
	}
	return holders->locks.at[holders->locks.len++] = lock;
}

static void forget_locks(struct holders *holders, uint64_t before_ns)
{
	size_t kept = 0;

	for (size_t i = 0; i < holders->locks.len; i++) {
		struct lock *lock = holders->locks.at[i];

		if (lock->seen_ns >= before_ns) {
			holders->locks.at[kept++] = lock;
			continue;
		}
		tk_map_remove(&holders->by_key, lock->key);
		free(lock);
	}
	holders->locks.len = kept;
}

static void count_waiters(struct holders *holders)
{
	const struct tk_thread_poll *polling = holders->copier.setup.polling;

	for (size_t i = 0; i < polling->threads->list.len; i++) {
		struct tk_followed *thread = polling->threads->list.at[i];
		struct lock *lock =
			thread->sleep.lock_mem_addr && !thread->is_gone ? lock_of(holders, thread) : NULL;

		if (!lock)
			continue;
		lock->waited_ticks += polling->is_after_gap ? 1 : polling->step_ticks;
		lock->seen_ns = polling->polled_ns;
		lock->waiter = thread;
		lock->owner_tid = 0;
	}
}

static pid_t inner_tid_of(struct tk_followed *thread)
{
	return thread->inner_tid = thread->inner_tid ?: tk_proc_inner_id(thread->tid);
}

/* NULL unless it is another live thread of the waiter's process. */
static struct tk_followed *find_owner(const struct tk_thread_poll *polling,
                                      struct tk_followed *waiter, pid_t inner_tid)
{
	struct tk_followed *owner = tk_thread_poll_find(polling, inner_tid);

	if (inner_tid_of(waiter) != waiter->tid) {
		owner = NULL;
		for (size_t i = 0; !owner && i < polling->threads->list.len; i++) {
			struct tk_followed *thread = polling->threads->list.at[i];

			if (thread->pid == waiter->pid && !thread->is_gone && inner_tid_of(thread) == inner_tid)
				owner = thread;
		}
	}
	return owner && owner != waiter && owner->pid == waiter->pid ? owner : NULL;
}

static void charge(const struct holders *holders, struct tk_event *sample, const struct lock *lock,
                   uint64_t ticks)
{
	sample->sample.ticks = (uint32_t)TK_MIN(ticks, UINT32_MAX);
	sample->sample.weight = ticks * holders->copier.setup.polling->period_ns;
	sample->sample.wait = lock->wait;
}

static void look_at_owner(struct holders *holders, struct lock *lock, struct tk_events *events)
{
	const struct tk_source_setup *setup = &holders->copier.setup;
	uint64_t ticks = lock->waited_ticks;
	struct tk_holder holder;
	struct tk_wait wait;

	lock->waited_ticks = 0;
	tk_sleeper_explain(setup, lock->waiter, &lock->waiter->sleep, &wait, &holder);
	struct tk_followed *owner =
		holder.inner_tid ? find_owner(setup->polling, lock->waiter, holder.inner_tid) : NULL;
	if (!owner || key_of(lock->pid, wait.lock_mem_addr) != lock->key)
		return;
	lock->owner_tid = owner->tid;
	lock->owned_ns = tk_now_ns();
	lock->wait = (struct tk_wait){ .lock_mem_addr = wait.lock_mem_addr };
	tk_wait_set(&lock->wait, TK_REASON_NONE, holder.lock_name ?: wait.on);
	struct tk_event *copy =
		tk_sleeper_copy(&holders->copier, owner, tk_source_thread(&holders->base, owner), events);
	if (copy && tk_watch_holds(&holder.watch, owner->tid)) {
		charge(holders, copy, lock, ticks);
		tk_events_add(events, copy);
		return;
	}
	lock->owed_ticks += copy ? 0 : ticks;
	free(copy);
	holder.watch.tid = (uint32_t)owner->tid;
	setup->watches->at[holder.watch.tid % TK_WATCH_SLOTS][wait.reason != TK_REASON_LOCK] =
		holder.watch;
	setup->watches->changes++;
}

static void after_poll(struct tk_source *source, struct tk_events *events)
{
	struct holders *holders = (struct holders *)source;
	uint64_t now_ns = holders->copier.setup.polling->polled_ns;
	size_t first = holders->next;

	count_waiters(holders);
	forget_locks(holders, now_ns - TK_MIN(now_ns, FORGET_AFTER_NS));
	for (size_t n = 0, looks = 0; n < holders->locks.len && looks < MOST_LOCKS_A_POLL; n++) {
		struct lock *lock = holders->locks.at[(first + n) % holders->locks.len];

		if (lock->seen_ns != now_ns)
			continue;
		look_at_owner(holders, lock, events);
		holders->next = first + n + 1;
		looks++;
	}
}

static bool has_stirred(const struct tk_followed *thread)
{
	tk_auto_close int stat_fd = tk_thread_open(thread->pid, thread->tid, "stat");
	tk_auto_close int sched_fd = tk_thread_open(thread->pid, thread->tid, "schedstat");
	struct tk_stat stat;
	struct tk_sched sched;

	return !tk_read_stat(stat_fd, &stat) || stat.state == 'R' || !tk_read_sched(sched_fd, &sched) ||
	       sched.slices != thread->sched.slices;
}

/* A late look alone would blame the code just before the lock is taken. But a release wakes a
 * waiter. So if none has stirred since the poll found this owner, it has held the lock throughout.
 */
static bool was_held_throughout(const struct holders *holders, const struct lock *lock,
                                const struct tk_event *sample)
{
	const struct tk_thread_poll *polling = holders->copier.setup.polling;

	if (lock->seen_ns != polling->polled_ns || lock->owner_tid != sample->tid ||
	    sample->time_ns < lock->owned_ns)
		return false;
	for (size_t i = 0; i < polling->threads->list.len; i++) {
		const struct tk_followed *thread = polling->threads->list.at[i];

		if (key_of(thread->pid, thread->sleep.lock_mem_addr) == lock->key && has_stirred(thread))
			return false;
	}
	return true;
}

static void pay(struct holders *holders, struct tk_event *sample, uint64_t lock_mem_addr,
                struct tk_events *events)
{
	struct lock *lock = tk_map_get_pointer(&holders->by_key, key_of(sample->pid, lock_mem_addr));

	if (!lock || !lock->owed_ticks ||
	    (sample->sample.is_watched_late && !was_held_throughout(holders, lock, sample)))
		return;
	if (!sample->sample.id)
		sample->sample.id = ++holders->copier.setup.polling->threads->last_snapshot_id;
	struct tk_event *span = tk_event_new_span(sample->pid, sample->tid, TK_STATE_RUNNING,
	                                          tk_stack_of(sample->sample.id), 0, 0, 0);
	if (span) {
		span->time_ns = sample->time_ns + 1;
		charge(holders, span, lock, lock->owed_ticks);
	}
	lock->owed_ticks = 0;
	tk_events_add(events, span);
}

/* The sampler has collected first, so its new samples are among the events. */
static void collect(struct tk_source *source, struct tk_events *events)
{
	struct holders *holders = (struct holders *)source;

	for (size_t i = 0, count = holders->locks.len ? events->list.len : 0; i < count; i++) {
		struct tk_event *event = events->list.at[i].event;

		for (size_t n = 0; event->type == TK_EVENT_SAMPLE && n < TK_WATCHES_A_THREAD; n++) {
			if (event->sample.held_locks[n])
				pay(holders, event, event->sample.held_locks[n], events);
			event->sample.held_locks[n] = 0;
		}
	}
}

static struct tk_source *open_holders(const struct tk_source_setup *setup, struct tk_error *err)
{
	struct holders *holders = calloc(1, sizeof(*holders));

	if (!holders) {
		tk_fail_memory(err);
		return NULL;
	}
	holders->base.metric = (struct tk_source_metric){
		TK_METRIC_HOLDERS,
		TK_UNIT_TIME,
		TK_METRIC_BLOCKING,
		.frequency_hz = setup->sampling.frequency_hz,
		.period = setup->sampling.period,
	};
	holders->copier = (struct tk_sleeper_copier){ *setup, .has_warned = true };
	return &holders->base;
}

static void close_holders(struct tk_source *source)
{
	struct holders *holders = (struct holders *)source;

	forget_locks(holders, UINT64_MAX);
	tk_vec_clear(&holders->locks);
	tk_map_clear(&holders->by_key);
	tk_buffer_clear(&holders->copier.scratch);
	free(holders);
}

const struct tk_source_ops tk_source_lock_holders = {
	.thread_size = sizeof(struct tk_sleeper),
	.open = open_holders,
	.close = close_holders,
	.after_poll = after_poll,
	.collect = collect,
};
