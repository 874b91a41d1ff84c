/* Built once for each NAME, so that different functions come to lie at one address. */
#include "spin.h"

KEEP void NAME(double seconds);
void run(double seconds);

KEEP void NAME(double seconds)
{
	SPIN(seconds);
}

void run(double seconds)
{
	NAME(seconds);
	STAY();
}
