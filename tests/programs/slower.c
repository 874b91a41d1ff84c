/* slower FACTOR: works for two seconds, of which 30% are in a function that FACTOR makes slower. */
#include <stdlib.h>

#include "spin.h"

INLINE void work(double seconds)
{
	for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
	     seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)
		STAY();
}

static KEEP void changes(double factor)
{
	work(0.006 * factor);
}

static KEEP void stays(void)
{
	work(0.014);
}

int main(int argc, char **argv)
{
	for (int round = 0; argc > 1 && round < (argc > 2 ? strtol(argv[2], NULL, 10) : 100); round++) {
		changes(strtod(argv[1], NULL));
		stays();
	}
	return 0;
}
