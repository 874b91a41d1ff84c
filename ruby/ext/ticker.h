/* Has Ruby run a job at its next safe point, once a period. It sends no signal. A process has one
 * at a time, and these need the GVL. */
#pragma once

#include "extension.h"

bool tk_ticker_start(uint64_t period_ns, void (*job)(void *context), void *context,
                     struct tk_error *err);
/* For a thread that has just got the GVL: it runs the job too, if that is still due. */
void tk_ticker_remind(void);
/* The job is not run after this. It does nothing if none is going. */
void tk_ticker_stop(void);
