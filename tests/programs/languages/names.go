// Changes globals, and a local on a stack that the runtime moves.
package main

type Config struct{ Limit int }

var config = &Config{}
var items = []int{1, 2, 3}
var state = "idle"

func (c *Config) Bump() { c.Limit++ }

func set(p *int, v int) { *p = v }

func grow(n int) int {
	var pad [256]int
	if n == 0 {
		return 0
	}
	return grow(n-1) + pad[n%256]
}

func main() {
	x := 1
	set(&x, 2) // ready
	grow(200)
	set(&x, 3)
	config.Bump()
	items[1] = 20
	items = append(items, 4)
	state = "working"
	state = "busy"
	for i := 0; i < 3000; i++ {
		grow(0)
	}
}
