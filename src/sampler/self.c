#include "sampler/self.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "process/scope.h"
#include "sampler/slots.h"
#include "sampler/tracker.h"

#define FEWEST_SLOTS 64
/* Waking costs more than a sample does. Ticks can lie twice that far apart. */
#define PERIODS_A_TICK 3
#define SLOTS_A_CPU 8
#define MOST_NOTES 1000000

struct self_sampler {
	struct tk_sampler base;
	pid_t pid;
	struct tk_slots slots;
	struct tk_tracker tracker;
	struct tk_roster *roster;
	struct tk_map timers; /* by tid, each plus 1 */
	uint64_t period_ns;
	uint64_t run_ns;
	bool is_running;
	bool has_warned;
	struct tk_events notes;
};

/* For the program's threads to find the notes by. */
static pthread_mutex_t notes_lock = PTHREAD_MUTEX_INITIALIZER;
static struct self_sampler *_Atomic noting;

static struct self_sampler *from_base(struct tk_sampler *sampler)
{
	return (struct self_sampler *)sampler;
}

static void set_noting(struct self_sampler *self)
{
	pthread_mutex_lock(&notes_lock);
	noting = self;
	pthread_mutex_unlock(&notes_lock);
}

static void close_self(struct tk_sampler *sampler)
{
	struct self_sampler *self = from_base(sampler);

	set_noting(NULL);
	for (size_t i = 0; i < self->timers.cap; i++) {
		if (self->timers.slots[i].value)
			syscall(SYS_timer_delete, (int)(self->timers.slots[i].value - 1));
	}
	tk_slots_withdraw();
	if (self->slots.bytes != MAP_FAILED)
		munmap(self->slots.bytes, self->slots.count * tk_slot_size());
	free(self->slots.states);
	tk_tracker_clear(&self->tracker);
	tk_map_clear(&self->timers);
	tk_events_clear(&self->notes);
	free(self);
}

static bool open_slots(struct tk_slots *slots, const struct tk_sampling *sampling,
                       struct tk_error *err)
{
	struct tk_stat stat;

	slots->count = (size_t)TK_MAX(SLOTS_A_CPU * sysconf(_SC_NPROCESSORS_ONLN), FEWEST_SLOTS);
	slots->states = calloc(slots->count, sizeof(*slots->states));
	slots->bytes = mmap(NULL, slots->count * tk_slot_size(), PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (!slots->states || slots->bytes == MAP_FAILED)
		return tk_fail_memory(err);
	if (!tk_read_process_stat(getpid(), &stat))
		return tk_fail(err, errno, "cannot read /proc/self/stat");
	/* Only the pages that stacks are copied to are ever used, and a forked child needs none. */
	madvise(slots->bytes, slots->count * tk_slot_size(), MADV_NOHUGEPAGE);
	madvise(slots->bytes, slots->count * tk_slot_size(), MADV_DONTFORK);
	slots->first_stack_top_mem_addr = stat.stack_top_mem_addr;
	return tk_slots_publish(slots, sampling->avoids_signal_stack, err);
}

static struct tk_sampler *open_self(const struct tk_sampling *sampling, struct tk_error *err)
{
	struct self_sampler *self = calloc(1, sizeof(*self));

	if (!self) {
		tk_fail_memory(err);
		return NULL;
	}
	self->base.ops = &tk_sampler_signal;
	self->pid = getpid();
	self->tracker.is_frugal = true;
	self->period_ns = TK_SECOND / sampling->frequency_hz;
	if (!open_slots(&self->slots, sampling, err)) {
		close_self(&self->base);
		return NULL;
	}
	set_noting(self);
	return &self->base;
}

/* The first tick falls anywhere in a period, so that a short thread has its fair chance. */
static void arm(const struct self_sampler *self, int timer)
{
	struct itimerspec times = { tk_timespec(self->period_ns),
		                        tk_timespec(1 + tk_hash_u64(tk_now_ns()) % self->period_ns) };

	syscall(SYS_timer_settime, timer, 0, self->is_running ? &times : &(struct itimerspec){ 0 },
	        NULL);
}

static bool add_timer(struct self_sampler *self, pid_t tid, struct tk_error *err)
{
	/* As pthread_getcpuclockid() makes it: the kernel's MAKE_THREAD_CPUCLOCK(tid, CPUCLOCK_SCHED).
	 */
	clockid_t clock = (clockid_t)(~(unsigned)tid << 3 | 6);
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
		                      .sigev_signo = TK_SAMPLING_SIGNAL,
		                      .sigev_value.sival_ptr = &self->slots };
	int timer;

	event._sigev_un._tid = tid;
	if (tk_map_get(&self->timers, (uint64_t)tid))
		return true;
	if (syscall(SYS_timer_create, clock, &event, &timer) != 0)
		return tk_fail(err, errno == EINVAL ? ESRCH : errno, "cannot give a thread a timer");
	if (!tk_map_put(&self->timers, (uint64_t)tid, (uint64_t)timer + 1)) {
		syscall(SYS_timer_delete, timer);
		return tk_fail_memory(err);
	}
	arm(self, timer);
	return true;
}

static bool follow(struct tk_sampler *sampler, __attribute__((unused)) pid_t pid, pid_t tid,
                   struct tk_error *err)
{
	return tk_is_own_thread(tid) || add_timer(from_base(sampler), tid, err);
}

