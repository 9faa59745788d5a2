package browser

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
)

// maxMessageBytes is above any screenshot or outline.
const maxMessageBytes = 64 << 20

// params are those of a DevTools command.
type params map[string]any

// message is an answer if it has an ID, and otherwise an event.
type message struct {
	ID      int             `json:"id"`
	Session string          `json:"sessionId"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
	Result  json.RawMessage `json:"result"`
	Error   *refusal        `json:"error"`
}

// refusal is the browser's own error, most often because what a command names has gone.
type refusal struct{ Message string }

func (r *refusal) Error() string { return r.Message }

func isRefusal(err error) bool {
	_, refused := errors.AsType[*refusal](err)
	return refused
}

// pipe speaks the DevTools protocol, whose messages end with a NUL byte.
type pipe struct {
	mu sync.Mutex
	// queue holds the commands that are yet to be read, and queued says that there are some.
	queue   bytes.Buffer
	queued  chan struct{}
	done    <-chan struct{}
	lastID  int
	waiting map[int]chan message
}

// listen hands events over in order until the browser has gone. onEvent must not wait for an answer.
func (p *pipe) listen(in io.Reader, onEvent func(message)) {
	scanner := bufio.NewScanner(in)
	scanner.Buffer(make([]byte, 64<<10), maxMessageBytes)
	scanner.Split(func(data []byte, _ bool) (int, []byte, error) {
		end := bytes.IndexByte(data, 0)
		if end < 0 {
			return 0, nil, nil
		}
		return end + 1, data[:end], nil
	})
	for scanner.Scan() {
		var m message
		if json.Unmarshal(scanner.Bytes(), &m) != nil {
			continue
		} else if m.ID == 0 {
			onEvent(m)
			continue
		}
		p.mu.Lock()
		if answer := p.waiting[m.ID]; answer != nil {
			delete(p.waiting, m.ID)
			answer <- m
		}
		p.mu.Unlock()
	}
}

// Read gives the browser its commands.
func (p *pipe) Read(into []byte) (int, error) {
	for {
		p.mu.Lock()
		n, _ := p.queue.Read(into)
		p.mu.Unlock()
		if n > 0 {
			return n, nil
		}
		select {
		case <-p.queued:
		case <-p.done:
			return 0, io.EOF
		}
	}
}

// send never waits, and commands keep their order. wait decodes the answer into result, unless that is nil.
func (p *pipe) send(session, method string, arguments params) (wait func(ctx context.Context, result any) error) {
	answer := make(chan message, 1)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastID++
	id := p.lastID
	p.waiting[id] = answer
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
	}{id, session, method, arguments})
	if err == nil {
		p.queue.Write(append(command, 0))
		select {
		case p.queued <- struct{}{}:
		default:
		}
	}
	return func(ctx context.Context, result any) error {
		if err != nil {
			return err
		}
		select {
		case m := <-answer:
			if m.Error != nil {
				return m.Error
			} else if result == nil {
				return nil
			}
			return json.Unmarshal(m.Result, result)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
