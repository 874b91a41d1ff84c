/* One instruction has nearly all the time: the one after a load that misses the cache.
 */
#include <stdio.h>
#include <stdlib.h>

#define SLOTS (1U << 23)

__attribute__((noinline)) static unsigned chase(const unsigned *next, long steps)
{
	unsigned at = 0;

	while (steps--)
		at = next[at]; /* the load */
	return at;
}

int main(void)
{
	unsigned *next = malloc(SLOTS * sizeof(*next));

	for (unsigned i = 0; next && i < SLOTS; i++)
		next[i] = (i * 1664525U + 1013904223U) % SLOTS;
	printf("%u\n", next ? chase(next, 4000000) : 0);
	free(next);
	return 0;
}
