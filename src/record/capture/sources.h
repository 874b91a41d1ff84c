/* The sources of one recording, as one. Each call goes to all of them that have it. One thread at a
 * time. */
#pragma once

#include "source/source.h"

#define TK_MOST_SOURCES 20

/* Zeroed, it is empty. */
struct tk_sources {
	struct tk_source *at[TK_MOST_SOURCES];
	size_t len;
	uint32_t metric_count;
	size_t thread_size; /* of the state that they keep for each thread */
};

/* Adds one. Its metric, if it brings any, gets the next id. NULL on failure. */
struct tk_source *tk_sources_open(struct tk_sources *sources, const struct tk_source_ops *ops,
                                  const struct tk_source_setup *setup, struct tk_error *err);
void tk_sources_close(struct tk_sources *sources);

bool tk_sources_follow(const struct tk_sources *sources, pid_t pid, pid_t tid,
                       struct tk_error *err);
void tk_sources_set_running(const struct tk_sources *sources, bool running);

/* Sleeps until one of them has work, wake_fd is readable, or either time has come. Returns whether
 * the poll is due. */
bool tk_sources_sleep(const struct tk_sources *sources, int wake_fd, uint64_t until_ns,
                      uint64_t poll_ns);

/* These give each new sample its source's metric. */
void tk_sources_after_poll(const struct tk_sources *sources, struct tk_events *events);
void tk_sources_collect(const struct tk_sources *sources, struct tk_events *events);
void tk_sources_cut(const struct tk_sources *sources, uint64_t tick, struct tk_events *events);

/* False if the event is to be left out. */
bool tk_sources_observe(const struct tk_sources *sources, struct tk_event *event);
void tk_sources_set_recipe(const struct tk_sources *sources, const struct tk_recipe_change *change,
                           struct tk_events *events);

uint64_t tk_sources_cpu_time_ns(const struct tk_sources *sources);
/* A new descriptor for struct tk_kernel_names, or -1. */
int tk_sources_kernel_name_program(const struct tk_sources *sources);

/* The losses of all, and each flag that any has set. Its poll is the most frequent that any needs.
 */
struct tk_source tk_sources_summed(const struct tk_sources *sources);
