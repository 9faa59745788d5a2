package inbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"baihu/internal/agent"
	"baihu/internal/store"
)

type answerFunc = func(context.Context, agent.Input) (agent.Answer, error)

func openStore(t *testing.T) *store.Store {
	db, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	return db
}

func openInbox(t *testing.T, db *store.Store, answer answerFunc) *Inbox {
	in, err := Open(Options{
		Store: db, Log: slog.New(slog.DiscardHandler), Answer: answer, Redact: func(s string) string { return s }, Finished: func(Turn, *store.Delivery) {},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { in.Drain(t.Context()) })
	return in
}

func submit(t *testing.T, in *Inbox, conversation, text string) int64 {
	id, _, err := in.Submit(Request{Input: agent.Input{Conversation: conversation, Typed: text}}, Key{})
	if err != nil {
		t.Error(err)
	}
	return id
}

func outcome(t *testing.T, in *Inbox, id int64) string {
	result, err := in.Wait(t.Context(), id)
	if err != nil {
		return err.Error()
	} else if result.Failure != nil {
		return string(result.Failure.Code)
	}
	return result.Response
}

// echo answers with the message, but waits to be ended if that is "hang".
func echo(ctx context.Context, in agent.Input) (agent.Answer, error) {
	switch in.Typed {
	case "hang":
		<-ctx.Done()
		return agent.Answer{}, context.Cause(ctx)
	case "panic":
		panic("a bug")
	}
	return agent.Answer{Text: in.Typed}, nil
}

func TestAConversationsTurnsRunInTheOrderOfTheirIDs(t *testing.T) {
	var mu sync.Mutex
	ran := map[string][]int64{}
	in := openInbox(t, openStore(t), func(_ context.Context, input agent.Input) (agent.Answer, error) {
		mu.Lock()
		defer mu.Unlock()
		ran[input.Conversation] = append(ran[input.Conversation], input.Inbox)
		return agent.Answer{}, nil
	})
	var senders sync.WaitGroup
	for i := range 120 {
		senders.Go(func() { outcome(t, in, submit(t, in, fmt.Sprint(i%3), "text")) })
	}
	senders.Wait()
	for name, ids := range ran {
		if len(ids) != 40 || !slices.IsSorted(ids) {
			t.Errorf("%s ran %v", name, ids)
		}
	}
}

func TestStopAndAPanicConcernOneConversation(t *testing.T) {
	in := openInbox(t, openStore(t), echo)
	running, waiting := submit(t, in, "a", "hang"), submit(t, in, "a", "behind")
	got := []string{outcome(t, in, submit(t, in, "b", "panic")), outcome(t, in, submit(t, in, "b", "beside")), fmt.Sprint(in.Stop("a", 0))}
	got = append(got, outcome(t, in, running), outcome(t, in, waiting), outcome(t, in, submit(t, in, "a", "after")))
	if want := []string{"turn_failed", "beside", "2", "stopped", "stopped", "after"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestR3WhatWasAcceptedRunsOnceAfterTheNextStart(t *testing.T) {
	db, request := openStore(t), Request{Input: agent.Input{Conversation: "a", Typed: "kept"}}
	in := openInbox(t, db, echo)
	submit(t, in, "a", "hang")
	id, _, _ := in.Submit(request, Key{Name: "key"})
	now, cancel := context.WithCancel(t.Context())
	cancel()
	in.Drain(now)
	if _, _, err := in.Submit(request, Key{}); !errors.Is(err, agent.ErrShutdown) {
		t.Errorf("while it stops, a message gives %v", err)
	}
	in = openInbox(t, db, func(_ context.Context, in agent.Input) (agent.Answer, error) {
		return agent.Answer{Text: in.Typed}, nil
	})
	if again, repeat, err := in.Submit(request, Key{Name: "key"}); again != id || !repeat || outcome(t, in, id) != "kept" {
		t.Errorf("a repeat gives %d, %t, %v, and the turn %q", again, repeat, err, outcome(t, in, id))
	}
	if _, _, err := in.Submit(request, Key{Name: "key", Content: []byte("other")}); !errors.Is(err, ErrKeyReused) {
		t.Errorf("another message under the key gives %v", err)
	}
}
