package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"baihu/internal/app"
	"baihu/internal/job"
	"baihu/internal/lease"
	"baihu/internal/safetext"
)

const shownOutputBytes = 4 << 10

// listJobs has the output only of this process's jobs.
func listJobs(x *exchange, a *app.App) error {
	type described struct {
		job.Info
		Output string `json:"output,omitempty"`
	}
	running, err := a.Board.List()
	jobs := make([]described, len(running))
	for i, info := range running {
		jobs[i].Info = info
		for _, own := range lease.All[*job.Job](a.Leases) {
			if own.ID == info.ID && own.IsRunning() {
				output := own.Peek(x.r.Context()).Output
				jobs[i].Output = safetext.Strip(strings.ToValidUTF8(output[max(0, len(output)-shownOutputBytes):], ""))
			}
		}
	}
	return sendList(x, "jobs", jobs, err)
}

func stopJob(x *exchange, a *app.App) error {
	id := int(x.id("id"))
	running, err := a.Board.List()
	if !slices.ContainsFunc(running, func(j job.Info) bool { return j.ID == id }) {
		return cmp.Or(err, missing("job"))
	}
	if err := x.administer(a.Store, "job", fmt.Sprint("stop ", id)); err != nil {
		return err
	}
	return x.removed(a.Board.Stop(id))
}
