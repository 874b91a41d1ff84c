/* Markers for collections and for waits for the GVL. These hooks may not touch objects. */
#include "extension.h"

#include <ruby/debug.h>
#include <ruby/thread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/hash.h"
#include "source/notes.h"

/* Lazy sweeping and I/O make thousands a second that are shorter. */
#define SHORTEST_NS 100000

static _Thread_local uint64_t gc_since_ns;

static void mark_since(const char *name, uint64_t since_ns, VALUE thread)
{
	if (since_ns && tk_now_ns() - since_ns >= SHORTEST_NS)
		tk_notes_add(TK_EVENT_MARK, &(struct tk_note){ name, "", since_ns, tk_rb_owner(thread) });
}

static void on_gc(rb_event_flag_t event, __attribute__((unused)) VALUE data,
                  __attribute__((unused)) VALUE self, __attribute__((unused)) ID id,
                  __attribute__((unused)) VALUE class)
{
	if (event == RUBY_INTERNAL_EVENT_GC_EXIT)
		mark_since("garbage collection", gc_since_ns, rb_thread_current());
	gc_since_ns = event == RUBY_INTERNAL_EVENT_GC_ENTER ? tk_now_ns() : 0;
}

void tk_rb_watch_gc(bool watches)
{
	rb_remove_event_hook(on_gc);
	if (watches)
		rb_add_event_hook(on_gc, RUBY_INTERNAL_EVENT_GC_ENTER | RUBY_INTERNAL_EVENT_GC_EXIT, Qnil);
}

#ifdef HAVE_RB_INTERNAL_THREAD_ADD_EVENT_HOOK
/* Since when it is watched, or 0. */
static _Atomic uint64_t gvl_watched_ns;

#ifdef HAVE_RB_INTERNAL_THREAD_SPECIFIC_KEY_CREATE
#define WAITERS 4096
#define WAITERS_TO_TRY 8

/* From 3.3, one thread can be made ready by another, and resume on a third of the kernel's. Ruby
 * has keys for such data, but refuses to make the first of them beside a second Ractor. */
static struct waiter {
	_Atomic VALUE thread; /* 0 if it is free */
	_Atomic uint64_t ready_ns;
} waiters[WAITERS];

static struct waiter *find_waiter(VALUE thread, VALUE from, VALUE to)
{
	for (size_t i = 0; i < WAITERS_TO_TRY; i++) {
		struct waiter *waiter = &waiters[(tk_hash_u64(thread) + i) % WAITERS];
		VALUE found = waiter->thread;

		if (found == from && atomic_compare_exchange_strong(&waiter->thread, &found, to))
			return waiter;
	}
	return NULL;
}

static VALUE trade_ready_time(const rb_internal_thread_event_data_t *data, uint64_t *time_ns)
{
	VALUE thread = data->thread;
	struct waiter *waiter = find_waiter(thread, thread, thread);
	bool is_ready = *time_ns;

	if (!waiter && is_ready)
		waiter = find_waiter(thread, 0, thread);
	if (waiter)
		*time_ns = atomic_exchange(&waiter->ready_ns, *time_ns);
	if (waiter && !is_ready)
		waiter->thread = 0;
	return thread;
}
#else
/* A thread that is starting or ending has no Thread to be asked for. */
static VALUE trade_ready_time(__attribute__((unused)) const rb_internal_thread_event_data_t *data,
                              uint64_t *time_ns)
{
	static _Thread_local uint64_t ready_ns;

	tk_swap(ready_ns, *time_ns);
	return ruby_native_thread_p() ? rb_thread_current() : Qnil;
}
#endif

static void on_gvl(rb_event_flag_t event, const rb_internal_thread_event_data_t *data,
                   __attribute__((unused)) void *context)
{
	uint64_t watched_ns = gvl_watched_ns;

	/* A wait that outlasts the watch still gives its place back. */
	if (!watched_ns && event == RUBY_INTERNAL_THREAD_EVENT_READY)
		return;
	uint64_t time_ns = event == RUBY_INTERNAL_THREAD_EVENT_READY ? tk_now_ns() : 0;
	VALUE thread = trade_ready_time(data, &time_ns);
	if (event == RUBY_INTERNAL_THREAD_EVENT_RESUMED && watched_ns && time_ns >= watched_ns &&
	    RTEST(thread))
		mark_since("waiting for GVL", time_ns, thread);
}

/* The hook stays: taking it out needs a lock that a fork can leave held. */
void tk_rb_watch_gvl(bool watches)
{
	static bool is_hooked;

	gvl_watched_ns = watches && is_hooked ? tk_now_ns() : 0;
	if (!watches || is_hooked)
		return;
	rb_internal_thread_add_event_hook(
		on_gvl, RUBY_INTERNAL_THREAD_EVENT_READY | RUBY_INTERNAL_THREAD_EVENT_RESUMED, NULL);
	is_hooked = true;
	gvl_watched_ns = tk_now_ns();
}
#else
void tk_rb_watch_gvl(__attribute__((unused)) bool watches)
{
}
#endif
