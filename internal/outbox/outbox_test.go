package outbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"baihu/internal/store"
)

// rig is an outbox on a clock that only moves while everything waits.
type rig struct {
	*Outbox
	t     *testing.T
	start time.Time
	stop  func()

	mu sync.Mutex
	// attempts are each a text, the parts that had gone out, and the second.
	attempts []string
}

func inRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		db, err := store.Open(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		r := &rig{Outbox: New(db, slog.New(slog.DiscardHandler)), t: t, start: time.Now()}
		defer func() { r.stop() }()
		test(r)
	})
}

func (r *rig) serve(send Sender) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		_ = r.Serve(ctx, "test", func(ctx context.Context, d store.Delivery, sent func(int) error) error {
			r.mu.Lock()
			r.attempts = append(r.attempts, fmt.Sprintf("%s/%d@%.0f", d.Text, d.PartsSent, time.Since(r.start).Seconds()))
			r.mu.Unlock()
			return send(ctx, d, sent)
		})
	})
	r.stop = func() { cancel(); serving.Wait() }
	synctest.Wait()
}

func (r *rig) post(chat, text string) store.Delivery {
	d := store.Delivery{To: store.Address{Channel: "test", Chat: chat}, Content: store.Content{Text: text}}
	if err := r.Post(&d); err != nil {
		r.t.Fatal(err)
	}
	synctest.Wait()
	return d
}

func (r *rig) want(attempts string) {
	r.t.Helper()
	time.Sleep(time.Hour)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.attempts, strings.Fields(attempts)) {
		r.t.Errorf("the attempts were %s, want %s", r.attempts, attempts)
	}
}

func (r *rig) wantState(d store.Delivery, state store.DeliveryState) {
	r.t.Helper()
	if now, _, err := r.store.Delivery(d.ID); err != nil || now.State != state || (now.Error == "") != (state == store.Sent) {
		r.t.Errorf("%q is %s with the error %q (%v), want %s", d.Text, now.State, now.Error, err, state)
	}
}

var errRefused = errors.New("refused")

func TestAWaitHoldsUpOnlyItsOwnChat(t *testing.T) {
	inRig(t, func(r *rig) {
		r.serve(func(_ context.Context, d store.Delivery, _ func(int) error) error {
			if d.Text == "first" && d.Attempts == 0 {
				return RetryAfter(errRefused, 90*time.Second)
			}
			return nil
		})
		first := r.post("a", "first")
		r.post("a", "second")
		r.post("b", "other")
		r.wantState(first, store.Waiting)
		r.want("first/0@0 other/0@0 first/0@90 second/0@90")
		r.wantState(first, store.Sent)
	})
}

func TestRateLimitsOfALongMessageDoNotAddUp(t *testing.T) {
	inRig(t, func(r *rig) {
		r.serve(func(_ context.Context, d store.Delivery, sent func(int) error) error {
			if d.PartsSent == 5 {
				return nil
			}
			return errors.Join(sent(d.PartsSent+1), RetryAfter(errRefused, 2*time.Second))
		})
		r.post("a", "m")
		r.want("m/0@0 m/1@2 m/2@4 m/3@6 m/4@8 m/5@10")
	})
}

func TestR3ARestartGoesOnAfterThePartsThatWentOut(t *testing.T) {
	inRig(t, func(r *rig) {
		r.post("a", "m")
		r.serve(func(ctx context.Context, _ store.Delivery, sent func(int) error) error {
			err := sent(2)
			<-ctx.Done()
			return errors.Join(err, ctx.Err())
		})
		r.stop()
		r.serve(func(context.Context, store.Delivery, func(int) error) error { return nil })
		r.want("m/0@0 m/2@0")
	})
}

func TestWhatCannotBeSentMakesWay(t *testing.T) {
	inRig(t, func(r *rig) {
		r.serve(func(_ context.Context, d store.Delivery, _ func(int) error) error {
			if d.Text == "panics" {
				panic(d.Text)
			}
			return map[string]error{"bad": Permanent(errRefused), "down": errRefused}[d.Text]
		})
		failing, good := []store.Delivery{r.post("a", "bad"), r.post("a", "panics"), r.post("a", "down")}, r.post("a", "good")
		time.Sleep(patience - time.Minute)
		r.wantState(failing[2], store.Waiting)
		time.Sleep(time.Hour)
		for _, d := range failing {
			r.wantState(d, store.Failed)
		}
		r.wantState(good, store.Sent)
	})
}

func TestAHeldMessageWaitsForItsRelease(t *testing.T) {
	inRig(t, func(r *rig) {
		r.serve(func(_ context.Context, d store.Delivery, sent func(int) error) error {
			switch {
			case time.Since(r.start) > 0:
				return nil
			case d.Text == "refused":
				return Hold(errRefused)
			}
			// The service's report overtakes the record of the last part.
			return errors.Join(sent(3), r.store.Undeliver("test", d.ID, 1, store.Held, "closed"))
		})
		refused, bounced := r.post("a", "refused"), r.post("a", "bounced")
		r.want("refused/0@0 bounced/0@0")
		r.wantState(refused, store.Held)
		r.wantState(bounced, store.Held)
		if err := r.Release(refused.To); err != nil {
			r.t.Fatal(err)
		}
		r.want("refused/0@0 bounced/0@0 refused/0@3600 bounced/1@3600")
	})
}
