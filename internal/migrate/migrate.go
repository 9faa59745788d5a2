package migrate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"baihu/internal/atomicfile"
	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/skill"
	"baihu/internal/store"
)

// Outcome is what became, or in a dry run would become, of an item.
type Outcome string

// The outcomes.
const (
	Added Outcome = "added"
	// Present is in baihu already, and Kept is there in another version.
	Present Outcome = "present"
	Kept    Outcome = "kept"
	Skipped Outcome = "skipped"
	Failed  Outcome = "failed"
)

// Item is one file or skill of the source.
type Item struct {
	Kind    string  `json:"kind"`
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail,omitempty"`
}

// Target is the baihu that is migrated to.
type Target struct {
	Home, Workspace string
	// Store may be nil in a dry run.
	Store  *store.Store
	Redact func(string) string
	DryRun bool
}

type migration struct {
	Target
	source *os.Root
	items  []Item
}

// add records an item, which an error makes a failed one.
func (m *migration) add(kind, name string, outcome Outcome, detail string, err error) {
	if err != nil {
		outcome, detail = Failed, err.Error()
	}
	m.items = append(m.items, Item{kind, name, outcome, detail})
}

// Migrate goes on past an item that fails.
func (o OpenClaw) Migrate(ctx context.Context, to Target) ([]Item, error) {
	source, err := os.OpenRoot(o.Workspace)
	if err != nil {
		return nil, hint.With(fmt.Errorf("OpenClaw's workspace: %w", err), "name it: baihu migrate openclaw FOLDER")
	}
	defer source.Close()
	m := &migration{Target: to, source: source}
	theirs, _ := source.Stat(".")
	if ours, _ := os.Stat(to.Workspace); os.SameFile(theirs, ours) {
		m.add("file", "all", Present, "baihu works in the same folder", nil)
	} else {
		for _, file := range policy.InstructionFiles {
			m.copyInstructions(file.Name)
		}
		m.copyInstructions("TOOLS.md")
	}
	m.importMemory()
	err = m.installSkills(ctx, o)
	return m.items, err
}

func (m *migration) copyInstructions(name string) {
	content, err := readWithin(m.source, name)
	if name == "MEMORY.md" && errors.Is(err, fs.ErrNotExist) {
		content, err = readWithin(m.source, "memory.md")
	}
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	outcome, detail := Added, map[string]string{
		"TOOLS.md":     "baihu does not load it; move what you need into AGENTS.md",
		"HEARTBEAT.md": "the daemon will work through it, at the model's cost",
	}[name]
	if err != nil {
		m.add("file", name, Failed, "", err)
		return
	}
	if _, missing := os.Lstat(filepath.Join(m.Workspace, name)); missing == nil {
		outcome, detail = Kept, "the workspace has another; merge them by hand"
		if m.workspaceHas(name, content) {
			outcome, detail = Present, ""
		}
	} else if !m.DryRun {
		err = m.write(name, content)
	}
	m.add("file", name, outcome, detail, err)
}

func (m *migration) workspaceHas(name string, content []byte) bool {
	root, err := os.OpenRoot(m.Workspace)
	if err != nil {
		return false
	}
	defer root.Close()
	own, err := readWithin(root, name)
	return err == nil && bytes.Equal(own, content)
}

func (m *migration) write(name string, content []byte) error {
	root, err := os.OpenRoot(m.Workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	return atomicfile.Write(root, name, content, 0o644)
}

// maxSkillDepth is how far below a root OpenClaw looks for skills.
const maxSkillDepth = 6

// skillFolders follows links, by which skills are often shared between agents.
func skillFolders(dir string, depth int) (found []string) {
	if _, err := os.Lstat(filepath.Join(dir, skill.Manifest)); err == nil {
		return []string{dir}
	}
	entries, _ := os.ReadDir(dir + string(filepath.Separator) + ".") // The dot keeps a FIFO from being opened.
	for _, entry := range entries {
		switch name := entry.Name(); {
		case depth == maxSkillDepth || name[0] == '.' || name == "node_modules":
		case entry.IsDir():
			found = append(found, skillFolders(filepath.Join(dir, name), depth+1)...)
		case entry.Type()&fs.ModeSymlink != 0:
			found = append(found, skillFolders(filepath.Join(dir, name), maxSkillDepth)...)
		}
	}
	return found
}

func (m *migration) installSkills(ctx context.Context, o OpenClaw) error {
	library := skill.Open(m.Home)
	installed, err := library.List()
	if err != nil {
		return err
	}
	// Each is first installed to one side, which gives its name and hash and shows whether it is valid.
	trial, err := os.MkdirTemp("", "baihu-migrate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(trial)
	seen := map[string]bool{}
	for _, root := range o.skillRoots {
		for _, dir := range skillFolders(root, 0) {
			tried, err := skill.Open(trial).Install(ctx, dir, nil, "")
			if err != nil {
				m.add("skill", dir, Failed, "", err)
				continue
			}
			name := tried[0].Name
			have := slices.IndexFunc(installed, func(s skill.Skill) bool { return s.Name == name })
			outcome, detail := Added, ""
			switch enabled := o.settings.Skills.Entries[name].Enabled; {
			case seen[name]:
				outcome, detail = Skipped, "the one above takes precedence over "+dir
			case enabled != nil && !*enabled:
				outcome, detail = Skipped, "it is switched off in OpenClaw"
			case have >= 0 && installed[have].Hash == tried[0].Hash:
				outcome = Present
			case have >= 0:
				outcome, detail = Kept, "baihu has another; to replace it: baihu skills install "+policy.Quote([]string{dir})
			case !m.DryRun:
				_, err = library.Install(ctx, dir, nil, "")
			}
			seen[name] = true
			m.add("skill", name, outcome, detail, err)
		}
	}
	return nil
}
