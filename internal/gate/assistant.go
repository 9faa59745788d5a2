package gate

// Assistant holds memory and schedules.
type Assistant struct{}
