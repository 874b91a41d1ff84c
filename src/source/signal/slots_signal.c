#include "source/signal/slots.h"

#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/map.h"
#include "event/stack_top.h"
#include "process/own_memory.h"
#include "source/registers.h"
#include "source/signal/overflow.h"
#include "source/watches.h"
#include "unwind/arch/arch.h"

#define SMALLEST_THREAD_STACK (16 * TK_KIB)
#define SMALLEST_PAGE 4096

static struct {
	struct tk_slots *_Atomic slots;
	atomic_int users;
	void (*installed)(int number, siginfo_t *info, void *context);
} shared;

/* Returns the count if none is free. */
static size_t claim(atomic_int *states, size_t count)
{
	size_t i = 0;

	for (int state = TK_SLOT_FREE;
	     i < count && !atomic_compare_exchange_strong(&states[i], &state, TK_SLOT_FILLING);
	     state = TK_SLOT_FREE)
		i++;
	return i;
}

/* The frames are empty without a recipe. False if there is no space to work in. */
static bool follow_recipe(const struct tk_slots *slots, struct tk_timer *timer, bool *is_new,
                          struct tk_slot *slot)
{
	const struct tk_runtime *runtime = slots->runtime;
	struct tk_remote own = tk_remote_of(0);

	slot->managed = (struct tk_span){ 0 };
	*is_new |= !runtime;
	if (!runtime)
		return true;
	size_t index = claim(slots->space_states, slots->space_count);
	if (index == slots->space_count)
		return false;
	slot->managed = runtime->copy_frames(
		slots->spaces + index * slots->space_size, &slots->recipe, &own,
		(struct tk_copy_request){ .own_sp = slot->regs.at[tk_arch_host()->sp_reg],
	                              .thread_pointer = (uintptr_t)__builtin_thread_pointer(),
	                              .own_note = slots->runtime_lasts ? &timer->runtime_note : NULL,
	                              .has_new_code = is_new });
	slot->managed.bytes = memcpy(slot + 1, slot->managed.bytes, slot->managed.len);
	slots->space_states[index] = TK_SLOT_FREE;
	return true;
}

static struct tk_span copy_span(struct tk_slot *slot, size_t used, uint64_t start, uint64_t top,
                                bool is_sure)
{
	size_t limit = top ? sizeof(slot->stack) - used : TK_MOST_BYTES_WITHOUT_TOP;
	size_t len = top ? TK_MIN(top - start, limit) : limit;

	if (is_sure)
		tk_own_live_read(start, slot->stack + used, len);
	else
		len = tk_own_memory_read(start, slot->stack + used, len);
	slot->is_cut |= len == limit;
	return (struct tk_span){ start, slot->stack + used, len };
}

/* sp, less the red zone if that can be read. */
static uint64_t with_red_zone(uint64_t sp)
{
	uint64_t start = sp - tk_red_zone_size();
	uint8_t byte;

	return start / SMALLEST_PAGE == sp / SMALLEST_PAGE || tk_own_memory_read(start, &byte, 1)
	           ? start
	           : sp;
}

static void copy_stack(const struct tk_slots *slots, struct tk_slot *slot,
                       const struct tk_vm_thread *thread)
{
	uint64_t sp = slot->regs.at[tk_arch_host()->sp_reg];
	uint64_t top =
		tk_usual_stack_top(sp, (uint64_t)pthread_self(), slots->first_stack_top_mem_addr);
	struct tk_stack_plan plan =
		thread ? tk_vm_plan_stack(thread, sp, top) : (struct tk_stack_plan){ top };
	/* Only a runtime knows that sp is not on some other stack, with a gap before that top. */
	bool is_on_known =
		thread && top && tk_vm_stack_has(thread->stack_start_mem_addr, thread->stack_size, sp);

	/* What it knows of the first thread's stack takes in the program's arguments. */
	if (is_on_known && top <= thread->stack_start_mem_addr)
		plan = (struct tk_stack_plan){ top };
	/* A fiber's stack can lie below its thread's, with a guard page between. */
	bool reaches_top =
		is_on_known && top < (plan.again ?: thread->stack_start_mem_addr) + SMALLEST_THREAD_STACK;
	bool is_sure = (reaches_top && plan.top == top) ||
	               (is_on_known && plan.top == thread->stack_start_mem_addr);
	slot->is_cut = false;
	slot->spans[0] = copy_span(slot, 0, with_red_zone(sp), plan.top, is_sure);
	slot->spans[1] = plan.again ? copy_span(slot, slot->spans[0].len, plan.again, plan.end,
	                                        reaches_top && plan.end == top)
	                            : (struct tk_span){ 0 };
}

