#include "sampler/slots.h"

#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "sampler/arch/registers.h"
#include "unwind/arch/arch.h"

#define LARGEST_STACK (8 * TK_MIB)
#define MOST_BYTES_WITHOUT_TOP (128 * TK_KIB)

static struct {
	struct tk_slots *_Atomic slots;
	atomic_int users;
} shared;

static struct tk_slot *claim(struct tk_slots *slots)
{
	for (size_t i = 0; i < slots->count; i++) {
		int expected = TK_SLOT_FREE;

		if (atomic_compare_exchange_strong(&slots->at[i].state, &expected, TK_SLOT_FILLING))
			return &slots->at[i];
	}
	return NULL;
}

/* glibc and musl put a new thread's control block right above its stack. */
static void copy_stack(const struct tk_slots *slots, struct tk_slot *slot)
{
	uint64_t sp = slot->regs.at[tk_arch_host()->sp_reg];
	uint64_t used = (uint64_t)pthread_self() - sp;

	if (used > LARGEST_STACK)
		used = slots->first_stack_top_mem_addr + sizeof(uint64_t) - sp;
	size_t limit = used > LARGEST_STACK ? MOST_BYTES_WITHOUT_TOP : sizeof(slot->stack);
	long len = syscall(SYS_pread64, slots->memory_fd, slot->stack, TK_MIN(used, limit), sp);

	slot->len = (size_t)TK_MAX(len, 0);
	slot->is_cut = slot->len == limit;
}

static void take_sample(struct tk_slots *slots, uint32_t ticks, const void *context)
{
	struct tk_slot *slot = claim(slots);

	if (!slot) {
		slots->lost += ticks;
		return;
	}
	slot->tid = (pid_t)syscall(SYS_gettid);
	slot->ticks = ticks;
	slot->time_ns = tk_now_ns();
	slot->regs.known = 0;
	tk_read_signal_regs(context, &slot->regs);
	copy_stack(slots, slot);
	slot->state = TK_SLOT_FULL;
}

/* The kernel looks at CPU timers only at its own ticks, and counts the periods that have passed. */
static void on_signal(__attribute__((unused)) int number, siginfo_t *info, void *context)
{
	int saved = errno;

	shared.users++;
	struct tk_slots *slots = shared.slots;
	if (slots && info->si_code == SI_TIMER && info->si_value.sival_ptr == slots)
		take_sample(slots, 1 + (uint32_t)info->si_overrun, context);
	shared.users--;
	errno = saved;
}

bool tk_slots_publish(struct tk_slots *slots, struct tk_error *err)
{
	struct sigaction action = { .sa_sigaction = on_signal,
		                        .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK };
	struct sigaction before;

	/* Another handler could jump out of ours, and leave it counted as running. */
	sigfillset(&action.sa_mask);
	if (sigaction(TK_SAMPLING_SIGNAL, NULL, &before) == 0 && before.sa_handler != SIG_DFL &&
	    before.sa_handler != SIG_IGN && before.sa_sigaction != on_signal)
		return tk_fail(err, 0,
		               "the program handles SIGPROF itself, as another profiler would\nProfile it "
		               "from outside, with 'takibi record'.");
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
