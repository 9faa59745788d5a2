package daemon

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"baihu/internal/store"
)

func TestFailingPartIsRestartedWithBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &health{log: slog.New(slog.DiscardHandler), redact: func(text string) string { return text }, parts: map[string]store.Part{}}
		s, starts := newSupervisor(h), make(chan time.Time)
		s.set([]part{{name: "failing", run: func(context.Context, func(string)) error {
			starts <- time.Now()
			panic(errors.New("broken"))
		}}})
		last := <-starts
		for want := 500 * time.Millisecond; want < 5*time.Minute; want *= 2 {
			next, longest := <-starts, min(want, time.Minute)
			if waited := next.Sub(last); waited > longest || waited < longest*3/4 {
				t.Errorf("it waited %s, want about %s", waited, longest)
			}
			last = next
		}
		synctest.Wait()
		if parts := h.list(); len(parts) != 1 || parts[0].Healthy {
			t.Errorf("the health is %v", parts)
		}
		s.stop()
	})
}
