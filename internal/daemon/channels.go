package daemon

func (*Daemon) channelParts(*settings) []part { return nil }

// channels is what the daemon keeps for its channels.
type channels struct{}
