#include "source/signal/self.h"

#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "process/scope.h"
#include "source/signal/slots.h"

#define FEWEST_SLOTS 64
/* After one has been found that did not add itself. */
#define WATCH_FOR_THREADS_NS (5 * TK_SECOND)
#define SLOTS_A_CPU 8
/* Only a handler that is running, or has been preempted, needs a space. */
#define SLOTS_A_SPACE 4

struct self_sampler {
	struct tk_source base;
	pid_t pid;
	struct tk_slots slots;
	struct tk_batches batches;
	struct tk_proc_events *proc_events;
	struct tk_thread_poll *polling;
	struct tk_followed *process; /* stands in for threads that the poll has not seen */
	struct tk_map own_cpu_ns;    /* of the recorder's threads as last read, by tid */
	uint64_t collected_ns;       /* the copies from up to this time have been taken */
	bool has_warned;

	/* The program's threads use these too, with the lock. */
	struct tk_timers timers;
	struct tk_events exits;
};

/* For the program's threads to find the sampler by. */
static struct {
	pthread_mutex_t lock;
	struct self_sampler *_Atomic sampler;
	pthread_key_t added_key; /* has a value in each thread that has added itself */
	bool has_key;
	bool runtime_lasts;
} shared = { PTHREAD_MUTEX_INITIALIZER };

static struct self_sampler *from_base(struct tk_source *source)
{
	return (struct self_sampler *)source;
}

/* A thread that the poll never saw must still be said to have ended. */
static void remove_thread(__attribute__((unused)) void *value)
{
	pid_t tid = gettid();

	pthread_mutex_lock(&shared.lock);
	struct self_sampler *self = shared.sampler;
	struct tk_timer *timer = self ? tk_timers_find(&self->timers, tid) : NULL;
	if (timer) {
		tk_timers_end_thread(&self->timers, timer);
		if (timer->has_sampled)
			tk_events_add(&self->exits,
			              tk_event_new(TK_EVENT_EXIT, self->pid, tid, tk_now_ns(), 0));
	}
	pthread_mutex_unlock(&shared.lock);
}

static void share(struct self_sampler *self)
{
	pthread_mutex_lock(&shared.lock);
	if (!shared.has_key)
		shared.has_key = pthread_key_create(&shared.added_key, remove_thread) == 0;
	shared.sampler = self;
	pthread_mutex_unlock(&shared.lock);
}

static size_t mapped_size(const struct tk_slots *slots)
{
	return slots->count * slots->slot_size + slots->space_count * slots->space_size;
}

static void close_self(struct tk_source *source)
{
	struct self_sampler *self = from_base(source);

	share(NULL);
	tk_slots_withdraw();
	tk_timers_close(&self->timers);
	tk_batches_close(&self->batches);
	if (self->slots.bytes != MAP_FAILED)
		munmap(self->slots.bytes, mapped_size(&self->slots));
	free(self->slots.states);
	free(self->process);
	tk_map_clear(&self->own_cpu_ns);
	tk_events_clear(&self->exits);
	free(self);
}

static bool open_slots(struct tk_slots *slots, const struct tk_sampling *sampling,
                       struct tk_error *err)
{
	struct tk_stat stat;

	slots->count = (size_t)TK_MAX(SLOTS_A_CPU * sysconf(_SC_NPROCESSORS_ONLN), FEWEST_SLOTS);
	slots->space_count = slots->count / SLOTS_A_SPACE;
	slots->space_size = tk_runtime_copy_space(NULL);
	slots->slot_size = sizeof(struct tk_slot) + slots->space_size;
	slots->states = calloc(slots->count + slots->space_count, sizeof(*slots->states));
	slots->bytes = mmap(NULL, mapped_size(slots), PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (!slots->states || slots->bytes == MAP_FAILED)
		return tk_fail_memory(err);
	if (!tk_read_process_stat(getpid(), &stat))
		return tk_fail(err, errno, "cannot read /proc/self/stat");
	/* Only the pages that stacks are copied to are ever used, and a forked child needs none. */
	madvise(slots->bytes, mapped_size(slots), MADV_NOHUGEPAGE);
	madvise(slots->bytes, mapped_size(slots), MADV_DONTFORK);
	slots->space_states = slots->states + slots->count;
	slots->spaces = slots->bytes + slots->count * slots->slot_size;
	slots->runtime_lasts = shared.runtime_lasts;
	slots->first_stack_top_mem_addr = stat.stack_top_mem_addr;
	return tk_slots_publish(slots, sampling->avoids_signal_stack, err);
}

static struct tk_source *open_self(const struct tk_source_setup *setup, struct tk_error *err)
{
	const struct tk_sampling *sampling = &setup->sampling;
	struct self_sampler *self = calloc(1, sizeof(*self));

