// Command speed measures the built exporter's speed, and its load on a real
// Redis, beside redis_exporter. It exits with status 1 if a target is missed.
// It reads CPU time and memory from /proc, so it needs Linux.
package main

import (
	"flag"
	"maps"
	"slices"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func main() {
	names := flag.String("parts", "peer,load,keda,backlog,deep,timings", "what to measure")
	flag.Parse()
	parts := map[string]func(*report){
		"peer": comparePeer, "load": measureLoad, "keda": measureKEDA, "backlog": compareBacklogs, "timings": measureTimings,
		"deep": measureDeepList,
	}
	testenv.Main(func(t testenv.T) {
		r := &report{T: t}
		for name := range strings.SplitSeq(*names, ",") {
			if parts[name] == nil {
				t.Fatalf("-parts: got %q, want some of %q", name, slices.Sorted(maps.Keys(parts)))
			}
			r.scoped(parts[name])
		}
		if r.missed > 0 {
			t.Errorf("targets missed: %d", r.missed)
		}
	})
}
