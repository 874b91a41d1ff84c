#include "hooks/sample.h"

#include <math.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/hash.h"
#include "hooks/arch/arch.h"
#include "hooks/snapshot.h"
#include "process/scope.h"

#define PLACES 1024
/* A place keeps every sample until it has had a number of them, which is lower the more the whole
 * process has had. Counts halve every two seconds. */
#define MOST_IN_FULL 16384
#define FEWEST_IN_FULL 512
#define BUSY_COUNT 32768
#define HALVING_BITS 31
/* A sample counts as one more for each of these bytes. */
#define COSTLY_BYTES (16 * TK_KIB)

/* Threads may overwrite each other's changes, which only makes the count rough. */
struct place {
	_Atomic uint32_t count;
	_Atomic uint32_t period;
	_Atomic uint32_t extra_cost;
};

static struct {
	struct place places[PLACES];
	struct place all;
	_Atomic uint64_t last_id;
} shared;

#define LOAD(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define STORE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

/* -ln(u) for a uniform u, in units of 2^-20. It uses neither libm nor the thread's rounding mode.
 */
static uint64_t exponential(uint64_t random)
{
	enum {
		BITS = 20,
		LN_2 = (int)(M_LN2 * (1 << BITS))
	};
	int zeros = __builtin_clzll(random | 1);
	uint64_t mantissa = (random | 1) << zeros >> 32; /* from 1 to 2, times 2^31 */
	uint64_t fraction = 0;

	/* Squaring a number doubles its logarithm. */
	for (int i = 0; i < BITS; i++) {
		mantissa = mantissa * mantissa >> 31;
		fraction = fraction << 1 | mantissa >> 32;
		mantissa >>= mantissa >> 32;
	}
	return ((((uint64_t)zeros + 1) << BITS) - fraction) * LN_2 >> BITS;
}

static uint64_t draw_gap(struct tk_countdown *countdown)
{
	__uint128_t gap =
		(__uint128_t)tk_ring_interval() * exponential(tk_random_from(countdown->random++));

	return tk_ring_interval() ? (uint64_t)(gap >> 20) + 1 : 0;
}

/* In a process that records itself. */
static bool is_recorder(void)
{
	char name[TK_THREAD_NAME_SIZE] = "";

	syscall(SYS_prctl, PR_GET_NAME, name);
	return strcmp(name, TK_OWN_THREAD_NAME) == 0;
}

bool tk_countdown_passes(struct tk_countdown *countdown, uint64_t size, bool wants_every_call)
{
	uint64_t gap = countdown->left + countdown->hidden;

	if (countdown->generation != tk_ring_generation) {
		countdown->generation = tk_ring_generation;
		countdown->random = tk_random_from(tk_now_ns() ^ tk_hash_u64((uintptr_t)countdown));
		gap = !TK_IS_PRELOADED && is_recorder() ? UINT64_MAX : draw_gap(countdown);
	}
	bool is_chosen = size >= gap;
	gap = is_chosen ? draw_gap(countdown) : gap - size;
	countdown->left = wants_every_call ? 0 : gap;
	countdown->hidden = gap - countdown->left;
	return is_chosen;
}

/* Returns the count before. */
static uint32_t add_to(struct place *place, uint32_t cost, uint64_t now_ns)
{
	uint32_t period = (uint32_t)(now_ns >> HALVING_BITS);
	uint32_t count = LOAD(place->count) >> TK_MIN(period - LOAD(place->period), 31);

	STORE(place->period, period);
	STORE(place->count, TK_MIN(count + cost, INT32_MAX));
	return count;
}

/* They depend only on what came before, so weights stay true. 0 if this one is not kept. */
static uint32_t draw_odds(struct place *place)
{
	uint64_t now_ns = tk_now_ns();
	uint32_t cost = 1 + LOAD(place->extra_cost);
	uint32_t count = add_to(place, cost, now_ns);
	uint32_t in_full = MOST_IN_FULL / (1 + add_to(&shared.all, cost, now_ns) / BUSY_COUNT);
	uint32_t odds = 1 + count / TK_MAX(in_full, FEWEST_IN_FULL);

	return tk_random_from(now_ns + ((uint64_t)count << 32)) % odds ? 0 : odds;
}

uint64_t tk_hook_sample(const struct tk_hook_allocation *allocation)
{
	struct tk_ring_sample sample;
	uint64_t key = tk_hash_u64(allocation->place) + (uintptr_t)&sample +
	               (uint64_t)__builtin_clzll(allocation->size | 1);
	struct place *place = &shared.places[tk_hash_u64(key) % PLACES];
	uint32_t odds = tk_ring_interval() ? draw_odds(place) : 1;
	struct tk_alloc_ring *ring = odds ? tk_ring_enter() : NULL;

	if (!ring)
		return 0;
	int saved = errno;
	sample = (struct tk_ring_sample){
		.id = ++shared.last_id,
		.size = allocation->size,
		.mem_addr = allocation->mem_addr,
		.odds = odds,
		.flags = allocation->flags,
		.tid = (uint32_t)syscall(SYS_gettid),
	};
	tk_hook_save_regs(sample.regs);
	size_t sent = tk_send_snapshot(ring, &sample, allocation);
	if (sent) {
		STORE(place->extra_cost, (uint32_t)(sent / COSTLY_BYTES));
	} else {
		ring->lost_bytes += odds * TK_MAX(allocation->size, tk_ring_interval());
		ring->lost_samples++;
	}
	tk_ring_leave();
	errno = saved;
	return sent ? sample.id : 0;
}

uint64_t tk_hook_last_id(void)
{
	return shared.last_id;
}

void tk_hook_start_ids_at(uint64_t id)
{
	if (shared.last_id < id)
		shared.last_id = id;
}
