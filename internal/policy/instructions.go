package policy

import (
	"slices"
	"strings"
)

// InstructionFile is a file at the workspace's top that is put before the model as the owner's. To write
// one is to steer every later conversation, so that needs approval.
type InstructionFile struct {
	Name string
	// Private ones are the owner's alone.
	Private bool
	// StandsInFor names the file without which alone this one is read.
	StandsInFor string
}

// Checklist is the instruction file that only the heartbeat reads.
const Checklist = "HEARTBEAT.md"

// InstructionFiles are in the order in which the model gets them.
var InstructionFiles = []InstructionFile{
	{Name: "AGENTS.md"}, {Name: "CLAUDE.md", StandsInFor: "AGENTS.md"}, {Name: "SOUL.md"}, {Name: "IDENTITY.md"},
	{Name: "USER.md", Private: true}, {Name: "MEMORY.md", Private: true}, {Name: Checklist, Private: true},
}

// IsInstructionFile reports whether a path, relative to the workspace, is one of them.
func IsInstructionFile(path string) bool {
	return slices.ContainsFunc(InstructionFiles, func(file InstructionFile) bool { return strings.EqualFold(file.Name, path) })
}
