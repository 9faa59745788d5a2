package lease

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type counted struct{ started, stopped atomic.Int32 }

func (c *counted) Stop() { c.stopped.Add(1) }

func (c *counted) take(t *testing.T, p *Pool, terms Terms) *Lease[*counted] {
	l, err := Take(t.Context(), p, Key{Name: "a", Terms: terms}, time.Minute, func() (*counted, error) { c.started.Add(1); return c, nil })
	if err != nil {
		t.Error(err)
	}
	return l
}

func (c *counted) want(t *testing.T, started, stopped int32) {
	t.Helper()
	if synctest.Wait(); c.started.Load() != started || c.stopped.Load() != stopped {
		t.Errorf("started %d and stopped %d times, want %d and %d", c.started.Load(), c.stopped.Load(), started, stopped)
	}
}

func TestAThingIsSharedAndLastsAsLongAsItsTerms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pool
		var c counted
		first, second := TermsOf("first"), TermsOf("second")
		p.SetTerms(map[string]Terms{"a": first})
		var users sync.WaitGroup
		for range 20 {
			users.Go(func() { c.take(t, &p, first).Release(false) })
		}
		users.Wait()
		p.SetTerms(map[string]Terms{"a": first, "b": second})
		c.want(t, 1, 0)

		inUse := c.take(t, &p, first)
		p.SetTerms(map[string]Terms{"a": second})
		time.Sleep(time.Hour)
		c.want(t, 1, 0)
		inUse.Release(false)
		c.want(t, 1, 1)

		c.take(t, &p, second).Release(true)
		c.want(t, 2, 2)
		c.take(t, &p, second).Release(false)
		time.Sleep(2 * time.Minute)
		c.want(t, 3, 3)
		c.take(t, &p, second).Release(false)
		p.Close()
		c.want(t, 4, 4)
	})
}

func TestAFailedStartIsTriedAgain(t *testing.T) {
	var p Pool
	var c counted
	failure := errors.New("no")
	if _, err := Take(t.Context(), &p, Key{Name: "a"}, time.Minute, func() (*counted, error) { return nil, failure }); !errors.Is(err, failure) {
		t.Errorf("the error is %v", err)
	}
	if l := c.take(t, &p, Terms{}); !l.Fresh {
		t.Error("nothing was started")
	}
}

func TestRoomIsMadeByEndingWhatHasBeenUnusedForLongest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pool
		p.SetTerms(map[string]Terms{"a": {}})
		defer p.Close()
		key := func(variant string) Key { return Key{Name: "a", Variant: variant} }
		take := func(variant string) *Lease[*counted] {
			l, _ := Take(t.Context(), &p, key(variant), time.Hour, func() (*counted, error) {
				if !p.MakeRoom(key(variant), 3) {
					return nil, errors.New("full")
				}
				time.Sleep(time.Second)
				return new(counted), nil
			})
			return l
		}
		used, newer, older := take("used"), take("newer"), take("older")
		older.Release(false)
		time.Sleep(time.Second)
		newer.Release(false)
		go take("slow to start")
		older.Thing.want(t, 0, 1)
		newer.Thing.want(t, 0, 0)
		if !p.WasCrowdedOut(key("older")) || p.WasCrowdedOut(key("newer")) {
			t.Error("the wrong one is said to be crowded out")
		}
		go take("also slow")
		if synctest.Wait(); take("one too many") != nil {
			t.Error("those that were starting did not count")
		}
		time.Sleep(time.Minute)
		used.Thing.want(t, 0, 0)
	})
}