	if (!self) {
		tk_fail_memory(err);
		return NULL;
	}
	self->pid = getpid();
	uint64_t period_ns = tk_sampling_period(sampling);
	tk_batches_open(&self->batches, setup, shared.runtime_lasts);
	self->base = (struct tk_source){ tk_metric_of_sampling(setup), self->batches.period_ns };
	self->polling = setup->polling;
	self->proc_events = setup->proc_events;
	self->process = calloc(1, sizeof(*self->process));
	self->slots = (struct tk_slots){ .timers = &self->timers,
		                             .batches = &self->batches,
		                             .watches = setup->watches,
		                             .bytes = MAP_FAILED };
	if (!tk_timers_open(&self->timers, period_ns, err) ||
	    (!self->process && !tk_fail_memory(err)) || !open_slots(&self->slots, sampling, err)) {
		close_self(&self->base);
		return NULL;
	}
	share(self);
	return &self->base;
}

static bool follow(struct tk_source *source, __attribute__((unused)) pid_t pid, pid_t tid,
                   struct tk_error *err)
{
	if (tk_is_own_thread(tid))
		return true;
	pthread_mutex_lock(&shared.lock);
	bool ok = tk_timers_add(&from_base(source)->timers, tid, err);
	pthread_mutex_unlock(&shared.lock);
	return ok;
}

static void set_running(struct tk_source *source, bool running)
{
	pthread_mutex_lock(&shared.lock);
	tk_timers_set_running(&from_base(source)->timers, running);
	pthread_mutex_unlock(&shared.lock);
}

static void update_timer(struct self_sampler *self, const struct tk_followed *thread,
                         struct tk_events *events)
{
	struct tk_timer *timer = tk_timers_find(&self->timers, thread->tid);
	struct tk_error why;

	if (thread->is_gone) {
		if (timer)
			tk_timers_remove(&self->timers, timer);
	} else if (timer) {
		if (thread->gained.run_ns)
			tk_timers_review(&self->timers, timer, thread->sched.slices);
	} else if (tk_timers_add(&self->timers, thread->tid, &why)) {
		tk_batches_keep_frequent(&self->batches, WATCH_FOR_THREADS_NS);
	} else if (why.code != ESRCH && !self->has_warned) {
		tk_events_add(events, tk_event_new_warning(why.message));
		self->has_warned = true;
	}
}

static struct tk_wakeup before_sleep(struct tk_source *source)
{
	return (struct tk_wakeup){ from_base(source)->batches.wake_fd, UINT64_MAX };
}

static void after_sleep(struct tk_source *source, struct tk_waking_cause cause)
{
	tk_batches_after_sleep(&from_base(source)->batches, cause);
}

static void after_poll(struct tk_source *source, struct tk_events *events)
{
	struct self_sampler *self = from_base(source);
	const struct tk_thread_poll *polling = self->polling;

	pthread_mutex_lock(&shared.lock);
	if (tk_timers_prepare_events(&self->timers))
		tk_batches_keep_frequent(&self->batches, 0);
	for (size_t i = 0; i < polling->checked.len; i++)
		update_timer(self, polling->checked.at[i], events);
	pthread_mutex_unlock(&shared.lock);
}

/* The thread may be gone by now, so the mappings are read through the calling one. */
static void refresh_unwatched(struct self_sampler *self, const struct tk_slot *slot,
                              struct tk_events *events)
{
	struct tk_followed *process = self->process;

	if (process->checked_ns < slot->time_ns && tk_read_process_stat(self->pid, &process->stat)) {
		process->pid = self->pid;
		process->tid = gettid();
		process->checked_ns = tk_now_ns();
		tk_proc_events_refresh(self->proc_events, process, events);
	}
	tk_events_add(
		events, tk_event_new_named(TK_EVENT_NAME, self->pid, slot->tid, slot->time_ns, slot->name));
}

/* What is learnt about the process now is dated back, so that it serves the sample. */
static void take_slot(struct self_sampler *self, const struct tk_slot *slot,
                      struct tk_events *events)
{
	struct tk_followed *thread = tk_thread_poll_find(self->polling, slot->tid);
	struct tk_sample_room room = { .spans = TK_COUNT(slot->spans),
		                           .managed_bytes = slot->managed.len,
		                           .stack_bytes = slot->spans[0].len + slot->spans[1].len };
	struct tk_sample_builder builder;
	size_t first = events->list.len;

