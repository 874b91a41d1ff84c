// All of its time is one call to sort.
package main

import (
	"math/rand"
	"sort"
)

//go:noinline
func arrange(numbers []int) {
	sort.Ints(numbers) // the sort
}

func main() {
	numbers := make([]int, 3000000)
	for i := range numbers {
		numbers[i] = rand.Int()
	}
	arrange(numbers)
}
