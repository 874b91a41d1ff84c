/* Something to profile: three ways of counting primes, and each says how long it took. Compare that
 * with the widths in the flame graph. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noinline))

static KEEP long try_every_divisor(unsigned limit)
{
	long count = 0;

	for (unsigned n = 2; n < limit; n++) {
		unsigned divisor = 2;

		while (n % divisor)
			divisor++;
		count += divisor == n;
	}
	return count;
}

static KEEP long try_up_to_the_root(unsigned limit)
{
	long count = 0;

	for (unsigned n = 2; n < limit; n++) {
		unsigned divisor = 2;

		while (divisor * divisor <= n && n % divisor)
			divisor++;
		count += divisor * divisor > n;
	}
	return count;
}

static KEEP long sieve(unsigned limit)
{
	bool *crossed_out = calloc(limit, sizeof(bool));
	long count = 0;

	for (unsigned n = 2; crossed_out && n < limit; n++) {
		if (crossed_out[n])
			continue;
		count++;
		for (size_t multiple = (size_t)n * n; multiple < limit; multiple += n)
			crossed_out[multiple] = true;
	}
	free(crossed_out);
	return count;
}

static KEEP void count_primes(const char *name, long (*method)(unsigned), unsigned limit)
{
	clock_t start = clock();
	long count = method(limit);

	printf("%-18s found %7ld primes below %8u in %.2f s\n", name, count, limit,
	       (double)(clock() - start) / CLOCKS_PER_SEC);
}

int main(void)
{
	count_primes("try_every_divisor", try_every_divisor, 100000);
	count_primes("try_up_to_the_root", try_up_to_the_root, 4000000);
	count_primes("sieve", sieve, 60000000);
	return 0;
}
