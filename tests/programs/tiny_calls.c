/* Spends its time on calls, returns, and the making of small frames. */
#include "spin.h"

KEEP static long inner(long n)
{
	__asm__ volatile("" : : : "rbx", "r12");
	return n + 1;
}

KEEP static long outer(long n)
{
	return inner(n) ^ n;
}

int main(void)
{
	for (long n = 0; seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.4;) {
		for (int i = 0; i < 100000; i++)
			n = outer(n) + i;
	}
	return 0;
}
