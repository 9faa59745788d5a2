package daemon

func (*Daemon) scheduleParts(*settings) []part { return nil }
