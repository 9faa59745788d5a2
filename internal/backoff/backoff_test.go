package backoff

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

var errBroken = errors.New("broken")

func TestRetryForgetsFailuresAfterASteadyRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var streaks []int
		err := Retry(t.Context(), func() error {
			if len(streaks) == 3 {
				time.Sleep(steadyAfter + time.Second)
			}
			return errBroken
		}, func(f Failure) (time.Duration, bool) {
			streaks = append(streaks, f.Streak)
			return f.Wait, f.Attempt < 5
		})
		if got := fmt.Sprint(streaks); got != "[1 2 3 1 2]" || !errors.Is(err, errBroken) {
			t.Errorf("streaks %s, error %v", got, err)
		}
	})
}

func TestRetryTakesItsEndForNoFailureAndNoSuccess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	unheard := func(f Failure) (time.Duration, bool) { t.Errorf("heard of %v", f.Err); return 0, true }
	if err := Retry(ctx, func() error { cancel(); return errBroken }, unheard); !errors.Is(err, errBroken) {
		t.Errorf("ended during a try: %v", err)
	}
	if err := Retry(ctx, func() error { return nil }, unheard); !errors.Is(err, context.Canceled) {
		t.Errorf("ended before a try: %v", err)
	}
}
