package cli

import (
	"context"
	"sync"

	"baihu/internal/agent"
)

// typedMeanwhile is what the owner has typed during a turn. It implements [agent.Steering].
type typedMeanwhile struct {
	mu sync.Mutex
	// refused are those of lines that the turn could not take.
	lines, refused []string
	quiet          context.Context
	interrupt      context.CancelFunc
}

func newTypedMeanwhile() *typedMeanwhile {
	t := &typedMeanwhile{}
	t.quiet, t.interrupt = context.WithCancel(context.Background())
	return t
}

func (t *typedMeanwhile) add(line string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = append(t.lines, line)
	t.interrupt()
}

func (t *typedMeanwhile) Waiting() context.Context {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.quiet
}

func (t *typedMeanwhile) Take(add func(agent.Input) error) {
	t.mu.Lock()
	lines := t.lines
	t.lines = nil
	t.quiet, t.interrupt = context.WithCancel(context.Background())
	t.mu.Unlock()
	for _, line := range lines {
		if add(agent.Input{Typed: line}) != nil {
			t.refused = append(t.refused, line)
		}
	}
}

// left returns what the turn has not taken, once it has ended.
func (t *typedMeanwhile) left() []string { return append(t.refused, t.lines...) }

// turnKeys implements [terminal.Listener].
type turnKeys struct {
	typed *typedMeanwhile
	view  *turnView
	stop  context.CancelCauseFunc
}

func (k turnKeys) Escape()               { k.stop(errStopped) }
func (k turnKeys) Hold() (resume func()) { return k.view.hold() }

func (k turnKeys) Line(line string) {
	k.typed.add(line)
	k.view.progress.Notice("%s", agent.SteeringNoted)
}
