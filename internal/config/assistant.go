package config

// Assistant holds the settings of memory and schedules.
type Assistant struct{}

func (*Assistant) schema() []field { return nil }
