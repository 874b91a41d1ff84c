/* All these functions take and return only words, so one type serves for them all. */
#include "hooks/allocators.h"

#include <string.h>
#include <sys/mman.h>

#include "base/map.h"
#include "base/util.h"
#include "hooks/addresses.h"
#include "hooks/functions.h"
#include "hooks/patch.h"
#include "hooks/symbols.h"

#define INLINE static inline __attribute__((always_inline))
#define SLOW static __attribute__((noinline, cold))
#define CALLER ((uintptr_t)__builtin_return_address(0))

typedef uint64_t word;
typedef word function(word a, word b, word c, word d, word e, word f);

#define ENUMERATOR(shape, name, group) ID_##name,
enum id {
	TK_HOOKS(ENUMERATOR) ID_COUNT
};

#define DESCRIPTION(shape, name, group) { #name, TK_HOOKED_##group },
static const struct {
	const char *name;
	enum tk_hooked_group group;
} hooked[] = { TK_HOOKS(DESCRIPTION) };

static struct {
	function *next[ID_COUNT];
	atomic_bool is_resolved;
	bool has_own_allocator;
	bool new_is_malloc; /* the allocator has no operators of its own */
	const struct tk_hook_listener *_Atomic listener;
	atomic_bool is_starting;
	uint64_t patched_loads;
	struct tk_hook_addresses blocks;
	struct tk_hook_addresses mappings; /* the starts of all the anonymous ones */
} shared;

static __thread struct thread {
	struct tk_countdown blocks;
	struct tk_countdown mappings;
	uint32_t slow_calls;
	bool is_sampling;
} own;

SLOW void resolve(void)
{
	struct tk_loaded_object allocator;

	for (size_t id = 0; id < ID_COUNT; id++)
		shared.next[id] = (function *)tk_find_symbol(hooked[id].name, TK_IS_PRELOADED, NULL);
	tk_find_symbol("malloc", false, &allocator);
	shared.has_own_allocator = TK_IS_PRELOADED && !tk_loaded_object_is_ours(&allocator);
	shared.new_is_malloc = !tk_loaded_object_has(&allocator, (uintptr_t)shared.next[ID__Znwm]);
	shared.is_resolved = true;
}

/* For a function that the program did not have at its start. C++ that it loads later gets malloc,
 * since the library whose operators we might find could be unloaded again. */
SLOW word call_missing(enum id id, word a, word b, word c, word d, word e, word f)
{
	if (!shared.is_resolved)
		resolve();
	if (shared.next[id])
		return shared.next[id](a, b, c, d, e, f);
	if (hooked[id].group != TK_HOOKED_NEW)
		return 0;
	if (hooked[id].name[2] == 'd')
		return shared.next[ID_free](a, 0, 0, 0, 0, 0);
	word block = strstr(hooked[id].name, "align") ? shared.next[ID_memalign](b, a ?: 1, 0, 0, 0, 0)
	                                              : shared.next[ID_malloc](a ?: 1, 0, 0, 0, 0, 0);
	/* Only the real one can throw. */
	function *real = block ? NULL : (function *)tk_find_symbol(hooked[id].name, true, NULL);
	return real ? real(a, b, c, d, e, f) : block;
}

INLINE word pass_on(enum id id, word a, word b, word c)
{
	word (*next)(word, word, word) = (void *)shared.next[id];

	return __builtin_expect(next != NULL, 1) ? next(a, b, c) : call_missing(id, a, b, c, 0, 0, 0);
}

static void tell_free(uint64_t id)
{
	const struct tk_hook_listener *listener = shared.listener;

	if (id && !(listener && listener->is_shutting_down && listener->is_shutting_down()))
		tk_ring_tell((struct tk_heap_change){ TK_HEAP_FREE, id });
}

SLOW void release(word block)
{
	tell_free(tk_addresses_take(&shared.blocks, block));
}

/* Whether the countdown goes on. A preloaded library that has lost its ring never gets another. */
static bool is_on(struct tk_countdown *countdown)
{
#if TK_IS_PRELOADED
	if (!tk_preload_start())
		return false;
#endif
	if (tk_ring_is_open())
		return true;
	countdown->left = TK_IS_PRELOADED ? UINT64_MAX : 0;
	return false;
}

static void sample_block(word block, word size, word caller)
{
	const struct tk_hook_listener *listener = shared.listener;
	struct tk_hook_allocation allocation = { size, block, caller,
		                                     listener ? listener->flags_for(caller) : 0 };
	uint64_t id = tk_hook_sample(&allocation);

	if (!id)
		return;
	release(block);
	if (!tk_addresses_add(&shared.blocks, block, id))
		tk_ring_tell((struct tk_heap_change){ TK_HEAP_FREES_LOST });
	if (listener && listener->after_sample)
		listener->after_sample(id, &allocation);
}

