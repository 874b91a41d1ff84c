/* Go's own heap profile, polled from outside. The runtime counts the samples of each stack and size
 * in a *bucket*: all that were allocated, and as of a recent collection, those that are live. One
 * thread at a time. */
#pragma once

#include "source/source.h"

/* Zeroed but for the setup, it is empty. */
struct tk_go_heaps {
	const struct tk_source_setup *setup;
	uint64_t since_ns; /* when sampling began */
	struct tk_map by_pid;
	uint64_t next_poll_ns;
};

/* It puts back the rates that it has set. */
void tk_go_heaps_clear(struct tk_go_heaps *heaps);

void tk_go_heaps_poll(struct tk_go_heaps *heaps, struct tk_events *events);

/* Whether it is a Go program whose profile is known to be off, or cannot be read. */
bool tk_go_heaps_lack(const struct tk_go_heaps *heaps, pid_t pid);
