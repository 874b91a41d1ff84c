/* Built with LIBRARY: assembly whose symbols have no size. Otherwise a program that calls it. */
#ifdef LIBRARY
__asm__(".text\n"
        ".globl exported, calls_hidden\n.type exported, @function\n.type calls_hidden, @function\n"
        "calls_hidden: push %rbx\n call hidden\n pop %rbx\n ret\n"
        "exported: test %rdi, %rdi\n jnz 1f\n ret\n"
        "1: dec %rdi\n jnz 1b\n ret\n"
        "hidden: dec %rdi\n jnz hidden\n ret\n");
#else
#include "spin.h"

void exported(long count);
void calls_hidden(long count);

int main(void)
{
	while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.4) {
		exported(1000000);
		calls_hidden(1000000);
	}
	return 0;
}
#endif
