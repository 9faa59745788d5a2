package sandbox

import (
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

// collectOnlyUnder has garbage collected only while lock is held. A thread that starts a program cannot
// be stopped and waits for the supervisor, so a collection at that moment would stop both for good.
func collectOnlyUnder(lock sync.Locker) {
	const slack = 2 << 20
	debug.SetGCPercent(-1)
	go func() {
		// Not runtime/metrics, whose tables every start of baihu would have to build.
		var now, collected runtime.MemStats
		for range time.Tick(2 * watchInterval) {
			lock.Lock()
			if runtime.ReadMemStats(&now); now.HeapAlloc > 2*collected.HeapAlloc+slack {
				runtime.GC()
				runtime.ReadMemStats(&collected)
			}
			lock.Unlock()
		}
	}()
}
