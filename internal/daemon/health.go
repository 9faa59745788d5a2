package daemon

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"baihu/internal/hint"
	"baihu/internal/sorting"
	"baihu/internal/store"
)

// health is the state of every part. It copies changes to the database, for `baihu status`, without
// making the part wait.
type health struct {
	store  *store.Store
	log    *slog.Logger
	redact func(string) string

	mu      sync.Mutex
	parts   map[string]store.Part
	changed chan struct{}
	closing chan struct{}
	closed  chan struct{}
}

func newHealth(db *store.Store, log *slog.Logger, redact func(string) string) *health {
	h := &health{
		store: db, log: log, redact: redact, parts: map[string]store.Part{},
		changed: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{}),
	}
	go h.publish()
	return h
}

// set records that a part has a problem or, if that is nil, what it is doing.
func (h *health) set(name string, problem error, detail string) {
	if problem != nil {
		detail = strings.ReplaceAll(h.redact(strings.TrimSpace(problem.Error()+"\n"+hint.Of(problem))), "\n", "; ")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	before, known := h.parts[name]
	if known && before.Healthy == (problem == nil) && before.Detail == detail {
		return
	}
	h.parts[name] = store.Part{Name: name, Healthy: problem == nil, Detail: detail, Since: time.Now()}
	if problem != nil && !errors.Is(problem, errStarting) {
		h.log.Error("a part is unhealthy", "part", name, "error", detail)
	} else if problem == nil && known && !before.Healthy {
		h.log.Info("a part is healthy", "part", name, "detail", detail)
	}
	h.signal()
}

func (h *health) healthy(name string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.parts[name].Healthy
}

func (h *health) remove(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.parts, name)
	h.signal()
}

func (h *health) signal() {
	select {
	case h.changed <- struct{}{}:
	default:
	}
}

func (h *health) list() []store.Part {
	h.mu.Lock()
	defer h.mu.Unlock()
	parts := slices.Collect(maps.Values(h.parts))
	sorting.By(parts, func(a, b store.Part) int { return strings.Compare(a.Name, b.Name) })
	return parts
}

func (h *health) publish() {
	defer close(h.closed)
	for {
		select {
		case <-h.changed:
			if h.store.SetParts(h.list()) != nil {
				time.AfterFunc(5*time.Second, h.signal)
			}
		case <-h.closing:
			return
		}
	}
}

func (h *health) close() {
	close(h.closing)
	<-h.closed
}