SLOW void count_slowly(word block, word size, word caller)
{
	struct thread *thread = &own;

	thread->slow_calls++;
	if (!block || thread->is_sampling)
		return;
	int saved = errno;
	thread->is_sampling = true;
	if (is_on(&thread->blocks)) {
		if (shared.is_starting && shared.listener->has_started())
			shared.is_starting = false;
		if (shared.has_own_allocator)
			thread->blocks.left = UINT64_MAX;
		else if (tk_countdown_passes(&thread->blocks, size, shared.is_starting))
			sample_block(block, size, caller);
	}
	thread->is_sampling = false;
	errno = saved;
}

INLINE bool is_passed_over(struct tk_countdown *countdown, word size)
{
	if (__builtin_expect(size >= countdown->left, 0) ||
	    (!TK_IS_PRELOADED && countdown->generation != tk_ring_generation))
		return false;
	countdown->left -= size;
	return true;
}

/* One allocator's function can call another that is hooked, as new does malloc. The inner hook then
 * counts, which the outer can tell by this. A flag would stay set when new throws. */
INLINE word mark(void)
{
	return own.blocks.left ^ (word)own.slow_calls << 40;
}

INLINE word count(word before, word block, word size)
{
	if (mark() != before)
		return block;
	/* Where code was patched, a free can have gone by unseen, through a pointer from before. */
	if (!TK_IS_PRELOADED && tk_addresses_may_have(&shared.blocks, block))
		release(block);
	if (!is_passed_over(&own.blocks, size))
		count_slowly(block, size, CALLER);
	return block;
}

#define SHAPE(shape) \
	INLINE word as_##shape(enum id id, word a, word b, word c, __attribute__((unused)) word d, \
	                       __attribute__((unused)) word e, __attribute__((unused)) word f)

SHAPE(sized)
{
	word before = mark();

	return count(before, pass_on(id, a, b, c), a);
}

SLOW word malloc_slowly(word size, word caller)
{
	word before = mark();
	word block = pass_on(ID_malloc, size, 0, 0);

	if (mark() == before)
		count_slowly(block, size, caller);
	return block;
}

/* The most frequent by far, and so it leaves no frame. */
SHAPE(malloc)
{
	if (!TK_IS_PRELOADED)
		return as_sized(id, a, b, c, d, e, f);
	return is_passed_over(&own.blocks, a) ? pass_on(id, a, b, c) : malloc_slowly(a, CALLER);
}

SHAPE(calloc)
{
	word before = mark();

	return count(before, pass_on(id, a, b, c), a * b);
}

SHAPE(memalign)
{
	word before = mark();

	return count(before, pass_on(id, a, b, c), b);
}

SHAPE(posix_memalign)
{
	word before = mark();
	int code = (int)pass_on(id, a, b, c);

	if (!code)
		count(before, *(word *)tk_map_pointer(a), c);
	return (word)code;
}

SLOW word free_slowly(word block, word b, word c, enum id id)
{
	release(block);
	return pass_on(id, block, b, c);
}

/* Once it is freed, another thread can be given the address. */
SHAPE(free)
{
	if (__builtin_expect(tk_addresses_may_have(&shared.blocks, a), 0))
		return free_slowly(a, b, c, id);
	return pass_on(id, a, b, c);
}

INLINE uint64_t take_id(word block)
{
	return tk_addresses_may_have(&shared.blocks, block) ? tk_addresses_take(&shared.blocks, block)
	                                                    : 0;
}

INLINE void end_resize(uint64_t old_id, word old_block, bool has_failed)
{
	if (old_id && has_failed)
		tk_addresses_add(&shared.blocks, old_block, old_id);
	else if (old_id)
		tell_free(old_id);
}

SHAPE(realloc)
{
	uint64_t old_id = take_id(a);
	word before = mark();
	word block = pass_on(id, a, b, c);

	end_resize(old_id, a, !block && b);
	return count(before, block, b);
}

uint64_t tk_allocators_call(tk_allocator_function *next, const uint64_t *arguments,
                            uint64_t old_mem_addr, uint64_t size, uint64_t caller_mem_addr)
{
	uint64_t old_id = old_mem_addr ? take_id(old_mem_addr) : 0;
	word before = mark();
	word block = next(arguments[0], arguments[1], arguments[2]);

	end_resize(old_id, old_mem_addr, !block);
	if (mark() == before && !is_passed_over(&own.blocks, size))
		count_slowly(block, size, caller_mem_addr);
	return block;
}

