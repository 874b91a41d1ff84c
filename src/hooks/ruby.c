/* A hook on Ruby's internal events may neither allocate an object nor let another thread run. */
#include "hooks/ruby.h"

#include <string.h>

#include "base/map.h"
#include "base/util.h"
#include "hooks/addresses.h"
#include "hooks/allocators.h"
#include "hooks/patch.h"
#include "hooks/ruby_owner.h"
#include "hooks/symbols.h"
#include "runtime/ruby/abi.h"

#define SLOT_BYTES 40 /* of every object, before 3.2 */

/* From ruby/internal/event.h, ruby/debug.h and ruby/internal/value_type.h. */
enum {
	EVENT_NEWOBJ = 0x100000,
	EVENT_FREEOBJ = 0x200000,
	EVENT_GC_START = 0x400000,
	EVENT_GC_END_SWEEP = 0x1000000,
	HOOK_IS_SAFE_AND_RAW = 5,
	TYPE_IMEMO = 0x1a,
	TYPE_MOVED = 0x1e,
};

typedef uint64_t value;
typedef void hook(value data, void *event);

/* X(whether it is needed, what it returns, name, parameters) */
#define FUNCTIONS(X) \
	X(1, void, rb_add_event_hook2, (hook *, uint32_t, value, int)) \
	X(1, int, rb_remove_event_hook, (hook *)) \
	X(1, value, rb_tracearg_object, (void *)) \
	X(1, value, rb_class_real, (value)) \
	X(1, value, rb_class_path_cached, (value)) \
	X(1, const char *, rb_string_value_ptr, (value *)) \
	X(1, value, rb_gc_location, (value)) \
	X(1, void, rb_gc, (void)) \
	X(1, value, rb_data_typed_object_wrap, (value, void *, const void *)) \
	X(1, void, rb_gc_register_mark_object, (value)) \
	X(1, void, rb_set_end_proc, (void (*)(value), value)) \
	X(1, int, ruby_thread_has_gvl_p, (void)) \
	X(0, size_t, rb_gc_obj_slot_size, (value)) \
	X(0, int, rb_postponed_job_register_one, (unsigned, void (*)(void *), void *)) \
	X(0, unsigned, rb_postponed_job_preregister, (unsigned, void (*)(void *), void *)) \
	X(0, void, rb_postponed_job_trigger, (unsigned)) \
	X(1, void *, dlopen, (const char *, int))

#define MEMBER(is_needed, result, name, parameters) \
	result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
static struct {
	FUNCTIONS(MEMBER)
	const value *program_name; /* set once Ruby has defined its classes */
	const value *ractor_class;
	const char *version;
	struct tk_loaded_object object;
} ruby;

static struct {
	bool is_awaited;
	bool is_hooked;
	bool follows_moves;
	struct tk_countdown countdown;
	struct tk_hook_addresses objects;
	value last_object;
	uint64_t id_at_gc_start;
} shared;

