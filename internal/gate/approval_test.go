package gate

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"baihu/internal/policy"
	"baihu/internal/secret"
)

type approveFunc func(context.Context, Question) (Answer, error)

func (f approveFunc) Approve(ctx context.Context, q Question) (Reply, error) {
	answer, err := f(ctx, q)
	return Reply{Answer: answer}, err
}

func settleWith(t *testing.T, action Action, approve approveFunc) error {
	g := &Gate{redactor: secret.NewRedactor(secret.New("sk-decoy-0123456789"))}
	return g.Begin(Caller{Approver: approve}).consent(t.Context(), Judged{Request{Action: action}, policy.Decision{Verdict: policy.Ask, Reason: action.Target, OnceOnly: true}}).refusal
}

func TestA4ApprovalExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := settleWith(t, Action{}, func(_ context.Context, q Question) (Answer, error) {
			time.Sleep(time.Until(q.Expires) + time.Second)
			return Once, nil
		})
		if err == nil || !strings.Contains(err.Error(), "did not answer in time") {
			t.Errorf("a late yes gives %v", err)
		}
	})
}

func TestA4QuestionShowsEveryCharacter(t *testing.T) {
	const text, shown = "a\x1b[2K\r\u202e sk-decoy-0123456789", `a‹\x1b›[2K‹\r›‹\u202e› [redacted]`
	err := settleWith(t, Action{Target: text, Diff: text + "\n"}, func(_ context.Context, q Question) (Answer, error) {
		if item := q.Items[0]; item.Target != shown || item.Reason != shown || item.Diff != shown+"\n" || q.Always != "" {
			t.Errorf("the question is %+v", q)
		}
		return Always, nil
	})
	if err == nil {
		t.Error("an answer that was not offered approves")
	}
}
