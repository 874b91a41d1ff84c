// A Ruby extension, whose goroutines go on working on their small stacks once it is loaded.
package main

import "C"

import "runtime"

//go:noinline
func fill(words *[64]int, value int) {
	for i := range words {
		words[i] = value
	}
}

func work(id int) {
	var words [64]int

	fill(&words, id)
	for {
		for i := 0; i < 100000; i++ {
			if words[i%len(words)] != id {
				panic("a stack was overwritten")
			}
		}
		runtime.Gosched()
	}
}

//export Init_gopher
func Init_gopher() {
	for id := 1; id <= 100; id++ {
		go work(id)
	}
}

func main() {}
