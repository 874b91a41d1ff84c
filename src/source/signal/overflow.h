/* Lets a handler run on the threads' own stacks, in a program that survives their overflow by
 * handling SIGSEGV on an alternate stack, as Ruby does.
 *
 * Near a stack's end there is no room for the kernel's signal frame, or for the handler. Either
 * gives a SIGSEGV that the program would take for a crash. So a handler goes in front of the
 * program's, which drops those two and passes on every other. It stays installed. */
#pragma once

#include <signal.h>

/* Changes the action so that its handler is skipped when the stack is nearly full. It does nothing
 * if the program does not handle overflows. One thread at a time, and always the same handler. */
void tk_overflow_protect(struct sigaction *action);
