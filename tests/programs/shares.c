/* shares SECONDS: works in three functions by turns, and prints the CPU time that each took. */
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

static double spent[3];

static KEEP void heavy(double scale)
{
	SPIN_INTO(spent[0], 0.0060 * scale);
}

static KEEP void medium(double scale)
{
	SPIN_INTO(spent[1], 0.0030 * scale);
}

static KEEP void light(double scale)
{
	SPIN_INTO(spent[2], 0.0010 * scale);
}

static KEEP void inner(double scale)
{
	medium(scale);
	light(scale);
	STAY();
}

static KEEP void outer(double scale)
{
	heavy(scale);
	inner(scale);
	STAY();
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;

	/* Rounds of varying length cannot fall into step with a sampler. */
	for (int round = 0; spent[0] + spent[1] + spent[2] < seconds; round++)
		outer(1 + (round * 37 % 101) / 101.0);
	printf("{\"heavy\": %f, \"medium\": %f, \"light\": %f}\n", spent[0], spent[1], spent[2]);
	return 0;
}
