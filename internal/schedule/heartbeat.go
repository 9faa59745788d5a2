package schedule

import (
	"fmt"
	"math"
	"strings"
	"time"

	"baihu/internal/store"
)

// allWell is the answer that other agents' checklists already ask for when there is nothing to report.
const allWell = "HEARTBEAT_OK"

// planHeartbeat keeps the heartbeat's job in step with the configuration. It is a stored job so that
// restarts neither hurry it nor put it off.
func (s *session) planHeartbeat() error {
	every := s.Runner.HeartbeatEvery()
	job, found, err := s.Store.Job(store.HeartbeatJob)
	if err != nil || time.Duration(job.EverySeconds)*time.Second == every {
		return err
	}
	if found {
		err = s.Store.RemoveJob(job, "")
	}
	if err != nil || every == 0 {
		return err
	}
	now := s.Clock.Now()
	return s.Store.AddJob(&store.Job{Kind: store.Heartbeat, EverySeconds: int64(every / time.Second), Due: now.Add(every), Planned: now}, math.MaxInt, nil)
}

// hasTasks reports whether a checklist holds more than headings, comments, rules and empty or ticked items.
func hasTasks(checklist string) bool {
	var visible strings.Builder
	for checklist != "" {
		before, comment, _ := strings.Cut(checklist, "<!--")
		visible.WriteString(before)
		_, checklist, _ = strings.Cut(comment, "-->")
	}
	for line := range strings.Lines(visible.String()) {
		line = strings.TrimSpace(line)
		item := strings.ToLower(strings.TrimLeft(line, "-*+_= \t"))
		afterHashes := strings.TrimLeft(line, "#")
		isHeading := afterHashes != line && (afterHashes == "" || afterHashes[0] == ' ' || afterHashes[0] == '\t')
		if !isHeading && strings.Trim(item, "[] ") != "" && !strings.HasPrefix(item, "[x]") && !strings.HasPrefix(line, "```") {
			return true
		}
	}
	return false
}

func heartbeatMessage(job store.Job) string {
	return fmt.Sprintf("[Heartbeat at %s. Go through this checklist from HEARTBEAT.md. "+
		"Nobody can approve anything. If nothing needs the owner's attention, answer only %s; any other answer is sent to them.]\n%s",
		dueAt(job), allWell, job.Text)
}
