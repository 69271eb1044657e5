// Prints, for each return address on a stack with inlined calls, the runtime's own account of it.
package main

import (
	"fmt"
	"reflect"
	"runtime"
)

var counters = make([]uintptr, 16)

type box[T any] struct{ depth int }

func inner() int { return runtime.Callers(1, counters) }

func middle() int { return inner() + 1 }

//go:noinline
func (b *box[T]) fill() { b.depth = middle() - 1 }

func main() {
	b := box[int]{}
	b.fill()
	fmt.Printf("%x\n", reflect.ValueOf(main).Pointer())
	for frames, more := runtime.CallersFrames(counters[:b.depth]), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Printf("%x %s %s %d\n", frame.PC, frame.Function, frame.File, frame.Line)
	}
}
