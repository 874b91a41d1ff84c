/* The struct that a pthread_t points at, in glibc and in musl. Any thread. */
#pragma once

#include "process/remote.h"

struct tk_pthread_layout {
	uint16_t to_thread_pointer; /* from the struct's start */
	int16_t dtv_slot; /* from the thread pointer, to where the table of TLS blocks is named */
	/* The offsets of members. glibc has the values of the first keys in the struct, and at `keys`
	 * an array of pointers to such blocks. musl has no first_keys, and one pointer. */
	uint16_t tid;
	uint16_t first_keys;
	uint16_t keys;
	uint16_t mutex_size;
};

/* False if that is no pthread_t. */
bool tk_pthread_find_layout(const struct tk_remote *remote, uint64_t handle,
                            struct tk_pthread_layout *layout);

/* Its thread pointer if it is the first thread of its process, or else 0. */
uint64_t tk_pthread_first_pointer(const struct tk_remote *remote, uint64_t handle,
                                  const struct tk_pthread_layout *layout);
