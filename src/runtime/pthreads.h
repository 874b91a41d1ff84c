/* The struct that a pthread_t points at, in glibc and in musl. Any thread. */
#pragma once

#include "process/remote.h"
#include "runtime/arch/arch.h"

/* False if that is no pthread_t. */
bool tk_pthread_find_layout(const struct tk_remote *remote, uint64_t handle,
                            struct tk_pthread_layout *layout);

/* Its thread pointer if it is the first thread of its process, or else 0. */
uint64_t tk_pthread_first_pointer(const struct tk_remote *remote, uint64_t handle,
                                  const struct tk_pthread_layout *layout);