static bool find_ruby(void)
{
	bool has_all = (ruby.version = tk_find_symbol("ruby_version", false, &ruby.object)) &&
	               (ruby.program_name = tk_find_symbol("rb_argv0", false, NULL)) &&
	               (ruby.ractor_class = tk_find_symbol("rb_cRactor", false, NULL));

#define FIND(is_needed, result, name, parameters) \
	has_all = has_all && ((ruby.name = tk_find_symbol(#name, false, NULL)) || !(is_needed));
	FUNCTIONS(FIND)
	return has_all && (ruby.rb_postponed_job_trigger || ruby.rb_postponed_job_register_one);
}

static void run_job(void *nothing);

/* It is safe even in a signal handler. */
static void ask_for_job(void)
{
	if (!ruby.rb_postponed_job_trigger) {
		ruby.rb_postponed_job_register_one(0, run_job, NULL);
		return;
	}
	unsigned handle = ruby.rb_postponed_job_preregister(0, run_job, NULL);
	if (handle != UINT32_MAX)
		ruby.rb_postponed_job_trigger(handle);
}

static const value *words_of(value object)
{
	return tk_map_pointer(object);
}

/* The VM's own objects have no class. */
static value class_of(value object)
{
	return (words_of(object)[0] & TK_RUBY_TYPE_MASK) >= TYPE_IMEMO ? 0 : words_of(object)[1];
}

static void name_class(const struct tk_hook_allocation *allocation, char *name)
{
	value class =
		class_of(allocation->mem_addr) ? ruby.rb_class_real(class_of(allocation->mem_addr)) : 0;
	value path = class ? ruby.rb_class_path_cached(class) : 0;
	bool is_string = path > 64 && path % sizeof(value) == 0;
	const char *text = is_string ? ruby.rb_string_value_ptr(&path) : "[internal]";

	if (class && (!is_string || *text == '#'))
		text = "[anonymous]";
	memcpy(name, text, strnlen(text, TK_RING_CLASS_SIZE - 1));
}

static void on_free(__attribute__((unused)) value data, void *event)
{
	value object = ruby.rb_tracearg_object(event);
	uint64_t id = tk_addresses_may_have(&shared.objects, object)
	                  ? tk_addresses_take(&shared.objects, object)
	                  : 0;

	if (id)
		tk_ring_tell((struct tk_heap_change){ TK_HEAP_FREE, id });
}

static void on_gc_start(__attribute__((unused)) value data, __attribute__((unused)) void *event)
{
	shared.id_at_gc_start = tk_hook_last_id();
}

static void on_gc_end(__attribute__((unused)) value data, __attribute__((unused)) void *event)
{
	tk_ring_tell((struct tk_heap_change){ TK_HEAP_COLLECTED, shared.id_at_gc_start });
}

static void on_new(value data, void *event);

static const struct {
	hook *function;
	uint32_t event;
} hooks[] = {
	{ on_gc_start, EVENT_GC_START },
	{ on_gc_end, EVENT_GC_END_SWEEP },
	{ on_free, EVENT_FREEOBJ },
	{ on_new, EVENT_NEWOBJ },
};
#define HOOKS_ON_OBJECTS 2

static void unhook(void)
{
	for (size_t i = 0; shared.is_hooked && i < TK_COUNT(hooks); i++)
		ruby.rb_remove_event_hook(hooks[i].function);
	shared.is_hooked = false;
}

static __attribute__((noinline, cold)) void sample_object(value object, uint64_t size)
{
	if (!tk_ring_is_open()) {
		unhook();
		return;
	}
	if (!tk_countdown_passes(&shared.countdown, size, false))
		return;
	uint64_t id = tk_hook_sample(&(struct tk_hook_allocation){
		size, object, class_of(object), TK_ALLOCATION_IS_COLLECTED, name_class });
	if (!id)
		return;
	uint64_t stale_id = tk_addresses_take(&shared.objects, object);
	if (stale_id)
		tk_ring_tell((struct tk_heap_change){ TK_HEAP_FREE, stale_id });
	if (!tk_addresses_add(&shared.objects, object, id))
		tk_ring_tell((struct tk_heap_change){ TK_HEAP_FREES_LOST });
}

/* Before 3.3 such a hook crashes a Ractor that is starting (Ruby's bug 18464). Later it would not
 * hear of the collections that other Ractors run. */
static __attribute__((noinline, cold)) void make_way_for_ractor(void)
{
	unhook();
	tk_ring_note(TK_RING_RUBY_HAS_RACTORS);
	tk_ring_tell((struct tk_heap_change){ TK_HEAP_COLLECTOR_LOST });
}

static void on_new(__attribute__((unused)) value data, void *event)
{
	value object = shared.last_object = ruby.rb_tracearg_object(event);
	uint64_t size = ruby.rb_gc_obj_slot_size ? ruby.rb_gc_obj_slot_size(object) : SLOT_BYTES;

	if (__builtin_expect(words_of(object)[1] == *ruby.ractor_class, 0) && class_of(object))
		make_way_for_ractor();
	else if (__builtin_expect(size < shared.countdown.left, 1))
		shared.countdown.left -= size;
	else
		sample_object(object, size);
}

/* The page of an object whose free went unheard may be gone. */
static uint64_t locate(uint64_t object)
{
	value flags = 0;

	tk_hook_read(object, &flags, sizeof(flags));
	return (flags & TK_RUBY_TYPE_MASK) == TYPE_MOVED ? ruby.rb_gc_location(object) : object;
}

static void after_compaction(__attribute__((unused)) void *pointer)
{
	if (shared.is_hooked)
		tk_addresses_move(&shared.objects, locate);
}

static void follow_moves(void)
{
	/* An rb_data_type_t. */
	static const struct {
		const char *name;
		void (*mark)(void *), (*free)(void *), (*size)(void *), (*compact)(void *);
		void *rest[16];
	} type = { "Takibi's objects", .compact = after_compaction };

	if (!shared.follows_moves)
		ruby.rb_gc_register_mark_object(ruby.rb_data_typed_object_wrap(0, &shared, &type));
	shared.follows_moves = true;
}

static uint32_t flags_for(uint64_t caller_mem_addr)
{
	if (!shared.is_hooked || !tk_loaded_object_has(&ruby.object, caller_mem_addr))
		return 0;
	return TK_ALLOCATION_IS_COLLECTED |
	       (ruby.ruby_thread_has_gvl_p() ? TK_ALLOCATION_AWAITS_CLASS : 0);
}

static void after_sample(uint64_t id, const struct tk_hook_allocation *allocation)
{
	if (!(allocation->flags & TK_ALLOCATION_AWAITS_CLASS))
		return;
	tk_ruby_owner_seek(id, allocation->mem_addr, shared.last_object);
	ask_for_job();
}

/* An extension must be patched before it is used. Ruby names it by its whole path. */
static void *hook_dlopen(const char *path, int flags)
{
	if (shared.is_hooked)
		ask_for_job();
	return ruby.dlopen(path, flags);
}

static void patch_dlopen(bool is_undone)
{
	void *ends[] = { (void *)ruby.dlopen, (void *)hook_dlopen };

	if (!TK_IS_PRELOADED)
		tk_patch_all(&(struct tk_patch){ "dlopen", ends[is_undone], ends[!is_undone],
		                                 .only_mem_addr = ruby.object.start_mem_addr },
		             1);
}

/* Names are read first, since a collection can take away the proof of them. */
static void collect(__attribute__((unused)) value data)
{
	if (!shared.follows_moves || !tk_ring_is_open())
		return;
	tk_ring_drain();
	ruby.rb_gc();
}

void tk_ruby_hooks_start(void)
{
	static const struct tk_hook_listener listener = { NULL, flags_for, after_sample };

	if (shared.is_hooked || !find_ruby() ||
	    !tk_addresses_reset(&shared.objects, tk_ring_interval()))
		return;
	tk_ring_await_recipe();
	bool is_unsafe =
		strncmp(ruby.version, "3.2.", 4) == 0 && ruby.version[4] < '3' && !ruby.version[5];
	if (is_unsafe)
		tk_ring_note(TK_RING_RUBY_IS_UNSAFE);
	/* At an exit the gem stops in a finalizer, where Ruby 4.0 does not collect. */
	if (!TK_IS_PRELOADED && !shared.follows_moves)
		ruby.rb_set_end_proc(collect, 0);
	follow_moves();
	patch_dlopen(false);
	shared.countdown = (struct tk_countdown){ 0 };
	for (size_t i = 0; i < TK_COUNT(hooks) - (is_unsafe ? HOOKS_ON_OBJECTS : 0); i++)
		ruby.rb_add_event_hook2(hooks[i].function, hooks[i].event, 0, HOOK_IS_SAFE_AND_RAW);
	shared.is_hooked = true;
	tk_allocators_listen(&listener);
}

void tk_ruby_hooks_stop(bool collects)
{
	tk_ruby_owner_tell();
	if (collects)
		collect(0);
	unhook();
	if (ruby.dlopen)
		patch_dlopen(true);
}

/* After the program's own at_exit blocks. What Ruby frees from here on was held to the end. */
static void at_exit(__attribute__((unused)) value data)
{
	tk_ruby_hooks_stop(true);
	tk_ring_tell((struct tk_heap_change){ TK_HEAP_ENDED });
	tk_ring_drain();
	tk_ring_close();
}

static void run_job(__attribute__((unused)) void *nothing)
{
	int saved = errno;

	if (shared.is_awaited) {
		shared.is_awaited = false;
		tk_ruby_hooks_start();
		ruby.rb_set_end_proc(at_exit, 0);
	}
	tk_ruby_owner_tell();
	if (!TK_IS_PRELOADED && shared.is_hooked)
		tk_allocators_patch();
	errno = saved;
}

static bool has_started(void)
{
	if (!*ruby.program_name || !ruby.ruby_thread_has_gvl_p())
		return false;
	ask_for_job();
	return true;
}

void tk_ruby_hooks_await(void)
{
	static const struct tk_hook_listener listener = { has_started, flags_for, after_sample };

	if ((shared.is_awaited = find_ruby()))
		tk_allocators_listen(&listener);
}

void tk_ruby_hooks_after_fork(void)
{
	shared.countdown = (struct tk_countdown){ 0 };
	tk_ruby_owner_forget();
}
