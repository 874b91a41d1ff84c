/* The options that say how to sample, for the commands that make recordings. Main thread only. */
#pragma once

#include "cli/options/java.h"

#define TK_OPTION_SAMPLER TK_LONG_ONLY

/* All but -F, whose default each command states in a table of its own, for this to take. */
struct tk_option_group tk_sampling_options(struct tk_record_options *wanted);
bool tk_sampling_take(void *context, int id, const char *argument, struct tk_error *err);
struct tk_option_group tk_sampling_java_options(struct tk_java_launch *java);

/* Checks them, and fills in the event. `wants_time` is for another option that needs it to be time.
 */
bool tk_sampling_settle(struct tk_record_options *wanted, bool wants_time, struct tk_error *err);
