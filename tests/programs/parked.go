// parked SECONDS IDLERS [still]: goroutines behind one mutex, others on a channel, and one that
// computes. All but the idlers have a label. "still" leaves only the idlers.
package main

import (
	"context"
	"os"
	"runtime/pprof"
	"strconv"
	"sync"
	"time"
)

var lock sync.Mutex
var total int

//go:noinline
func slowQuery() {
	lock.Lock()
	defer lock.Unlock()
	time.Sleep(2 * time.Millisecond)
}

// It takes over a millisecond, since ptrace misses most work that is much shorter.
//
//go:noinline
func compute() {
	for i := 0; i < 5000000; i++ {
		total += i * i
	}
}

//go:noinline
func work() {
	compute()
	time.Sleep(time.Millisecond)
}

//go:noinline
func idle(started *sync.WaitGroup, never chan int) {
	started.Done()
	<-never
}

func repeat(route string, step func()) {
	for {
		pprof.Do(context.Background(), pprof.Labels("route", route), func(context.Context) { step() })
	}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	idlers, _ := strconv.Atoi(os.Args[2])
	never := make(chan int)
	var started sync.WaitGroup
	started.Add(idlers)
	for i := 0; i < idlers; i++ {
		go idle(&started, never)
	}
	started.Wait()
	if len(os.Args) < 4 {
		for i := 0; i < 5; i++ {
			go repeat("/query", slowQuery)
		}
		go repeat("/compute", work)
	}
	os.Stdout.WriteString("ready\n")
	time.Sleep(time.Duration(seconds * float64(time.Second)))
}
