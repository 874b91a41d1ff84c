// Spends its time in C code that uses the frame pointer's register for something else.
package main

/*
#include <time.h>
__attribute__((noinline)) void cWorks(void)
{
	__asm__ volatile("mov $2000000, %%ebp; 1: dec %%ebp; jnz 1b" ::: "rbp");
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
	for C.clock() < 600000 {
		one()
		other()
	}
}
