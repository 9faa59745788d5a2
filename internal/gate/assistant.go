package gate

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"baihu/internal/memory"
	"baihu/internal/policy"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

// Assistant holds memory and schedules. Its fields are the owner's way to them; a model's is a [Turn].
type Assistant struct {
	Memory    memory.Memory
	Schedules schedule.Book
	// Zone is the owner's time zone.
	Zone *time.Location
	// Owners lists those whom the channels' allowlists name. An address is set where it follows from the ID.
	Owners func() []store.DirectChat
}

// Audience says who reads the answer.
func (o Origin) Audience() store.Audience {
	if o.Guest || o.Shared {
		return store.Public
	}
	return store.Audience(o.ReplyTo.String())
}

// Instruction is one of the workspace's instruction files.
type Instruction struct{ Name, Text string }

// Instructions returns the instruction files that the caller may see, and tells of those that cannot be read.
func (t *Turn) Instructions() []Instruction {
	names := []string{"AGENTS.md", "SOUL.md", "IDENTITY.md"}
	if t.MayRecall() {
		names = append(names, "USER.md", "MEMORY.md")
	}
	var files []Instruction
	for _, name := range names {
		if text, err := t.ReadInstruction(name); err != nil {
			t.caller.Notify(name + " is left out: " + err.Error())
		} else if text != "" {
			files = append(files, Instruction{name, text})
		}
	}
	return files
}

// maxInstructionBytes is more than any budget takes, so a secret that it cuts in two is never shown.
const maxInstructionBytes = 128 << 10

// ReadInstruction returns a file at the top of the workspace with secrets redacted, or "" if there is none.
func (g *Gate) ReadInstruction(name string) (string, error) {
	paths := g.Workspace.Paths
	// Most workspaces have none, and this costs a tenth of the check.
	if _, err := os.Lstat(filepath.Join(paths.Workspace, name)); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	paths.WorkspaceOnly = true
	resolved, decision := paths.Check(paths.Workspace, name)
	if decision.Verdict != policy.Allow {
		return "", policy.Refusal{Decision: decision}
	}
	file, err := g.Workspace.OpenFile(resolved)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxInstructionBytes))
	return strings.TrimSpace(strings.ReplaceAll(g.Redactor.Redact(string(text)), "\r\n", "\n")), err
}
