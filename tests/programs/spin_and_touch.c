/* One function takes nearly all the CPU time, and two others have the page faults, as 3 to 1. */
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

INLINE void touch(long pages)
{
	long size = sysconf(_SC_PAGESIZE);
	volatile char *memory =
		mmap(NULL, pages * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)memory, pages * size, MADV_NOHUGEPAGE);
	for (long page = 0; page < pages; page++)
		memory[page * size] = 1;
}

static KEEP void touch_many(void)
{
	touch(3000);
}

static KEEP void touch_few(void)
{
	touch(1000);
}

static KEEP void spin(void)
{
	SPIN(0.4);
}

int main(void)
{
	touch_many();
	spin();
	touch_few();
	return 0;
}
