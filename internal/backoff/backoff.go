// Package backoff spaces out attempts at something that keeps failing.
package backoff

import (
	"cmp"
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

// The pace of [Retry].
const (
	firstWait, longestWait = 500 * time.Millisecond, time.Minute
	// steadyAfter is how long an attempt must last for the failures before it to be forgotten.
	steadyAfter = 2 * time.Minute
)

// Failure is an attempt that has failed.
type Failure struct {
	Err error
	// Attempt counts from 1, and Streak from the last attempt that ran steadily before it failed.
	Attempt, Streak int
	// Wait is the pause that is due.
	Wait time.Duration
}

// Retry calls try until it succeeds or ctx ends, and returns its last error. next hears of each failure
// that the end of ctx did not cause, and says how long to wait and whether to go on at all.
func Retry(ctx context.Context, try func() error, next func(Failure) (wait time.Duration, again bool)) error {
	var f Failure
	for ctx.Err() == nil {
		started := time.Now()
		if f.Err = try(); f.Err == nil || ctx.Err() != nil {
			return f.Err
		}
		if time.Since(started) > steadyAfter {
			f.Streak = 0
		}
		f.Attempt++
		f.Streak++
		f.Wait = Delay(f.Streak, firstWait, longestWait)
		wait, again := next(f)
		if !again {
			break
		}
		Sleep(ctx, wait)
	}
	return cmp.Or(f.Err, context.Cause(ctx))
}
