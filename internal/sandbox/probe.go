package sandbox

// Attempt is one thing that a probe tried from inside the sandbox.
type Attempt struct {
	What string `json:"what"`
	// Wanted is set for the ordinary work that must succeed, which shows that the probe can.
	Wanted    bool `json:"wanted"`
	Succeeded bool `json:"succeeded"`
}

// Held reports whether the sandbox did the right thing.
func (a Attempt) Held() bool { return a.Succeeded == a.Wanted }
