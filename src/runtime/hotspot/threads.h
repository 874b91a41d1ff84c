/* One JVM's threads, and their Java names. One thread at a time. */
#pragma once

#include "runtime/hotspot/objects.h"

/* Zeroed, it is empty. */
struct tk_hotspot_threads {
	struct tk_hotspot_objects objects;
	struct tk_aging aging;
	struct tk_map by_tid;
	struct tk_map listed; /* JavaThreads, by their ids in the JVM's own namespace */
	uint64_t listed_ns;
};

void tk_hotspot_threads_clear(struct tk_hotspot_threads *threads);

/* "" if it has none that can be read. Valid until the next call. */
const char *tk_hotspot_thread_name(struct tk_hotspot_threads *threads,
                                   const struct tk_hotspot_vm *vm, pid_t tid);

/* Its JavaThread, or 0. One struct serves for this or for names, not both. */
uint64_t tk_hotspot_find_thread(struct tk_hotspot_threads *threads, const struct tk_hotspot_vm *vm,
                                pid_t tid);

/* Brings `listed` nearly up to date, and returns it. */
const struct tk_map *tk_hotspot_list_threads(struct tk_hotspot_threads *threads,
                                             const struct tk_hotspot_vm *vm);

/* The id of a JavaThread in the JVM's own namespace, or 0. */
pid_t tk_hotspot_inner_tid(const struct tk_hotspot_vm *vm, uint64_t mem_addr);
