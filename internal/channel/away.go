package channel

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"baihu/internal/job"
	"baihu/internal/safetext"
	"baihu/internal/schedule"
)

// workingAway lists the helpers and scheduled runs that report to a listed person's chat.
func (b *bot) workingAway(a arrival) (job.Board, []job.Info, error) {
	board := job.Board{Store: b.Store}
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

// jobs lists or stops all that runs for an owner who is alone, and else what reports to this chat (H5).
func (b *bot) jobs(a arrival, words []string) (string, error) {
	board, sender := job.Board{Store: b.Store}, b.people().Authority(b.origin(a))
	running, err := board.List()
	if err != nil {
		return "", err
	}
	if !sender.IsOwner() || !sender.IsPrivate() {
		running = slices.DeleteFunc(running, func(info job.Info) bool { return info.Chat != b.address(a.Chat) })
	}
	lines := describeAway(running)
	for i, info := range running {
		id := strconv.Itoa(info.ID)
		if lines[i] = id + ": " + safetext.Escape(lines[i]); len(words) == 2 && strings.EqualFold(words[0], "stop") && words[1] == id {
			turn, release := b.Turn(b.origin(a))
			defer release()
			return "Job " + id + " is being stopped.", turn.CancelJob(info.ID)
		}
	}
	if len(running) == 0 {
		return "Nothing runs in the background.", nil
	}
	return schedule.Quoted(strings.Join(lines, "\n")) + "\n`" + b.CommandSign + "jobs stop ID` stops one.", nil
}
