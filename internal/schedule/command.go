package schedule

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"strings"

	"baihu/internal/safetext"
	"baihu/internal/store"
)

// maxOutputBytes is how much of a command's output is kept and sent.
const maxOutputBytes = 8 << 10

// Output keeps the start of what a command prints, and a hash of all of it.
type Output struct {
	hash  hash.Hash
	start []byte
	total int64
}

// Reset forgets what has been written, before the command is run again.
func (o *Output) Reset() { *o = Output{hash: sha256.New()} }

func (o *Output) Write(p []byte) (int, error) {
	o.start, o.total = append(o.start, p[:min(len(p), maxOutputBytes-len(o.start))]...), o.total+int64(len(p))
	return o.hash.Write(p)
}

func commandEnd(job store.Job, printed *Output, result Result, err error) store.RunEnd {
	end := store.RunEnd{Outcome: store.RunDone, Output: strings.TrimRight(safetext.Strip(strings.ToValidUTF8(string(printed.start), "\uFFFD")), " \r\n")}
	addLine := func(line string) { end.Output = strings.TrimLeft(end.Output+"\n"+line, "\n") }
	if printed.total > maxOutputBytes {
		addLine(fmt.Sprintf("[%d more bytes]", printed.total-maxOutputBytes))
	}
	if err != nil {
		end.Outcome, end.Failing = store.RunFailed, true
		addLine(err.Error())
	} else if result.Status != 0 {
		// To a monitor, and to a search that finds nothing, a status is a reading like any other.
		end.Outcome, end.Failing = store.RunFailed, !job.OnChange && printed.total > 0
		addLine(fmt.Sprintf("[exit status %d]", result.Status))
	}
	if err == nil && len(result.Refused) > 0 {
		end.Outcome, end.Failing = store.RunRefused, true
		result.Notices = append(result.Notices, result.Refused...)
	}
	for _, notice := range result.Notices {
		addLine("[baihu: " + notice + "]")
		fmt.Fprintf(printed.hash, "[baihu: %s]\n", notice)
	}
	end.Digest = fmt.Sprintf("%x %d %t", printed.hash.Sum(nil), result.Status, err != nil)
	switch unchanged := end.Digest == job.Digest; {
	case end.Failing && job.Failures > 0 && !job.OnChange, unchanged && (job.OnChange || end.Outcome != store.RunDone),
		end.Output == "" && (!job.OnChange || job.Digest == ""):
		if end.Outcome == store.RunDone {
			end.Outcome = store.RunQuiet
		}
	case end.Output == "":
		end.Message = title(job) + " now prints nothing:\n" + Quoted("$ "+job.Text)
	case end.Failing:
		end.Message = failureNotice(job, "$ "+job.Text+"\n"+end.Output)
	default:
		end.Message = title(job) + ":\n" + Quoted("$ "+job.Text+"\n"+end.Output)
	}
	return end
}
