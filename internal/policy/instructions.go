package policy

import (
	"slices"
	"strings"
)

// GuardedInstructions are the files at the workspace's top that are put before the model as the
// owner's. To write one is to steer every later conversation, so it is guarded like a hook.
var GuardedInstructions = []string{"AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md", "MEMORY.md", "HEARTBEAT.md"}

// IsInstructionFile reports whether a path, relative to the workspace, is one of them.
func IsInstructionFile(path string) bool {
	return slices.ContainsFunc(GuardedInstructions, func(name string) bool { return strings.EqualFold(name, path) })
}
