package modeltest

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"

	"baihu/internal/llm"
)

// Unreliable spoils a script's replies at random. The same seed and requests give the same faults.
type Unreliable struct {
	script Script

	mutex  sync.Mutex
	random *rand.Rand
	rate   float64
	// grudges are rejections that last: each is of every later request that it matches.
	grudges []func(Request) bool
}

// NewUnreliable returns a script's spoiler, which does nothing until [Unreliable.SetRate] is called.
func NewUnreliable(seed uint64, script Script) *Unreliable {
	return &Unreliable{script: script, random: rand.New(rand.NewPCG(seed, seed))}
}

// SetRate sets the share of replies that get a new fault. At 0, what was rejected for good still is.
func (u *Unreliable) SetRate(rate float64) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.rate = rate
}

// Script is the [Script] to serve.
func (u *Unreliable) Script(r Request) Reply {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	// The words are no service's, so that the client has to find the cause for itself.
	rejected := Reply{Status: http.StatusBadRequest, Error: "InternalError.Algo.InvalidParameter"}
	if slices.ContainsFunc(u.grudges, func(holds func(Request) bool) bool { return holds(r) }) {
		return rejected
	}
	reply := u.script(r)
	if u.random.Float64() >= u.rate {
		return reply
	}
	if grudges := grudgesAgainst(r); len(grudges) > 0 && u.random.IntN(2) == 0 {
		u.grudges = append(u.grudges, grudges[u.random.IntN(len(grudges))])
		return rejected
	}
	half := string([]rune(reply.Text)[:len([]rune(reply.Text))/2])
	faults := []Reply{
		rejected,
		{Status: http.StatusServiceUnavailable},
		{Text: half, Calls: reply.Calls, CutOff: true},
		{Text: half, Calls: reply.Calls, Length: true},
		{Text: half, Error: "Overloaded"},
		{},
		{Text: "\n\n"},
		{Thinking: "Only a thought."},
	}
	return faults[u.random.IntN(len(faults))]
}

// grudgesAgainst returns the lasting rejections that a request could earn. A short conversation of
// plain text earns none.
func grudgesAgainst(r Request) (grudges []func(Request) bool) {
	const leastText = 4000
	size := textBytes(r)
	for _, holds := range []func(Request) bool{
		func(r Request) bool {
			return slices.ContainsFunc(r.Messages, func(m llm.Message) bool { return m.Images != nil })
		},
		func(r Request) bool {
			return slices.ContainsFunc([]string{`"reasoning_content":`, `"encrypted_content":`, `"thinking":"`},
				func(field string) bool { return strings.Contains(string(r.Body), field) })
		},
		func(r Request) bool {
			return slices.ContainsFunc(r.Tools, func(tool llm.ToolSpec) bool { return strings.Contains(string(tool.Schema), `"$ref"`) })
		},
		func(r Request) bool { return textBytes(r) >= max(size, leastText) },
	} {
		if holds(r) {
			grudges = append(grudges, holds)
		}
	}
	return grudges
}

func textBytes(r Request) (size int) {
	for _, m := range r.Messages {
		size += len(m.Text)
	}
	return size
}
