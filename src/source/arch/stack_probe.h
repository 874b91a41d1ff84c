/* The machine code behind overflow.h. All of it is for signal handlers. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* A handler that uses no stack. It reads the pages that tk_probed_handler will need, and then goes
 * on to that. A thread with no alternate stack could not survive a fault, and is not probed. */
void tk_probing_handler(int number, siginfo_t *info, void *context);
extern void (*tk_probed_handler)(int number, siginfo_t *info, void *context);

/* These take the context of a SIGSEGV. If the fault was a probe's, this makes the probing handler
 * return at once. */
bool tk_abandon_probe(void *context);
/* Whether the kernel sent it because the stack had no room for another signal's frame. */
bool tk_is_undelivered_signal(const siginfo_t *info, const void *context);
