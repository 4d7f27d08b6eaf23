// Writes a variable from a callback that lies under several frames of the standard library.
package main

import "sort"

var comparisons int
var numbers = []int{2, 1}

func less(a int, b int) bool {
	comparisons++
	return numbers[a] < numbers[b]
}

func main() {
	sort.Slice(numbers, less)
}
