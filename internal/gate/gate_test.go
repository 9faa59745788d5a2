package gate

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"baihu/internal/audit"
	"baihu/internal/authority"
	"baihu/internal/policy"
	"baihu/internal/store"
)

func newGate(t *testing.T) *Gate {
	home := t.TempDir()
	db, err := store.Open(home)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	return New(db, audit.New(db, home), nil, policy.Paths{})
}

func (g *Gate) turn(actionsPerHour int, approver Approver) *Turn {
	rights := authority.Rights{Level: authority.Supervised, ActionsPerHour: actionsPerHour}
	return g.Begin(Caller{Authority: authority.New(authority.Origin{}, authority.Person{Name: "owner", IsOwner: true}, rights), Approver: approver})
}

func (g *Gate) outcomes(t *testing.T) (outcomes []store.Outcome) {
	records, err := g.store.Records(store.RecordFilter{}, 100)
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range slices.Backward(records) {
		outcomes = append(outcomes, record.Outcome)
	}
	return outcomes
}

func connect(host string) Request {
	return Request{Action: Action{Tool: "connect", Target: host}, Effect: policy.Connect{Program: "git", HostPort: host + ":443"}}
}

func TestR1EveryDecisionIsRecordedAndOnlyAlwaysLasts(t *testing.T) {
	g, answers := newGate(t), []Answer{No, Once, Always}
	turn := func() *Turn {
		return g.turn(100, approveFunc(func(context.Context, Question) (answer Answer, _ error) {
			answer, answers = answers[0], answers[1:]
			return answer, nil
		}))
	}
	for i, turn := range []*Turn{g.turn(100, nil), turn(), turn(), turn(), turn()} {
		if _, err := turn.Admit(t.Context(), turn.Judge(connect("a.example"))); (err == nil) != (i >= 2) {
			t.Errorf("turn %d gives %v", i, err)
		}
	}
	if got := g.outcomes(t); !slices.Equal(got, []store.Outcome{store.Refused, store.Refused, store.Approved, store.Noted, store.Approved, store.Allowed}) {
		t.Errorf("the records are %v", got)
	}
}

func TestA5TurnsSideBySideShareTheHourlyBudget(t *testing.T) {
	g := newGate(t)
	var admitted atomic.Int32
	var turns sync.WaitGroup
	for range 20 {
		turns.Go(func() {
			turn := g.turn(7, nil)
			if _, err := turn.Admit(t.Context(), turn.Judge(Request{Effect: policy.Search{}})); err == nil {
				admitted.Add(1)
			}
		})
	}
	if turns.Wait(); admitted.Load() != 7 || len(g.outcomes(t)) != 20 {
		t.Errorf("%d were admitted, and %d recorded", admitted.Load(), len(g.outcomes(t)))
	}
}

func TestA4OneAnswerCoversJustWhatWasShown(t *testing.T) {
	var sizes []int
	turn := newGate(t).turn(100, approveFunc(func(_ context.Context, q Question) (Answer, error) {
		sizes = append(sizes, len(q.Items))
		return Once, nil
	}))
	defer turn.AskTogether(t.Context(), []Judged{turn.Judge(connect("a.example")), turn.Judge(connect("b.example"))})()
	for _, host := range []string{"a.example", "b.example", "c.example"} {
		if _, err := turn.Admit(t.Context(), turn.Judge(connect(host))); err != nil {
			t.Error(err)
		}
	}
	if !slices.Equal(sizes, []int{2, 1}) {
		t.Errorf("the questions had %v items", sizes)
	}
}

func TestR1NoPermitWithoutARecord(t *testing.T) {
	g := newGate(t)
	turn := g.turn(100, nil)
	judged := turn.Judge(Request{Effect: policy.Search{}})
	g.store.Close()
	if permit, err := turn.Admit(t.Context(), judged); err == nil || permit.Turn() != nil {
		t.Errorf("with no database, the gate gives %v", err)
	}
}
