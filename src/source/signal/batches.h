/* When the `signal` sampler's copies are collected. Waking a thread costs more than a sample does,
 * so they wait for the next poll.
 *
 * Polls are frequent because new code must be named before it can be freed. While there is no
 * *news*, such as code or a thread that is met for the first time, they are put off. A handler that
 * has news then asks for one at once. For the capture thread, but for tk_batches_tell_news(). */
#pragma once

#include <stdatomic.h>

#include "source/source.h"

struct tk_batches {
	struct tk_thread_poll *polling;
	uint64_t period_ns;
	int wake_fd; /* -1 if polls are never put off */
	uint64_t frequent_until_ns;
	bool is_before_poll; /* news has woken the capture thread, and its poll comes next */
	atomic_bool has_news;
	atomic_bool is_put_off;
};

/* `hears_news` says that handlers will tell of all new code. */
void tk_batches_open(struct tk_batches *batches, const struct tk_source_setup *setup,
                     bool hears_news);
/* Also for a forked child. */
void tk_batches_close(struct tk_batches *batches);

/* For a signal handler. */
void tk_batches_tell_news(struct tk_batches *batches);

/* Polls are not put off for that long. */
void tk_batches_keep_frequent(struct tk_batches *batches, uint64_t duration_ns);

/* These are for each turn. The second is false if the copies are to wait for a poll. */
void tk_batches_after_sleep(struct tk_batches *batches, struct tk_waking_cause cause);
bool tk_batches_begin_collecting(struct tk_batches *batches);