void tk_allocators_release(uint64_t mem_addr)
{
	if (tk_addresses_may_have(&shared.blocks, mem_addr))
		release(mem_addr);
}

static word whole_pages(word size)
{
	return (size + tk_hook_page_size() - 1) & -tk_hook_page_size();
}

/* Returns whether an anonymous mapping started there. */
static bool release_range(word start, word size)
{
	if (start % tk_hook_page_size())
		return false;
	tk_ring_tell(
		(struct tk_heap_change){ TK_HEAP_UNMAP, .size = whole_pages(size), .mem_addr = start });
	return tk_addresses_take(&shared.mappings, start);
}

SLOW word count_mapping(word start, word size, word caller)
{
	struct thread *thread = &own;
	int saved = errno;

	if (thread->is_sampling || start == (uintptr_t)MAP_FAILED)
		return start;
	thread->is_sampling = true;
	size = whole_pages(size);
	if (is_on(&thread->mappings)) {
		tk_addresses_take(&shared.mappings, start);
		tk_addresses_add(&shared.mappings, start, true);
		if (tk_countdown_passes(&thread->mappings, size, false))
			tk_hook_sample(
				&(struct tk_hook_allocation){ size, start, caller, TK_BLOCK_IS_MAPPING });
	}
	thread->is_sampling = false;
	errno = saved;
	return start;
}

/* One that cannot be touched only reserves addresses. */
SHAPE(mmap)
{
	word start = call_missing(id, a, b, c, d, e, f);

	if (d & MAP_FIXED && start == a)
		release_range(a, b);
	return d & MAP_ANONYMOUS && (int)c != PROT_NONE ? count_mapping(start, b, CALLER) : start;
}

SHAPE(munmap)
{
	release_range(a, b);
	return pass_on(id, a, b, c);
}

SHAPE(mremap)
{
	word start = call_missing(id, a, b, c, d, e, f);

	return start != (uintptr_t)MAP_FAILED && release_range(a, b) ? count_mapping(start, c, CALLER)
	                                                             : start;
}

#define DEFINITION(shape, name, group) \
	static word hook_##name(word a, word b, word c, word d, word e, word f) \
	{ \
		return as_##shape(ID_##name, a, b, c, d, e, f); \
	}
TK_HOOKS(DEFINITION)

#if TK_IS_PRELOADED
#define EXPORT(shape, name, group) \
	function exported_##name __asm__(#name) \
		__attribute__((alias("hook_" #name), visibility("default")));
TK_EXPORTED_HOOKS(EXPORT)
#endif

uint64_t tk_allocators_prepare(uint64_t interval)
{
	if (!shared.is_resolved)
		resolve();
	shared.patched_loads = 0;
	if (!tk_addresses_reset(&shared.blocks, interval) ||
	    !tk_addresses_reset(&shared.mappings, UINT64_MAX))
		return 0;
	return shared.has_own_allocator ? TK_RING_HAS_OWN_ALLOCATOR : TK_RING_HOOKS_MALLOC;
}

void tk_allocators_listen(const struct tk_hook_listener *listener)
{
	shared.listener = listener;
	shared.is_starting = listener->has_started;
}

/* An allocator calls mmap with its locks held, and our thread-local storage can come from malloc.
 */
static bool patch(bool is_undone)
{
#define HOOK(shape, name, group) hook_##name,
	static function *const hooks[] = { TK_HOOKS(HOOK) };
	struct tk_patch patches[ID_COUNT];
	size_t count = 0;

	for (size_t id = 0; id < ID_COUNT; id++) {
		enum tk_hooked_group group = hooked[id].group;
		void *ends[] = { (void *)shared.next[id], (void *)hooks[id] };

		if (ends[0] && (group == TK_HOOKED_OPTIONAL ||
		                (!TK_IS_PRELOADED && !(group == TK_HOOKED_NEW && shared.new_is_malloc))))
			patches[count++] =
				(struct tk_patch){ hooked[id].name, ends[is_undone], ends[!is_undone],
				                   group == TK_HOOKED_MMAP ? (uintptr_t)shared.next[ID_malloc]
				                                           : 0 };
	}
	return !count || tk_patch_all(patches, count);
}

void tk_allocators_patch(void)
{
	uint64_t loads = tk_load_count();

	if (loads != shared.patched_loads && patch(false))
		shared.patched_loads = loads;
}

void tk_allocators_unpatch(void)
{
	if (shared.patched_loads && !TK_IS_PRELOADED)
		patch(true);
	shared.patched_loads = 0;
}

void tk_allocators_after_fork(void)
{
	own = (struct thread){ 0 };
}
