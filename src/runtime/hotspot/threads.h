/* The Java names of one JVM's threads. One thread at a time. */
#pragma once

#include "runtime/hotspot/objects.h"

/* Zeroed, it is empty. */
struct tk_hotspot_threads {
	struct tk_hotspot_objects objects;
	struct tk_map by_tid;
	struct tk_map listed; /* JavaThreads, by their ids in the JVM's own namespace */
	uint64_t listed_ns;
};

void tk_hotspot_threads_clear(struct tk_hotspot_threads *threads);

/* "" if it has none that can be read. Valid until the next call. */
const char *tk_hotspot_thread_name(struct tk_hotspot_threads *threads,
                                   const struct tk_hotspot_vm *vm, pid_t tid);
