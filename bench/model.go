//go:build linux

package main

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"baihu/internal/llm"
	"baihu/internal/modeltest"
)

const answer = "The work is done."

// model answers at once. It makes the calls that it has been given, one a step, and times each step.
type model struct {
	*modeltest.Server
	// protocol is the one that baihu is set up for, or "" for OpenAI's. Given a key, PicoClaw speaks that to Anthropic too.
	protocol modeltest.Protocol

	mu    sync.Mutex
	calls []llm.ToolCall
	// want must be in every result, so that a refusal is not timed as a success.
	want    string
	replied time.Time
	steps   []time.Duration
	// thinking is how long it takes over a reply.
	thinking time.Duration
	// requestBytes is the size of the latest request.
	requestBytes int
}

func newModel() *model {
	m := &model{}
	m.Server = modeltest.New(m.reply, modeltest.Options{Unrecorded: true})
	return m
}

func (m *model) reply(r modeltest.Request) modeltest.Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requestBytes = len(r.Body)
	if last := r.Last(); last.Role == llm.Tool {
		if !strings.Contains(last.Text, m.want) {
			panic(fmt.Sprintf("a tool's result lacks %q: %.500s", m.want, last.Text))
		}
		m.steps = append(m.steps, r.Time.Sub(m.replied))
	}
	reply := modeltest.Reply{Text: answer, Usage: &llm.Usage{Input: 10, Output: 2}}
	if len(m.calls) > 0 {
		reply.Text, reply.Calls, m.calls = "", m.calls[:1], m.calls[1:]
	}
	time.Sleep(m.thinking)
	m.replied = time.Now()
	return reply
}

// timeSteps returns, for each call that turn leads to, the time from the model's reply to its next request.
func (m *model) timeSteps(calls []llm.ToolCall, want string, turn func()) []time.Duration {
	m.mu.Lock()
	m.calls, m.want, m.steps = calls, want, nil
	m.mu.Unlock()
	turn()
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.steps) != len(calls) {
		panic(fmt.Sprintf("%d of %d steps were made", len(m.steps), len(calls)))
	}
	return m.steps
}
