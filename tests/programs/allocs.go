// As allocs.c. It does not import runtime/pprof, so the linker turns its heap profile off.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"
)

// A list, since a slice that grows would allocate too.
type block struct {
	next  *block
	bytes []byte
}

var (
	kept *block
	sink []byte
)

func allocate(wanted, least, doublings, keepsOneIn int) (allocated, live int) {
	for calls := 0; allocated < wanted; calls++ {
		size := least << (calls % doublings)
		sink = make([]byte, size)
		allocated += size
		if calls%keepsOneIn == 0 {
			kept = &block{kept, sink}
			live += size + 32
			allocated += 32
		}
	}
	sink = nil
	return
}

//go:noinline
func tiny(wanted int) (int, int) { return allocate(wanted, 16, 5, 13) }

//go:noinline
func medium(wanted int) (int, int) { return allocate(wanted, 1024, 9, 7) }

//go:noinline
func huge(wanted int) (int, int) { return allocate(wanted, 1<<19, 6, 11) }

func main() {
	mib, _ := strconv.Atoi(os.Args[1])
	time.Sleep(300 * time.Millisecond)
	a, b := tiny(mib << 20)
	c, d := medium(2 * mib << 20)
	e, f := huge(3 * mib << 20)
	runtime.GC()
	fmt.Printf(`{"alloc": {"main.tiny": %d, "main.medium": %d, "main.huge": %d}, `, a, c, e)
	fmt.Printf(`"live": {"main.tiny": %d, "main.medium": %d, "main.huge": %d}}`+"\n", b, d, f)
	time.Sleep(500 * time.Millisecond)
}
