package inbox

import (
	"strings"
	"time"

	"baihu/internal/agent"
	"baihu/internal/safetext"
)

// OutputEvent has the end of what the running command has printed. Each replaces the one before.
const OutputEvent agent.EventKind = "output"

// However much a command prints, its followers get this much, this often.
const outputBytes, outputInterval = 4 << 10, 250 * time.Millisecond

// output is that of a conversation's running command. It needs in.mu.
type output struct {
	tail []byte
	// due is set while the tail has something that has not been shown.
	due   *time.Timer
	shown Event
}

func (o *output) reset() {
	if o.due != nil {
		o.due.Stop()
	}
	*o = output{}
}

// Write takes the output of the turn's commands.
func (p progress) Write(data []byte) (int, error) {
	p.in.mu.Lock()
	defer p.in.mu.Unlock()
	o := &p.queue.output
	o.tail = append(o.tail, data[max(0, len(data)-outputBytes):]...)
	o.tail = o.tail[:copy(o.tail, o.tail[max(0, len(o.tail)-outputBytes):])]
	if o.due == nil {
		o.due = time.AfterFunc(outputInterval, p.showOutput)
	}
	return len(data), nil
}

func (p progress) showOutput() {
	p.in.mu.Lock()
	defer p.in.mu.Unlock()
	if o := &p.queue.output; o.due != nil {
		p.event.Progress = &agent.Event{Kind: OutputEvent, Text: safetext.Strip(strings.ToValidUTF8(string(o.tail), ""))}
		o.due, o.shown = nil, p.event
		p.in.publish(p.event)
	}
}
