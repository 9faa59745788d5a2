package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"baihu/internal/authority"
	"baihu/internal/policy"
	"baihu/internal/safetext"
	"baihu/internal/store"
	"baihu/internal/timelimit"
)

// lifetime is how long a question stays open.
func (t *Turn) lifetime() time.Duration {
	if t.caller.Unattended || t.isScheduled() {
		return 24 * time.Hour
	}
	return 15 * time.Minute
}

func (t *Turn) isScheduled() bool { return t.caller.Authority.Origin().IsScheduled() }

// Approver puts a question to the person whose turn it is.
type Approver interface {
	// Approve must show the whole question, take the answer only from that person or the owner, and return
	// when ctx ends. An answer counts for that one call and no other.
	Approve(ctx context.Context, q Question) (Reply, error)
}

// Reply is an answer, and who gave it.
type Reply struct {
	Answer Answer
	By     authority.Sender
}

// Answer is the reply. The zero value refuses.
type Answer int

// The answers.
const (
	No Answer = iota
	Once
	Always
	// Bash is a yes that also approves any command from now on (C9).
	Bash
	// Conversation is a yes that also grants something until the conversation ends.
	Conversation
)

// Item is an action that needs approval, and why.
type Item struct {
	Action
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
	// Lines are those of the target, for a front end that can set them off from its own.
	Lines []string `json:"-"`
}

// Question is written by baihu, never by the model (A4). Every character of it is visible. One answer
// covers all its items.
type Question struct {
	// Person is the name of the one whose turn asks.
	Person string `json:"person"`
	// Summary is one sentence of what would happen, and for whom.
	Summary string `json:"summary"`
	Items   []Item `json:"items"`
	// Once is the label of that answer, which says what it does.
	Once string `json:"once"`
	// ForNow says what the answer "conversation" would allow. If it is "", the answer is not offered.
	ForNow string `json:"for_conversation,omitempty"`
	// Always says what that answer would allow from now on, likewise.
	Always string `json:"always,omitempty"`
	// Schedule is the ID of the schedule that asks, if one does. "Always" is then for it alone.
	Schedule string `json:"schedule,omitempty"`
	// Bash is likewise.
	Bash    string    `json:"bash,omitempty"`
	Expires time.Time `json:"expires"`
}

// Offers reports whether an answer may be given.
func (q Question) Offers(answer Answer) bool {
	return answer == No || answer == Once || map[Answer]string{Conversation: q.ForNow, Always: q.Always, Bash: q.Bash}[answer] != ""
}

// CanAsk reports whether anybody is there to answer.
func (t *Turn) CanAsk() bool { return t.caller.Approver != nil }

// NeedsAnswer reports whether admitting would wait for somebody.
func (t *Turn) NeedsAnswer(j Judged) bool { return t.CanAsk() && j.decision.Verdict == policy.Ask }

// consent turns a decision into a yes or a refusal, by asking if need be.
func (t *Turn) consent(ctx context.Context, j Judged) answered {
	if j.decision.Verdict != policy.Allow && j.decision.Verdict != policy.Ask {
		return answered{refusal: policy.Refusal{Decision: j.decision}}
	}
	if given, found := t.takeAnswer(j); found || j.decision.Verdict == policy.Allow {
		return given
	}
	if !t.CanAsk() {
		return answered{refusal: policy.Refuse(j.decision.Rule, "%s; that needs the owner's approval, and nobody is here to give it", j.decision.Reason)}
	}
	defer timelimit.Pause(ctx)()
	t.family.asking.Lock()
	defer t.family.asking.Unlock()
	return *t.ask(ctx, []Judged{j})[0]
}

// takeAnswer uses up an answer that was given ahead. The grant that came with a yes may have made the action an allowed one.
func (t *Turn) takeAnswer(j Judged) (given answered, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.IndexFunc(t.answers, func(a *answered) bool {
		return a.action == j.request.Action && (a.reason == j.decision.Reason || j.decision.Verdict == policy.Allow)
	})
	if i >= 0 {
		given, t.answers = *t.answers[i], slices.Concat(t.answers[:i], t.answers[i+1:])
	}
	return given, i >= 0
}

// answered is the answer about one action. The zero value is for one that needed none.
type answered struct {
	action Action
	reason string
	asked  bool
	by     authority.Sender
	// refusal is nil for a yes.
	refusal error
}

// AskTogether puts the questions of several actions as one, before any of them comes up. An answer then
// counts once, and only for the very action and reason that were shown, until forget is called.
func (t *Turn) AskTogether(ctx context.Context, all []Judged) (forget func()) {
	if all = slices.DeleteFunc(slices.Clone(all), func(j Judged) bool { return !t.NeedsAnswer(j) }); len(all) == 0 {
		return func() {}
	}
	t.family.asking.Lock()
	defer t.family.asking.Unlock()
	given := t.ask(ctx, all)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answers = append(t.answers, given...)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.answers = slices.DeleteFunc(t.answers, func(a *answered) bool { return slices.Contains(given, a) })
	}
}

// AskAfter asks about what an action that has ended was refused for want of an answer. A yes lasts until the turn ends.
func (t *Turn) AskAfter(ctx context.Context, requests []Request) (err error) {
	all := make([]Judged, len(requests))
	for i, request := range requests {
		all[i] = t.Judge(request)
	}
	defer t.AskTogether(ctx, all)()
	for _, j := range all {
		if refused := t.record(j, t.consent(ctx, j), false); refused != nil {
			err = cmp.Or(err, refused)
			continue
		}
		t.family.mu.Lock()
		t.family.given = append(t.family.given, j.decision.Needs...)
		t.family.mu.Unlock()
	}
	return err
}

