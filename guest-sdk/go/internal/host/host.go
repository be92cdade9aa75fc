// Package host keeps Go's runtime within the rules of a component.
//
// The host allocates what it hands over by calling into the guest, which may not call out meanwhile.
// Go's collector does, for the time of day and to drop resources. So it runs only while the module's
// own code does.
package host

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	allocator "go.bytecodealliance.org/pkg/wit/runtime"
)

const (
	collectorOff = -1
	// The host shows only the end of stderr, which must still hold a panic's message.
	framesShown = 8
)

var collectorPace = debug.SetGCPercent(collectorOff)

// Call wraps an import that returns text or a list.
func Call[T any](call func() T) T {
	// Only an allocation starts the collector, and a loop of calls may make none of its own.
	var memory runtime.MemStats
	if runtime.ReadMemStats(&memory); memory.HeapAlloc >= memory.NextGC {
		runtime.GC()
	}
	defer debug.SetGCPercent(debug.SetGCPercent(collectorOff))
	// The bindings would keep every answer until the instance ends.
	defer allocator.Unpin()
	return call()
}

// Answer wraps an export. A panic in it ends the instance, with its message and place.
func Answer[T any](answer func() T) T {
	debug.SetGCPercent(collectorPace)
	defer debug.SetGCPercent(collectorOff)
	defer func() {
		if cause := recover(); cause != nil {
			fmt.Fprintf(os.Stderr, "panic: %v\n%s", cause, trace())
			os.Exit(2)
		}
	}()
	return answer()
}

// trace lists the innermost frames that are neither the runtime's nor the SDK's.
func trace() string {
	var callers [64]uintptr
	var lines []string
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for more := true; more && len(lines) < framesShown; {
		var frame runtime.Frame
		frame, more = frames.Next()
		root := frame.Function[:max(0, strings.IndexAny(frame.Function, "./"))]
		if root != "runtime" && root != "garboard" && strings.HasSuffix(frame.File, ".go") {
			lines = append(lines, fmt.Sprintf("  at %s (%s:%d)\n", frame.Function, frame.File, frame.Line))
		}
	}
	return strings.Join(lines, "")
}