static void set_running(struct tk_sampler *sampler, bool running)
{
	struct self_sampler *self = from_base(sampler);

	self->is_running = running;
	for (size_t i = 0; i < self->timers.cap; i++) {
		if (self->timers.slots[i].value)
			arm(self, (int)(self->timers.slots[i].value - 1));
	}
}

static void tick(struct tk_sampler *sampler, struct tk_roster *roster, struct tk_events *events)
{
	struct self_sampler *self = from_base(sampler);
	struct tk_error why;

	self->roster = roster;
	for (size_t i = 0; i < roster->checked.len; i++) {
		const struct tk_watched *thread = roster->checked.at[i];
		uint64_t timer = tk_map_get(&self->timers, (uint64_t)thread->tid);

		self->run_ns += thread->gained.run_ns;
		if (thread->is_gone && timer) {
			syscall(SYS_timer_delete, (int)(timer - 1));
			tk_map_remove(&self->timers, (uint64_t)thread->tid);
		} else if (!thread->is_gone && !add_timer(self, thread->tid, &why) && why.code != ESRCH &&
		           !self->has_warned) {
			tk_events_add(events, tk_event_new_warning(why.message));
			self->has_warned = true;
		}
	}
}

static void refresh(struct tk_sampler *sampler, struct tk_watched *thread, struct tk_events *events)
{
	tk_tracker_refresh(&from_base(sampler)->tracker, thread, events);
}

/* What is learnt about the process now is dated back, so that it serves the sample. */
static void take_slot(struct self_sampler *self, const struct tk_slot *slot,
                      struct tk_events *events)
{
	struct tk_watched *thread = self->roster ? tk_roster_find(self->roster, slot->tid) : NULL;
	struct tk_sample_room room = { .spans = TK_COUNT(slot->spans),
		                           .managed_bytes = slot->managed.len,
		                           .stack_bytes = slot->spans[0].len + slot->spans[1].len };
	struct tk_sample_builder builder;
	size_t first = events->list.len;

	if (thread && thread->checked_tick && !thread->is_gone)
		refresh(&self->base, thread, events);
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
		event->sample.weight = slot->ticks * self->period_ns;
		event->sample.snapshot.regs = slot->regs;
		event->sample.snapshot.stack_is_cut = slot->is_cut;
	}
	tk_events_add(events, builder.event);
}

/* Both are taken up to one moment, so that a thread's notes and samples stay in order. */
static void collect(struct tk_sampler *sampler, struct tk_events *events)
{
	struct self_sampler *self = from_base(sampler);

	pthread_mutex_lock(&notes_lock);
	uint64_t until_ns = tk_now_ns();
	for (size_t i = 0; i < self->notes.list.len; i++)
		tk_events_add(events, self->notes.list.at[i].event);
	self->notes.list.len = 0;
	pthread_mutex_unlock(&notes_lock);
	for (size_t i = 0; i < self->slots.count; i++) {
		const struct tk_slot *slot = tk_slot_at(&self->slots, i);

		if (self->slots.states[i] != TK_SLOT_FULL || slot->time_ns > until_ns)
			continue;
		take_slot(self, slot, events);
		self->slots.states[i] = TK_SLOT_FREE;
	}
	sampler->lost_samples = self->slots.lost;
}

static void wait_for_time(__attribute__((unused)) struct tk_sampler *sampler, int wake_fd,
                          uint64_t timeout_ns)
{
	struct timespec timeout = tk_timespec(timeout_ns);

	ppoll(&(struct pollfd){ wake_fd, POLLIN, 0 }, 1, &timeout, NULL);
}

static uint64_t cpu_time_ns(struct tk_sampler *sampler)
{
	return from_base(sampler)->run_ns;
}

/* A runtime stays for as long as its process does. */
static void set_recipe(struct tk_sampler *sampler, __attribute__((unused)) pid_t pid,
                       const struct tk_recipe *recipe)
{
	struct tk_slots *slots = &from_base(sampler)->slots;

	if (!recipe || slots->has_recipe)
		return;
	slots->recipe = *recipe;
	slots->has_recipe = true;
}

void tk_self_note(enum tk_event_type type, const struct tk_note *note)
{
	if (!noting)
		return;
	pthread_mutex_lock(&notes_lock);
	struct self_sampler *self = noting;
	if (self && self->notes.list.len < MOST_NOTES)
		tk_events_add(&self->notes, tk_event_new_note(type, self->pid, gettid(), note));
	pthread_mutex_unlock(&notes_lock);
}

void tk_self_after_fork(void)
{
	pthread_mutex_init(&notes_lock, NULL);
	noting = NULL;
	tk_slots_forget();
}

const struct tk_sampler_ops tk_sampler_signal = {
	.name = "signal",
	.default_frequency_hz = 199,
	.follows_recipes = true,
	.periods_a_tick = PERIODS_A_TICK,
	.open = open_self,
	.close = close_self,
	.follow = follow,
	.set_running = set_running,
	.wait = wait_for_time,
	.collect = collect,
	.cpu_time_ns = cpu_time_ns,
	.set_recipe = set_recipe,
	.tick = tick,
	.refresh = refresh,
};
