// leak MEGABYTES NAME: holds that much in leak(), and 5 MB in steady(). It then writes Go's own
// heap, allocs, block and CPU profiles, as NAME.heap and so on.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"time"
)

const chunk = 64 << 10

var held [][]byte
var sum int

//go:noinline
func leak(megabytes int) {
	for i := 0; i < megabytes<<20/chunk; i++ {
		held = append(held, make([]byte, chunk))
	}
}

//go:noinline
func steady() {
	held = append(held, make([]byte, 5<<20))
}

//go:noinline
func wait() {
	for i := 0; i < 10; i++ {
		<-time.After(10 * time.Millisecond)
	}
}

//go:noinline
func spin() {
	for i := 0; i < 200000000; i++ {
		sum = sum*31 + i
	}
}

func create(kind string) *os.File {
	file, err := os.Create(os.Args[2] + "." + kind)
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	megabytes, _ := strconv.Atoi(os.Args[1])
	leak(megabytes)
	steady()
	runtime.GC()
	pprof.Lookup("heap").WriteTo(create("heap"), 0)
	pprof.Lookup("allocs").WriteTo(create("allocs"), 0)

	runtime.SetBlockProfileRate(1)
	pprof.StartCPUProfile(create("cpu"))
	wait()
	spin()
	pprof.StopCPUProfile()
	pprof.Lookup("block").WriteTo(create("block"), 0)
}