var errUnanswered = errors.New("the question expired")

func (t *Turn) ask(ctx context.Context, all []Judged) []*answered {
	open, cancel := context.WithTimeoutCause(ctx, t.lifetime(), errUnanswered)
	defer cancel()
	always, forNow := t.onOffer(all)
	question := t.question(all, always, forNow)
	reply, err := t.caller.Approver.Approve(open, question)
	var failure error
	why := "the owner said no, so do not try another way round"
	switch {
	case ctx.Err() != nil:
		failure = context.Cause(ctx)
	case open.Err() != nil:
		why = "the owner was asked and did not answer in time"
	case err != nil:
		why = "the owner could not be asked: " + err.Error()
	case reply.Answer == No || !question.Offers(reply.Answer):
	case reply.Answer == Always && t.isScheduled():
		if why, failure = "", t.noteGrant(always, reply.By, "for schedule "+question.Schedule); failure == nil {
			failure = AsFault(t.gate.store.GrantToJob(t.caller.Authority.Origin(), always))
		}
	case reply.Answer == Always:
		why, failure = "", t.Grant(always, reply.By)
	case reply.Answer == Bash:
		why, failure = "", t.Grant([]policy.Grant{policy.BashGrant}, reply.By)
	case reply.Answer == Conversation:
		if why, failure = "", t.noteGrant(forNow, reply.By, "until this conversation ends"); failure == nil {
			failure = AsFault(t.gate.store.ApproveFor(t.caller.Conversation, t.caller.Authority.Actor(), forNow))
		}
	default:
		why = ""
	}
	answers := make([]*answered, len(all))
	for i, j := range all {
		answers[i] = &answered{j.request.Action, j.decision.Reason, true, reply.By, failure}
		if failure == nil && why != "" {
			answers[i].refusal = policy.Refuse(j.decision.Rule, "%s; %s", j.decision.Reason, why)
		}
	}
	return answers
}

// onOffer returns what "always" and "conversation" would grant. Each is nil unless it covers every part of the question.
func (t *Turn) onOffer(all []Judged) (always, forNow []policy.Grant) {
	for _, j := range all {
		always, forNow = append(always, j.decision.Needs...), append(forNow, j.decision.ForNow...)
	}
	if slices.ContainsFunc(all, func(j Judged) bool { return j.decision.OnceOnly }) {
		always = nil
	}
	if t.caller.Conversation == "" || t.isScheduled() || slices.ContainsFunc(all, func(j Judged) bool { return j.decision.ForNow == nil }) {
		forNow = nil
	}
	return always, forNow
}

// Grant records standing approvals, and then stores them. The caller has them from a person.
func (t *Turn) Grant(grants []policy.Grant, by authority.Sender) error {
	if err := t.noteGrant(grants, by, "from now on in "+t.gate.paths.Workspace); err != nil {
		return err
	}
	return AsFault(t.gate.store.AddGrants(t.gate.paths.Workspace, grants))
}

func (t *Turn) noteGrant(grants []policy.Grant, by authority.Sender, howLong string) error {
	record := t.newRecord(Action{Tool: "grant", Target: describe(grants)}, store.Noted, policy.Decision{Rule: "A4", Reason: "it is approved " + howLong})
	record.Approver = t.approver(by)
	return AsFault(t.gate.audit.Append(record, nil))
}

func describe(grants []policy.Grant) string {
	var texts []string
	for _, grant := range grants {
		if !slices.Contains(texts, grant.String()) {
			texts = append(texts, grant.String())
		}
	}
	return strings.Join(texts, ", ")
}

func (t *Turn) visible(text string) string { return safetext.Escape(t.gate.redactor.Redact(text)) }

func (t *Turn) summary(all []Judged) string {
	var intents []string
	for _, j := range all {
		if intent := cmp.Or(policy.Intent(j.request.Effect), "go on with "+j.request.Tool); !slices.Contains(intents, intent) {
			intents = append(intents, intent)
		}
	}
	a := t.caller.Authority
	person := a.Name()
	if a.IsOwner() {
		person = "the owner"
	}
	if t.isScheduled() {
		person += "'s " + a.Origin().From.String()
	}
	if a.Depth() > 0 {
		person += ", through a helper"
	}
	return t.visible(fmt.Sprintf("For %s, baihu wants to %s", person, strings.Join(intents, " and ")))
}

func (t *Turn) question(all []Judged, always, forNow []policy.Grant) Question {
	visible := t.visible
	question := Question{
		Person: t.caller.Authority.Name(), Summary: t.summary(all), Once: "Allow once",
		ForNow: visible(describe(forNow)), Always: visible(describe(always)), Expires: time.Now().Add(t.lifetime()),
	}
	if t.isScheduled() {
		question.Schedule = t.caller.Authority.Origin().From.ID
	}
	for _, j := range all {
		if j.decision.OffersBash && !t.isScheduled() {
			question.Bash = policy.BashGrant.String()
		}
		if policy.Repeats(j.request.Effect) {
			question.Once = "Allow every run"
		}
		var lines []string
		for line := range strings.SplitSeq(t.gate.redactor.Redact(j.request.Target), "\n") {
			lines = append(lines, visible(line))
		}
		var diff strings.Builder
		for line := range strings.Lines(j.request.Diff) {
			diff.WriteString(visible(strings.TrimSuffix(line, "\n")) + "\n")
		}
		question.Items = append(question.Items, Item{
			Action: Action{Tool: visible(j.request.Tool), Target: visible(j.request.Target), Diff: diff.String()},
			Rule:   j.decision.Rule, Reason: visible(j.decision.Why(t.caller.Authority)), Lines: lines,
		})
	}
	return question
}
