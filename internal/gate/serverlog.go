package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"baihu/internal/safetext"
)

// explain puts the cause that the owner can act on in place of a broken pipe.
func (l *link) explain(ctx context.Context, err error) error {
	l.log.mu.Lock()
	defer l.log.mu.Unlock()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if l.log.exit != nil {
		err = l.log.exit
	}
	if err = withAdvice(err); l.url != "" {
		return errors.New(strings.ReplaceAll(err.Error(), l.url, "its url"))
	}
	for _, note := range l.log.refusals {
		err = fmt.Errorf("%w; %s", err, note)
	}
	if said := strings.TrimSpace(safetext.Strip(strings.ToValidUTF8(string(l.log.tail), ""))); said != "" {
		return fmt.Errorf("%w; it last printed:\n%s", err, said)
	}
	return err
}

// serverLog keeps the end of a server's standard error, and how it ended.
type serverLog struct {
	mu   sync.Mutex
	tail []byte
	exit error
	// refusals are of connections, and have not been passed on yet.
	refusals []string
}

func (l *serverLog) Write(p []byte) (int, error) {
	const keptBytes = 2000
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail = append(l.tail, p...)
	l.tail = l.tail[max(0, len(l.tail)-keptBytes):]
	return len(p), nil
}

func (l *serverLog) end(err error, byItself bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if byItself {
		l.exit = err
	}
}

func (l *serverLog) refused(note string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.refusals) < maxRefusedHosts && !slices.Contains(l.refusals, note) {
		l.refusals = append(l.refusals, note)
	}
}

func (l *serverLog) takeRefusals() (notes []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	notes, l.refusals = l.refusals, nil
	return notes
}
