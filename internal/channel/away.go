package channel

import (
	"errors"
	"slices"
	"time"

	"baihu/internal/job"
)

// workingAway lists the helpers and scheduled runs that report to a listed person's chat.
func (b *bot) workingAway(a arrival) (job.Board, []job.Info, error) {
	board := job.Board{Store: b.Store, Home: b.Config().Home}
	if a.Guest {
		return board, nil, nil
	}
	running, err := board.List()
	return board, slices.DeleteFunc(running, func(info job.Info) bool { return info.Kind == job.Command || info.Chat != b.address(a.Chat) }), err
}

// stopAway reports whether there was anything to stop.
func (b *bot) stopAway(a arrival) (bool, error) {
	board, running, err := b.workingAway(a)
	for _, info := range running {
		err = errors.Join(err, board.Cancel(info.ID))
	}
	return len(running) > 0, err
}

func describeAway(running []job.Info) (lines []string) {
	for _, info := range running {
		lines = append(lines, info.Command+", for "+time.Since(info.Started).Truncate(time.Second).String())
	}
	return lines
}
