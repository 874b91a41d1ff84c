/* Checking watches from user space. See event/watch.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "event/watch.h"

/* Whether the word has its value now. `tid` is any thread of the lock's process. While own_memory.h
 * is open, a signal handler may call these. */
bool tk_watch_holds(const struct tk_watch *watch, pid_t tid);

/* Gives the addresses of the locks that the thread holds now, and zeros for the rest. */
void tk_watches_check(const struct tk_watches *watches, pid_t tid,
                      uint64_t held[TK_WATCHES_A_THREAD]);
