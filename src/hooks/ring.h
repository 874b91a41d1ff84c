/* The process's end of its ring to takibi.
 *
 * Everything in this folder runs inside the target, in the middle of its calls to malloc. So it
 * allocates nothing, takes no lock, and reaches the kernel through syscall(), which is no point of
 * cancellation. It is linked against no libc, and asks only for names that glibc and musl both
 * have. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "event/alloc_ring.h"

/* The library that LD_PRELOAD names is built with this set. The JVM's agent and the gem come later,
 * and change the addresses that other code calls. */
#ifndef TK_IS_PRELOADED
#define TK_IS_PRELOADED 0
#endif

/* False unless the text is as TK_HOOK_VARIABLE describes. */
bool tk_hook_config_parse(struct tk_hook_config *config, const char *text);

/* It does not wait for takibi. In a forked child it replaces the parent's ring. */
bool tk_ring_open(const struct tk_hook_config *config, uint64_t notes);
/* Not for between tk_ring_enter() and tk_ring_leave(). */
void tk_ring_close(void);
/* For a forked child: lets go of the parent's ring. Returns whether there was one. */
bool tk_ring_forget(void);

/* False from the moment that takibi stops reading. It closes the ring then. */
bool tk_ring_is_open(void);
uint64_t tk_ring_interval(void);
/* It changes with each opening, and is never 0 after the first. */
extern _Atomic uint32_t tk_ring_generation;

/* The ring, which stays mapped until tk_ring_leave(); or NULL, and then there is no need to leave.
 */
struct tk_alloc_ring *tk_ring_enter(void);
void tk_ring_leave(void);

/* Room for a record, or NULL. If the ring is full it waits, but only while takibi keeps reading. */
struct tk_ring_record *tk_ring_reserve(struct tk_alloc_ring *ring, enum tk_ring_record_type type,
                                       size_t size, uint64_t *position);
void tk_ring_commit(struct tk_ring_record *record, uint64_t position);

/* These enter and leave by themselves, and leave errno alone. */
void tk_ring_tell(struct tk_heap_change change);
void tk_ring_note(enum tk_ring_note note);
/* Before an exit: waits until takibi has read from the process what its samples need. */
void tk_ring_drain(void);
/* For a runtime that has just started: waits until takibi has said how to copy its frames. */
void tk_ring_await_recipe(void);

/* Zeroed memory that the hooks do not see, or NULL. */
void *tk_hook_map(size_t size);
