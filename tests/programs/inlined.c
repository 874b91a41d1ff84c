/* Tests look for the marked lines. */
#include "spin.h"

INLINE void innermost(void)
{
	SPIN(0.3); /* spins */
}

INLINE void dissolved(void)
{
	innermost(); /* calls innermost */
}

static KEEP void solid(void)
{
	dissolved(); /* calls dissolved */
}

int main(void)
{
	solid(); /* calls solid */
	STAY();
	return 0;
}
