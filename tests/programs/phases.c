/* Waits for a line of input in each of three functions, and says when it has entered each. */
#include <stdio.h>

#include "spin.h"

#define PHASE(name) \
	static KEEP void name(void) \
	{ \
		puts(#name); \
		fflush(stdout); \
		getchar(); \
		STAY(); \
	}

PHASE(before)
PHASE(during)
PHASE(after)

int main(void)
{
	before();
	during();
	after();
	return 0;
}
