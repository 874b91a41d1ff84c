/* The options that say where and how to push. Main thread only. */
#pragma once

#include "cli/options/options.h"
#include "net/pusher.h"

/* Zeroed, it has no URL. */
struct tk_push_choice {
	struct tk_push_options options;
	bool has_max_age;
	bool has_any; /* of the options */
	struct tk_buffer url;
	char *secrets[2];
};

void tk_push_choice_clear(struct tk_push_choice *choice);
struct tk_option_group tk_push_choice_options(struct tk_push_choice *choice);

/* Completes the options for this URL, which may be NULL. It takes the credentials out of our
 * environment, so that no command inherits them. */
bool tk_push_choice_settle(struct tk_push_choice *choice, const char *url, struct tk_error *err);

/* Prints what the pusher has to tell. */
void tk_say_notices(struct tk_pusher *pusher);
