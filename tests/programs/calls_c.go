// Spends its time in C code that uses the frame pointer's register for something else.
package main

/*
#include <time.h>
__attribute__((noinline)) void cWorks(void)
{
#ifdef __aarch64__
	__asm__ volatile("mov x29, #0x200000; 1: subs x29, x29, #1; b.ne 1b" ::: "x29", "cc");
#else
	__asm__ volatile("mov $2000000, %%ebp; 1: dec %%ebp; jnz 1b" ::: "rbp");
#endif
}
__attribute__((noinline)) void cSleeps(void)
{
	struct timespec left = { 0, 300000000 };

	while (nanosleep(&left, &left))
		continue;
}
*/
import "C"
import "os"

//go:noinline
func one() { C.cWorks() }

//go:noinline
func other() { C.cWorks() }

//go:noinline
func sleeps() { C.cSleeps() }

func main() {
	if len(os.Args) > 1 {
		sleeps()
		return
	}
	for end := C.clock() + 600000; C.clock() < end; {
		one()
		other()
	}
}
