package gate

import "time"

// clock is a time limit that stands still while the owner is being asked.
type clock struct {
	timer     *time.Timer
	remaining time.Duration
	resumed   time.Time
}

func startClock(limit time.Duration, expire func()) *clock {
	return &clock{timer: time.AfterFunc(limit, expire), remaining: limit, resumed: time.Now()}
}

func (c *clock) pause() {
	c.timer.Stop()
	c.remaining -= time.Since(c.resumed)
}

func (c *clock) resume() {
	c.resumed = time.Now()
	c.timer.Reset(c.remaining)
}
