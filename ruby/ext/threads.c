/* Has each of Ruby's threads sampled from its start. The hook stays: taking it out needs a lock
 * that a fork can leave held. */
#include "sources.h"

#include <ruby/thread.h>

#include "source/signal/self.h"

#ifdef HAVE_RB_INTERNAL_THREAD_ADD_EVENT_HOOK
/* Unlike the event for a start, this one always runs on the thread that it is about. */
static void on_resumed(__attribute__((unused)) rb_event_flag_t event,
                       __attribute__((unused)) const rb_internal_thread_event_data_t *data,
                       __attribute__((unused)) void *context)
{
	tk_self_add_thread();
	tk_rb_job_remind();
}

static void add_hook(void)
{
	rb_internal_thread_add_event_hook(on_resumed, RUBY_INTERNAL_THREAD_EVENT_RESUMED, NULL);
}
#else
static void on_begin(__attribute__((unused)) rb_event_flag_t event,
                     __attribute__((unused)) VALUE data, __attribute__((unused)) VALUE self,
                     __attribute__((unused)) ID id, __attribute__((unused)) VALUE class)
{
	tk_self_add_thread();
}

/* It hears of this Ractor's threads only. */
static void add_hook(void)
{
	rb_add_event_hook(on_begin, RUBY_EVENT_THREAD_BEGIN, Qnil);
}
#endif

void tk_rb_watch_threads(void)
{
	static bool is_hooked;

	if (!is_hooked)
		add_hook();
	is_hooked = true;
}
