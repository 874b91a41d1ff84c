/* Works on a stack of its own making. */
#include <stdlib.h>
#include <ucontext.h>

#include "spin.h"

static KEEP void leaf(void)
{
	SPIN(0.3);
}

static KEEP void coroutine(void)
{
	leaf();
	STAY();
}

int main(void)
{
	static char stack[1 << 16];
	ucontext_t home;
	ucontext_t away;

	getcontext(&away);
	away.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	away.uc_link = &home;
	makecontext(&away, coroutine, 0);
	return swapcontext(&home, &away);
}
