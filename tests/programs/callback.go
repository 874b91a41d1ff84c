// Calls C, which works for a while and then calls back.
package main

/*
void goLeaf(void);
__attribute__((noinline, weak)) void cLeaf(void)
{
	for (long i = 0; i < 1000000; i++)
		__asm__ volatile("" : "+r"(i));
}
__attribute__((weak)) void cMiddle(void)
{
	cLeaf();
	goLeaf();
	__asm__ volatile("");
}
*/
import "C"
import "time"

var sum int

//export goLeaf
//go:noinline
func goLeaf() {
	for i := 0; i < 500000; i++ {
		sum += i
	}
}

func main() {
	for end := time.Now().Add(time.Second); time.Now().Before(end); {
		C.cMiddle()
	}
}
