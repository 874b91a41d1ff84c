/* The options for -e alloc, and what a launched command needs for it: takibi's libraries in files
 * that it can load, and an environment that names them. Main thread only. */
#pragma once

#include "cli/options/java.h"
#include "source/alloc/options.h"

struct tk_alloc_choice {
	struct tk_alloc_options options;
	const char *needs_event; /* an option that was given, or NULL */
	struct tk_listener listener;
	struct tk_buffer java_flag;
};

#define TK_ALLOC_CHOICE_USUAL \
	{ \
		.options.interval = TK_USUAL_ALLOC_INTERVAL, .listener = TK_LISTENER_CLOSED \
	}

void tk_alloc_choice_clear(struct tk_alloc_choice *choice);
struct tk_option_group tk_alloc_choice_options(struct tk_alloc_choice *choice);

/* For a settled target, before `java` is settled. It changes our environment. */
bool tk_alloc_choice_settle(struct tk_alloc_choice *choice, struct tk_record_options *wanted,
                            const struct tk_target *target, struct tk_java_launch *java,
                            struct tk_error *err);
