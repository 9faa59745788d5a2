//go:build !linux

package workspace

// reports are never started here, so the workspace is always scanned.
type reports struct{ unreadable map[string]bool }

func startReports(string) *reports        { return nil }
func (*reports) close()                   {}
func (*reports) read() ([]string, bool)   { return nil, false }
func (*reports) mapped() ([]string, bool) { return nil, false }
