#include "hooks/python.h"

#include "base/util.h"
#include "hooks/allocators.h"
#include "hooks/symbols.h"

#define CALLER ((uintptr_t)__builtin_return_address(0))

/* From Include/cpython/pymem.h. The third domain is malloc itself. */
enum {
	FIRST_DOMAIN = 1,
	DOMAIN_COUNT = 2
};

/* A PyMemAllocatorEx. Each function takes the context first. */
struct allocator {
	uint64_t context;
	tk_allocator_function *allocate, *allocate_zeroed, *resize, *release;
};

static struct {
	int (*is_initialized)(void);
	int (*is_finalizing)(void);
	void *(*own_state)(void);
	struct tk_loaded_object object;
	struct allocator next[DOMAIN_COUNT];
} python;

static const struct allocator *next_of(uint64_t domain)
{
	return &python.next[domain];
}

static uint64_t allocate(uint64_t domain, uint64_t size, __attribute__((unused)) uint64_t none)
{
	const struct allocator *next = next_of(domain);

	return tk_allocators_call(next->allocate, (uint64_t[]){ next->context, size, 0 }, 0, size,
	                          CALLER);
}

static uint64_t allocate_zeroed(uint64_t domain, uint64_t count, uint64_t size)
{
	const struct allocator *next = next_of(domain);

	return tk_allocators_call(next->allocate_zeroed, (uint64_t[]){ next->context, count, size }, 0,
	                          count * size, CALLER);
}

static uint64_t resize(uint64_t domain, uint64_t block, uint64_t size)
{
	const struct allocator *next = next_of(domain);

	return tk_allocators_call(next->resize, (uint64_t[]){ next->context, block, size }, block, size,
	                          CALLER);
}

static uint64_t release(uint64_t domain, uint64_t block, __attribute__((unused)) uint64_t none)
{
	const struct allocator *next = next_of(domain);

	tk_allocators_release(block);
	return next->release(next->context, block, 0);
}

static bool has_started(void)
{
	if (!python.is_initialized())
		return false;
	tk_ring_await_recipe();
	return true;
}

static uint32_t flags_for(uint64_t caller_mem_addr)
{
	return tk_loaded_object_has(&python.object, caller_mem_addr) ? TK_ALLOCATION_IS_OF_VM : 0;
}

/* What Python frees as it shuts down was held to the end. Afterwards the thread has no state. */
static bool is_shutting_down(void)
{
	return python.is_finalizing() && python.own_state();
}

void tk_python_hooks_start(void)
{
	static const struct tk_hook_listener listener = { has_started, flags_for,
		                                              .is_shutting_down = is_shutting_down };
	void (*get)(int, struct allocator *) =
		tk_find_symbol("PyMem_GetAllocator", false, &python.object);
	void (*set)(int, struct allocator *) = tk_find_symbol("PyMem_SetAllocator", false, NULL);

	python.is_initialized = tk_find_symbol("Py_IsInitialized", false, NULL);
	python.is_finalizing = tk_find_symbol("Py_IsFinalizing", false, NULL)
	                           ?: tk_find_symbol("_Py_IsFinalizing", false, NULL);
	python.own_state = tk_find_symbol("PyGILState_GetThisThreadState", false, NULL);
	if (!get || !set || !python.is_initialized || !python.is_finalizing || !python.own_state)
		return;
	for (int i = 0; i < DOMAIN_COUNT; i++) {
		get(FIRST_DOMAIN + i, &python.next[i]);
		set(FIRST_DOMAIN + i,
		    &(struct allocator){ (uint64_t)i, allocate, allocate_zeroed, resize, release });
	}
	tk_allocators_listen(&listener);
}
