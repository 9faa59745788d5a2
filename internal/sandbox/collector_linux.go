package sandbox

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// collectOnlyUnder has garbage collected only while lock is held. A thread that starts a program cannot
// be stopped and waits for the supervisor, so a collection at that moment would stop both for good.
func collectOnlyUnder(lock sync.Locker) {
	const slack = 2 << 20
	debug.SetGCPercent(-1)
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}}
	go func() {
		for range time.Tick(2 * watchInterval) {
			lock.Lock()
			if metrics.Read(heap); heap[0].Value.Uint64() > 2*heap[1].Value.Uint64()+slack {
				runtime.GC()
			}
			lock.Unlock()
		}
	}()
}
