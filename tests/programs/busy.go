// Works on several goroutines, with garbage to collect and stacks that grow.
package main

import (
	"sort"
	"sync"
	"time"
)

type Ledger struct{ rows []*[8]int }

func row(n int) *[8]int { return &[8]int{n * 7919 % 10007} }

//go:noinline
func (l *Ledger) Balance(depth int) int {
	if depth > 0 {
		return l.Balance(depth-1) + 1
	}
	l.rows = nil
	for n := 0; n < 20000; n++ {
		l.rows = append(l.rows, row(n))
	}
	sort.Slice(l.rows, func(a, b int) bool { return l.rows[a][0] < l.rows[b][0] })
	return time.Now().Second()
}

func main() {
	for end := time.Now().Add(1500 * time.Millisecond); time.Now().Before(end); {
		var group sync.WaitGroup
		for n := 0; n < 4; n++ {
			group.Add(1)
			go func() {
				defer group.Done()
				new(Ledger).Balance(40)
			}()
		}
		group.Wait()
	}
}
