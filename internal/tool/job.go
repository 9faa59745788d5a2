package tool

import (
	"fmt"

	"baihu/internal/effect"
)

// JobLine says how a background job stands.
func JobLine(state effect.JobState) string {
	switch {
	case state.Outcome != "":
		return fmt.Sprintf("job %d has ended (%s)", state.ID, state.Outcome)
	case len(state.Ports) > 0:
		return fmt.Sprintf("job %d is running, and listens on localhost, ports %v", state.ID, state.Ports)
	}
	return fmt.Sprintf("job %d is running", state.ID)
}

// JobReport is a job's output and how it stands.
func JobReport(env Env, state effect.JobState) string {
	if state.Dropped > 0 {
		state.Output = fmt.Sprintf("[the first %d bytes are not kept]\n%s", state.Dropped, state.Output)
	}
	return EndLine(Fitted(env, state.Output)) + "[" + JobLine(state) + "]"
}
