package effect

import (
	"context"
	"errors"
	"slices"
	"strings"

	"baihu/internal/authority"
	"baihu/internal/gate"
	"baihu/internal/job"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// Helper says what a turn that another has started may do. Its JSON form waits in the inbox.
type Helper struct {
	// Parent is the conversation that it works for, or "" for a schedule's reader.
	Parent string `json:"parent,omitempty"`
	// Limits are all that narrow it, its parent's too.
	Limits  []authority.Limit `json:"limits"`
	Cheaper bool              `json:"cheaper,omitempty"`
	// Background is set if it outlives the turn that started it. Links is then its share of that turn's links (N4).
	Background bool `json:"background,omitempty"`
	Links      int  `json:"links,omitempty"`
}

// Helpers is how the turn loop runs them.
type Helpers interface {
	// RunHelper answers task in a conversation of that name. For a helper in the background it returns once that is safe.
	RunHelper(ctx context.Context, conversation, task string, helper Helper) (string, error)
	// HasBackground reports whether anything is left to run a helper, and to hear of it, after the turn.
	HasBackground() bool
}

// Delegate gives a task to a helper.
type Delegate struct {
	Task  string
	Limit authority.Limit
	// Background is a wish: where nothing outlives the turn, the helper is waited for.
	Background, Cheaper bool
}

// Report is the handle of [Delegate].
type Report struct {
	Text string
	// Later is set if the helper is in the background, and there is no text.
	Later bool
}

// A helper's own actions take their turns at the gate and the checkpoints, so helpers can run side by side.
func (e Delegate) observes(*Turn) bool { return !e.Background }

func (e Delegate) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[Report], error) {
	task, limit := t.m.Redactor.Redact(strings.TrimSpace(e.Task)), e.Limit
	switch {
	case task == "":
		return gate.Request{}, nil, errors.New("the task is empty")
	case t.caller.Helpers == nil:
		return gate.Request{}, nil, errors.New("there is no model here to help")
	case limit.Reader: // Anything else that it were given could carry what the owner has not seen.
		limit = authority.Limit{Reader: true}
	}
	limit.Helper = true
	helper := Helper{
		Parent: t.caller.Conversation, Limits: append(t.Authority().Limits(), limit), Cheaper: e.Cheaper,
		Background: e.Background && t.caller.Helpers.HasBackground(),
	}
	var start policy.StartHelper
	if limit.Reader {
		start.Brief = task
	}
	if helper.Background {
		running, err := t.m.Board.List()
		if err != nil {
			return gate.Request{}, nil, gate.AsFault(err)
		}
		start.Beside = len(slices.DeleteFunc(running, func(info job.Info) bool { return info.Kind != job.Helper }))
	}
	return request(task, start), func(ctx context.Context, permit gate.Permit) (Report, error) {
		if err := t.gate.CountHelper(permit); err != nil {
			return Report{}, err
		}
		if helper.Background && !limit.Reader {
			helper.Links = t.gate.LendLinks()
		}
		text, err := t.caller.Helpers.RunHelper(ctx, store.NewHelperConversation(helper.Parent), task, helper)
		return Report{text, helper.Background}, err
	}, nil
}

// AsHelper makes a caller a helper's. All but a reader act in their parent's conversation: they have its typed
// addresses and its grants, and what they read that is private counts as read there (N5). parent is nil in the background.
func (c Caller) AsHelper(h *Helper, parent *Turn) Caller {
	// A reader is made only where its brief has been approved.
	if c.BriefApproved = c.Authority.IsReader(); !c.BriefApproved {
		c.Conversation = h.Parent
	}
	if parent != nil {
		c.Parent, c.parent = parent.gate, parent
	} else {
		c.LinksUsed = policy.MaxLinksPerTurn - h.Links
	}
	c.Unattended = h.Background || parent != nil && parent.caller.Unattended
	return c
}

// PassOn adds notices, such as a helper's, to those that [Turn.End] returns.
func (t *Turn) PassOn(notices []string) {
	t.noting.Lock()
	defer t.noting.Unlock()
	t.notices = append(t.notices, notices...)
}

// Refused returns why actions of the turn or its helpers were refused.
func (t *Turn) Refused() []string { return t.gate.Refused() }
