/* random_calls DEPTH SECONDS SEED: works under DEPTH frames, each of which is one of two functions
 * by chance. It takes another way every few microseconds, so no two samples have the same stack. */
#include <stdlib.h>

#include "spin.h"

static void heads(int depth);
static void tails(int depth);

KEEP static void work(__attribute__((unused)) int depth)
{
	COUNT_TO(100000);
}

#define CALL_EITHER(depth) (!(depth) ? work : lrand48() >> 30 ? heads : tails)(depth)

KEEP static void heads(int depth)
{
	CALL_EITHER(depth - 1);
	STAY();
}

KEEP static void tails(int depth)
{
	CALL_EITHER(depth - 1);
	STAY();
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	srand48(atol(argv[3]));
	while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < atof(argv[2]))
		CALL_EITHER(atoi(argv[1]));
	return 0;
}
