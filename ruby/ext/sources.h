/* The sources that go through Ruby's public API, and so have Ruby's frames only. The recorder opens
 * them, and they put their samples into the batch. A process has one of each at a time. */
#pragma once

#include "batch.h"

/* One new object in a period, and every call of a method. */
extern const struct tk_source_ops tk_rb_source_allocations;
extern const struct tk_source_ops tk_rb_source_calls;
/* Time, where the core cannot read this Ruby's frames. It sends no signal. */
extern const struct tk_source_ops tk_rb_source_ticker;

/* With the GVL: hook those of the sources that are open into Ruby, or take them out. */
void tk_rb_counters_start(void);
void tk_rb_counters_stop(void);
void tk_rb_ticker_start(void);

/* With the GVL: samples the time since the last tick, if that source is open. */
void tk_rb_ticker_tick(void);

/* For a forked child: forget the parent's sources. */
void tk_rb_counters_after_fork(void);
void tk_rb_ticker_after_fork(void);

/* Has Ruby tick and flush the batch at its next safe point. Any thread, and any hook. */
void tk_rb_job_ask(void);
/* For a thread that has just got the GVL: it runs the job too, if that is still due. */
void tk_rb_job_remind(void);
void tk_rb_job_cancel(void);
