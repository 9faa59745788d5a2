package terminal

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"baihu/internal/safetext"
)

const (
	// activityDelay spares a quick command the flicker.
	activityDelay, activityInterval = time.Second, 200 * time.Millisecond
	activityLines, activityBytes    = 4, 4 << 10
)

// An Activity shows how long something has been running, and the last lines written to it. It leaves
// nothing on the screen. It is safe for concurrent use.
type Activity struct {
	screen *Output

	mu      sync.Mutex
	started time.Time
	tail    []byte
	// rows are on the screen now.
	rows, pauses int
	timer        *time.Timer
}

// Activity returns one that is not running.
func (o *Output) Activity() *Activity { return &Activity{screen: o} }

func (a *Activity) Write(p []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tail = append(a.tail, p[max(0, len(p)-activityBytes):]...)
	a.tail = a.tail[:copy(a.tail, a.tail[max(0, len(a.tail)-activityBytes):])]
	return len(p), nil
}

// Start begins the count anew.
func (a *Activity) Start() {
	a.Stop()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.screen.capable {
		a.started, a.timer = time.Now(), time.AfterFunc(activityDelay, a.draw)
	}
}

// Stop takes it off the screen.
func (a *Activity) Stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer != nil {
		a.timer.Stop()
	}
	a.screen.write(a.erase())
	a.timer, a.tail = nil, nil
}

// Pause keeps it off the screen while something else is printed or asked.
func (a *Activity) Pause() (resume func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pauses++
	a.screen.write(a.erase())
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.pauses--
	}
}

func (a *Activity) erase() string {
	rows := a.rows
	if a.rows = 0; rows == 0 {
		return ""
	}
	return fmt.Sprintf("\r\x1b[%dA\x1b[J", rows)
}

func (a *Activity) draw() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer == nil {
		return
	}
	if a.timer.Reset(activityInterval); a.pauses > 0 {
		return
	}
	// A progress bar redraws its line after a carriage return.
	lines := strings.FieldsFunc(strings.ToValidUTF8(string(a.tail), ""), func(r rune) bool { return r == '\n' || r == '\r' })
	lines = append(lines[max(0, len(lines)-activityLines):], "running for "+time.Since(a.started).Truncate(time.Second).String())
	text := a.erase()
	width, _ := a.screen.size()
	for _, line := range lines {
		text += a.screen.paint(dim, cut("  "+strings.ReplaceAll(safetext.Strip(line), "\t", tabSpaces), width-1)) + "\n"
	}
	a.rows = len(lines)
	a.screen.write(text)
}
