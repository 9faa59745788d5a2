// Package backoff spaces out attempts at something that keeps failing.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Delay returns how long to wait after a number of failures in a row: first, then twice as long each
// time up to longest, less up to a quarter so that many waiters do not wake together.
func Delay(failures int, first, longest time.Duration) time.Duration {
	delay := min(first<<min(max(failures-1, 0), 20), longest)
	return delay - rand.N(delay/4+1)
}

// Sleep waits, and reports whether it did so to the end rather than until ctx ended.
func Sleep(ctx context.Context, delay time.Duration) bool {
	timer := time.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
