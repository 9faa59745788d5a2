package daemon

import (
	"fmt"
	"io"
	"runtime"
	"sync"

	"baihu/internal/inbox"
	"baihu/internal/store"
)

// meter counts what this process has done.
type meter struct {
	mu           sync.Mutex
	done, failed int64
	spent        store.Spending
}

func (m *meter) count(result *inbox.Result) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if result.Failure == nil {
		m.done++
	} else {
		m.failed++
	}
	m.spent.InputTokens += result.Usage.InputTokens
	m.spent.OutputTokens += result.Usage.OutputTokens
	m.spent.MicroUSD += result.Usage.MicroUSD
}

// WriteMetrics writes Prometheus's text format.
func (d *Daemon) WriteMetrics(w io.Writer) {
	metric := func(name, kind, help string) { fmt.Fprintf(w, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind) }
	single := func(name, kind, help string, value any) {
		metric(name, kind, help)
		fmt.Fprintln(w, name, value)
	}
	d.meter.mu.Lock()
	done, failed, spent := d.meter.done, d.meter.failed, d.meter.spent
	d.meter.mu.Unlock()
	metric("baihu_turns_total", "counter", "Turns that have ended.")
	fmt.Fprintf(w, "baihu_turns_total{outcome=\"answered\"} %d\nbaihu_turns_total{outcome=\"failed\"} %d\n", done, failed)
	metric("baihu_tokens_total", "counter", "Tokens sent to and received from models.")
	fmt.Fprintf(w, "baihu_tokens_total{direction=\"input\"} %d\nbaihu_tokens_total{direction=\"output\"} %d\n", spent.InputTokens, spent.OutputTokens)
	single("baihu_cost_dollars_total", "counter", "The cost of models whose price is known.", float64(spent.MicroUSD)/1e6)
	running, waiting := d.inbox.Load()
	single("baihu_turns_running", "gauge", "Turns under way.", running)
	single("baihu_turns_waiting", "gauge", "Messages that wait for an earlier turn.", waiting)
	single("baihu_approvals_open", "gauge", "Questions that wait for the owner.", len(d.inbox.Approvals()))
	if count, err := d.store.WaitingDeliveries(); err == nil {
		single("baihu_outbox_waiting", "gauge", "Replies that have not gone out yet.", count)
	}
	metric("baihu_part_healthy", "gauge", "Whether a part of the daemon works.")
	for _, p := range d.health.list() {
		fmt.Fprintf(w, "baihu_part_healthy{part=%q} %d\n", p.Name, map[bool]int{true: 1}[p.Healthy])
	}
	single("go_goroutines", "gauge", "Goroutines that exist.", runtime.NumGoroutine())
}