/* A runtime's thread has its own name among its frames. So once it has an event, the kernel's
 * name for it is read only at every few samples. */
static void copy_name(struct tk_timer *timer, struct tk_slot *slot)
{
	const struct tk_vm_thread *thread = (const struct tk_vm_thread *)slot->managed.bytes;

	if (!thread || !thread->mem_addr || !timer->uses_event || !timer->gaps_left || !*timer->name)
		syscall(SYS_prctl, PR_GET_NAME, timer->name);
	memcpy(slot->name, timer->name, sizeof(slot->name));
}

static void take_sample(struct tk_slots *slots, const siginfo_t *info, const void *context)
{
	struct tk_timer *timer = tk_timers_find_sender(slots->timers, info);
	uint32_t ticks = timer ? tk_timers_count(slots->timers, timer, info, context) : 0;

	if (!ticks)
		return;
	size_t index = claim(slots->states, slots->count);
	if (index == slots->count) {
		slots->lost += ticks;
		return;
	}
	struct tk_slot *slot = tk_slot_at(slots, index);
	slot->tid = timer->tid;
	slot->ticks = ticks;
	slot->regs.known = 0;
	tk_read_signal_regs(context, &slot->regs);
	/* A new thread, which is to get its event, or slots that are running out, cannot wait either.
	 */
	bool is_news = !timer->has_sampled || index >= slots->count / 2;
	timer->has_sampled = true;
	if (!follow_recipe(slots, timer, &is_news, slot)) {
		slots->lost += ticks;
		slots->states[index] = TK_SLOT_FREE;
		return;
	}
	copy_name(timer, slot);
	copy_stack(slots, slot, (const struct tk_vm_thread *)slot->managed.bytes);
	tk_watches_check(slots->watches, slot->tid, slot->held_locks);
	slot->time_ns = tk_now_ns();
	slots->states[index] = TK_SLOT_FULL;
	if (is_news)
		tk_batches_tell_news(slots->batches);
}

static void on_signal(__attribute__((unused)) int number, siginfo_t *info, void *context)
{
	int saved = errno;

	shared.users++;
	struct tk_slots *slots = shared.slots;
	if (slots)
		take_sample(slots, info, context);
	shared.users--;
	errno = saved;
}

bool tk_slots_publish(struct tk_slots *slots, bool avoids_signal_stack, struct tk_error *err)
{
	struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART };
	struct sigaction before;

	/* Another handler could jump out of ours, and leave it counted as running. */
	sigfillset(&action.sa_mask);
	if (sigaction(TK_SAMPLING_SIGNAL, NULL, &before) == 0 && before.sa_handler != SIG_DFL &&
	    before.sa_handler != SIG_IGN && before.sa_sigaction != shared.installed)
		return tk_fail(err, 0,
		               "the program handles SIGPROF itself, as another profiler would\nProfile it "
		               "from outside, with 'takibi record'.");
	/* The alternate stack is the usual choice, since a goroutine's own is too small. */
	if (avoids_signal_stack)
		tk_overflow_protect(&action);
	else
		action.sa_flags |= SA_ONSTACK;
	shared.installed = action.sa_sigaction;
	if (sigaction(TK_SAMPLING_SIGNAL, &action, NULL) != 0)
		return tk_fail(err, errno, "cannot handle SIGPROF");
	shared.slots = slots;
	return true;
}

void tk_slots_withdraw(void)
{
	for (shared.slots = NULL; shared.users;)
		sched_yield();
}

void tk_slots_forget(void)
{
	shared.slots = NULL;
	shared.users = 0;
}
