// switches KIND: spins in Go, on the system stack, or in C, until it is killed.
package main

/*
static volatile long sink;
__attribute__((noinline)) void c_spinner(void) { for (int i = 0; i < 1000000; i++) sink += i; }
*/
import "C"

import (
	"os"
	"runtime"
)

var sink int

// It has no frame, so frame pointers alone would drop its caller.
//
//go:noinline
func leaf() {
	for i := 0; i < 100000; i++ {
		sink += i
	}
}

//go:noinline
func inGo() { leaf() }

//go:noinline
func onSystemStack() { sink += runtime.Callers(0, make([]uintptr, 32)) }

//go:noinline
func inC() { C.c_spinner() }

func main() {
	work := map[string]func(){"go": inGo, "system": onSystemStack, "c": inC}[os.Args[1]]
	for {
		work()
	}
}
