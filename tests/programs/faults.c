/* faults SECONDS: one function takes most of the time, and the other most of the page faults. It
 * prints the CPU time of each, and on a second line their faults. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "spin.h"

#define PAGE 4096
#define MOST_PAGES 64

static char *pages;
static double seconds[2];
static long faults[2];

INLINE void work(int which, long count, long touched)
{
	double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);

	COUNT_TO(count);
	for (long i = 0; i < touched; i++)
		((volatile char *)pages)[i * PAGE] = 1;
	madvise(pages, touched * PAGE, MADV_DONTNEED);
	faults[which] += touched;
	seconds[which] += seconds_on(CLOCK_THREAD_CPUTIME_ID) - start;
}

static KEEP void computes(void)
{
	work(0, 1000000, 1 + lrand48() % (MOST_PAGES / 4));
}

static KEEP void touches(void)
{
	work(1, 0, 1 + lrand48() % MOST_PAGES);
}

int main(int argc, char **argv)
{
	pages = mmap(NULL, (size_t)MOST_PAGES * PAGE, PROT_READ | PROT_WRITE,
	             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	while (argc > 1 && seconds[0] + seconds[1] < strtod(argv[1], NULL)) {
		computes();
		touches();
	}
	printf("{\"computes\": %f, \"touches\": %f}\n", seconds[0], seconds[1]);
	printf("{\"computes\": %ld, \"touches\": %ld}\n", faults[0], faults[1]);
	return 0;
}
