/* The postponed job, which Ruby runs at a safe point. */
#include <ruby.h>
#include <ruby/debug.h>

#include "sources.h"

static _Atomic bool is_due;

/* Any Ractor may be the one to run it. */
static void run(__attribute__((unused)) void *data)
{
	if (!tk_rb_batch_is_here())
		return;
	is_due = false;
	tk_rb_ticker_tick();
	tk_rb_batch_flush();
}

void tk_rb_job_ask(void)
{
	is_due = true;
#ifdef HAVE_RB_POSTPONED_JOB_PREREGISTER
	rb_postponed_job_handle_t handle = rb_postponed_job_preregister(0, run, NULL);

	if (handle != POSTPONED_JOB_HANDLE_INVALID)
		rb_postponed_job_trigger(handle);
#else
	rb_postponed_job_register_one(0, run, NULL);
#endif
}

/* Ruby tells only the thread that ran last of a job, and that one may have ended. */
void tk_rb_job_remind(void)
{
	if (is_due)
		tk_rb_job_ask();
}

void tk_rb_job_cancel(void)
{
	is_due = false;
}
