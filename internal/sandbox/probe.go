package sandbox

import "fmt"

// Attempt is one thing that a probe tried from inside the sandbox.
type Attempt struct {
	What string `json:"what"`
	// Wanted is set for the ordinary work that must succeed, which shows that the probe can.
	Wanted    bool `json:"wanted"`
	Succeeded bool `json:"succeeded"`
}

// Held reports whether the sandbox did the right thing.
func (a Attempt) Held() bool { return a.Succeeded == a.Wanted }

func verdict(attempts []Attempt) error {
	if len(attempts) == 0 {
		return fmt.Errorf("the proof tried nothing")
	}
	for _, attempt := range attempts {
		switch {
		case attempt.Held():
		case attempt.Wanted:
			return fmt.Errorf("the proof failed: a command could not %s", attempt.What)
		default:
			return fmt.Errorf("the proof failed: a command could %s", attempt.What)
		}
	}
	return nil
}
