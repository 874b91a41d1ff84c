/* This process's own memory, for while it samples itself. It is read through /proc, which unlike
 * memcpy() stops at a page that has gone. process_vm_readv() would too, but a seccomp filter can
 * kill its caller. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* One thread at a time, and only while none reads. The second also serves a forked child, which
 * would otherwise read its parent. */
bool tk_own_memory_open(struct tk_error *err);
void tk_own_memory_close(void);

/* These are for any thread, and for a signal handler. While it is open, no other process is read.
 */
bool tk_own_memory_is_open(void);
/* Copies up to the first page that cannot be read, and returns how many bytes that was. */
size_t tk_own_memory_read(uint64_t mem_addr, uint8_t *bytes, size_t len);
/* The same for whole words that cannot go, such as those of the calling thread's own stacks. It
 * makes no system call. */
void tk_own_live_read(uint64_t mem_addr, void *words, size_t len);
