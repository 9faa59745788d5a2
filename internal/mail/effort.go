package mail

import (
	"errors"
	"io"
	"time"
)

// HTML's own rules have a parser copy open elements again and again, so a few kilobytes can be made to take minutes
// and gigabytes. The library has no limit for that, and the time between its reads is all that it shows of its work.

var errTooIntricate = errors.New("it is too intricate")

// effort is the time that one message's HTML may still take. Real mail needs a tenth of what it is allowed.
type effort struct {
	left time.Duration
	last time.Time
}

func newEffort() *effort { return &effort{left: 250 * time.Millisecond} }

// begin adds the share of a part.
func (e *effort) begin(bytes int) {
	e.left, e.last = e.left+time.Duration(bytes)*time.Microsecond, time.Now()
}

// isSpent counts little of a long gap, which may be a busy machine's.
func (e *effort) isSpent() bool {
	const longestGap = 50 * time.Millisecond
	now := time.Now()
	e.left, e.last = e.left-min(now.Sub(e.last), longestGap), now
	return e.left < 0
}

type metered struct {
	io.Reader
	*effort
}

func (m metered) Read(buffer []byte) (int, error) {
	const piece = 64
	if m.isSpent() {
		return 0, errTooIntricate
	}
	return m.Reader.Read(buffer[:min(len(buffer), piece)])
}
