/* mode: :memory. It is the same hooks that `takibi record -e alloc` preloads, here patched into a
 * running process, with the recorder in that process too. */
#include "heap.h"

#include "hooks/allocators.h"
#include "hooks/ruby.h"

static struct tk_listener listener = TK_LISTENER_CLOSED;
static struct tk_alloc_options options = { .listener = &listener };

const struct tk_alloc_options *tk_rb_memory_prepare(uint64_t interval, struct tk_error *err)
{
	tk_listener_close(&listener);
	options.interval = interval;
	return tk_listener_open(&listener, interval, NULL, err) ? &options : NULL;
}

bool tk_rb_memory_start(struct tk_error *err)
{
	uint64_t notes = tk_allocators_prepare(options.interval);

	if (!notes || !tk_ring_open(&listener.config, notes))
		return tk_fail(err, errno, "cannot make a ring for samples of memory");
	tk_ruby_hooks_start();
	tk_allocators_patch();
	return true;
}

void tk_rb_memory_stop(bool collects)
{
	tk_ruby_hooks_stop(collects);
	tk_allocators_unpatch();
	tk_ring_close();
}

/* The parent's recorder may have been changing the list of callers. */
void tk_rb_memory_after_fork(void)
{
	tk_close(&listener.fd);
	listener = (struct tk_listener)TK_LISTENER_CLOSED;
	tk_ring_forget();
	tk_allocators_after_fork();
	tk_ruby_hooks_after_fork();
}