	if (thread && thread->checked_tick && !thread->is_gone) {
		/* A new thread may have named itself since it was polled. */
		memcpy(thread->stat.name, slot->name, sizeof(slot->name));
		tk_proc_events_refresh(self->proc_events, thread, events);
	} else {
		refresh_unwatched(self, slot, events);
	}
	for (size_t i = first; i < events->list.len; i++)
		events->list.at[i].time_ns = events->list.at[i].event->time_ns = slot->time_ns;
	if (tk_sample_begin(&builder, &room, NULL, NULL)) {
		struct tk_event *event = builder.event;

		for (size_t i = 0; i < TK_COUNT(slot->spans); i++)
			tk_sample_add_memory(&builder, slot->spans[i].mem_addr, slot->spans[i].bytes,
			                     slot->spans[i].len);
		tk_sample_add_managed(&builder, slot->managed.bytes, slot->managed.len);
		event->pid = self->pid;
		event->tid = slot->tid;
		event->time_ns = slot->time_ns;
		event->sample.ticks = slot->ticks;
		event->sample.weight = slot->ticks * self->timers.period_ns;
		memcpy(event->sample.held_locks, slot->held_locks, sizeof(slot->held_locks));
		event->sample.snapshot.regs = slot->regs;
		event->sample.snapshot.stack_is_cut = slot->is_cut;
	}
	tk_events_add(events, builder.event);
}

static void collect(struct tk_source *source, struct tk_events *events)
{
	struct self_sampler *self = from_base(source);

	/* A label must not overtake the copies that wait. */
	if (!tk_batches_begin_collecting(&self->batches)) {
		source->unread_ns = self->collected_ns + 1;
		return;
	}
	source->unread_ns = 0;
	self->collected_ns = source->collect_until_ns;
	pthread_mutex_lock(&shared.lock);
	tk_events_move_until(events, &self->exits, source->collect_until_ns);
	pthread_mutex_unlock(&shared.lock);
	for (size_t i = 0; i < self->slots.count; i++) {
		const struct tk_slot *slot = tk_slot_at(&self->slots, i);

		if (self->slots.states[i] != TK_SLOT_FULL || slot->time_ns > source->collect_until_ns)
			continue;
		take_slot(self, slot, events);
		self->slots.states[i] = TK_SLOT_FREE;
	}
	source->losses.samples = self->slots.lost;
}

static bool has_timer(struct self_sampler *self, pid_t tid)
{
	pthread_mutex_lock(&shared.lock);
	bool has = tk_timers_find(&self->timers, tid);
	pthread_mutex_unlock(&shared.lock);
	return has;
}

/* The process's clock has every thread in it, however short. The recorder's own are taken off. */
static uint64_t cpu_time_ns(struct tk_source *source)
{
	struct self_sampler *self = from_base(source);
	tk_auto(tk_vec_clear) tk_pids tids = { 0 };
	uint64_t own_ns = 0;

	tk_proc_threads(self->pid, &tids);
	for (size_t i = 0; i < tids.len; i++) {
		pid_t tid = tids.at[i];
		bool is_own = !has_timer(self, tid) && tk_is_own_thread(tid);
		uint64_t used_ns = is_own ? tk_clock_ns(tk_thread_cpu_clock(tid)) : 0;

		if (used_ns)
			tk_map_put(&self->own_cpu_ns, (uint64_t)tid, used_ns);
	}
	for (size_t i = 0; i < self->own_cpu_ns.cap; i++)
		own_ns += self->own_cpu_ns.slots[i].value;
	uint64_t all_ns = tk_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	return all_ns - TK_MIN(all_ns, own_ns);
}

/* A runtime stays for as long as its process does. */
static void set_recipe(struct tk_source *source, const struct tk_recipe_change *change,
                       __attribute__((unused)) struct tk_events *events)
{
	struct tk_slots *slots = &from_base(source)->slots;

	if (!change->runtime || !change->runtime->has_recipes || slots->runtime)
		return;
	slots->recipe = change->recipe;
	slots->runtime = change->runtime;
}

void tk_self_promise_runtime(void)
{
	shared.runtime_lasts = true;
}

bool tk_self_is_open(void)
{
	return shared.sampler;
}

static bool is_own_thread(void)
{
	char name[TK_THREAD_NAME_SIZE] = "";

	prctl(PR_GET_NAME, name);
	return strcmp(name, TK_OWN_THREAD_NAME) == 0;
}

/* One that lives on into a later recording is there at its start, and is found then. */
void tk_self_add_thread(void)
{
	struct tk_error why;
	sigset_t sampling;

	if (!shared.sampler || !shared.has_key || pthread_getspecific(shared.added_key) ||
	    is_own_thread() || pthread_setspecific(shared.added_key, &shared) != 0)
		return;
	sigemptyset(&sampling);
	sigaddset(&sampling, TK_SAMPLING_SIGNAL);
	pthread_mutex_lock(&shared.lock);
	struct self_sampler *self = shared.sampler;
	struct tk_timer *timer = self ? tk_timers_add(&self->timers, gettid(), &why) : NULL;
	if (timer) {
		timer->is_new = !timer->has_fired;
		pthread_sigmask(SIG_UNBLOCK, &sampling, NULL);
	}
	pthread_mutex_unlock(&shared.lock);
}

void tk_self_after_fork(void)
{
	struct self_sampler *self = atomic_exchange(&shared.sampler, NULL);

	pthread_mutex_init(&shared.lock, NULL);
	if (self) {
		tk_timers_after_fork(&self->timers);
		tk_batches_close(&self->batches);
	}
	tk_slots_forget();
}

static const struct tk_source_ops ops = {
	.open = open_self,
	.close = close_self,
	.follow = follow,
	.set_running = set_running,
	.before_sleep = before_sleep,
	.after_sleep = after_sleep,
	.after_poll = after_poll,
	.collect = collect,
	.set_recipe = set_recipe,
	.cpu_time_ns = cpu_time_ns,
};

const struct tk_sampler tk_sampler_signal = {
	.name = "signal",
	.default_frequency_hz = 199,
	.source = &ops,
	.reads_proc_rarely = true,
	.follows_recipes = true,
};
