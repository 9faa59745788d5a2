// Package migrate brings another agent's memory, instruction files and skills into baihu. It only reads
// the source, and replaces nothing that baihu has.
package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/titanous/json5"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"baihu/internal/hint"
)

// OpenClaw is where an installation keeps what can be brought over.
type OpenClaw struct {
	Workspace string
	// skillRoots are in OpenClaw's order of precedence.
	skillRoots []string
	settings   settings
}

// settings is what matters here of openclaw.json.
type settings struct {
	// Agent is the older place of Agents.Defaults.
	Agent  agent
	Agents struct {
		Defaults agent
		Entries  map[string]agent
		List     []agent
	}
	Skills struct {
		Entries map[string]struct{ Enabled *bool }
		Load    struct{ ExtraDirs []string }
	}
}

type agent struct {
	ID, Workspace string
	Default       bool
}

func (s settings) workspace() string {
	isMain := func(a agent) bool { return a.Default || a.ID == "main" }
	main := s.Agents.Entries["main"]
	if i := slices.IndexFunc(s.Agents.List, isMain); i >= 0 {
		main = s.Agents.List[i]
	}
	return cmp.Or(main.Workspace, s.Agents.Defaults.Workspace, s.Agent.Workspace)
}

const settingsFile = "openclaw.json"

// FindOpenClaw looks in dir, which is OpenClaw's state folder or one agent's workspace. With "" it looks
// where OpenClaw itself would.
func FindOpenClaw(dir, ownerHome string, getenv func(string) string) (o OpenClaw, err error) {
	usual, workspace := filepath.Join(ownerHome, ".openclaw"), ""
	expand := func(path string) string {
		if rest, found := strings.CutPrefix(path, "~"); found && (rest == "" || os.IsPathSeparator(rest[0])) {
			return ownerHome + rest
		}
		return path
	}
	if dir == "" {
		dir, workspace = usual, getenv("OPENCLAW_WORKSPACE_DIR")
		if profile := getenv("OPENCLAW_PROFILE"); profile != "" && profile != "default" {
			dir += "-" + profile
		}
		dir = cmp.Or(expand(getenv("OPENCLAW_STATE_DIR")), dir)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return o, err
	}
	has := func(name string) bool { _, err := os.Stat(filepath.Join(dir, name)); return err == nil }
	var shared []string
	switch {
	case !has(settingsFile) && slices.ContainsFunc([]string{"AGENTS.md", "SOUL.md", "MEMORY.md"}, has):
		o.Workspace = dir
	case has(settingsFile) || has("workspace"):
		if err := o.readSettings(dir); err != nil {
			return o, err
		}
		o.Workspace = expand(cmp.Or(o.settings.workspace(), workspace, filepath.Join(dir, "workspace")))
		if dir == usual {
			shared = []string{filepath.Join(ownerHome, ".agents", "skills")}
		}
		shared = append(shared, filepath.Join(dir, "skills"))
		for _, extra := range o.settings.Skills.Load.ExtraDirs {
			shared = append(shared, expand(extra))
		}
	default:
		return o, hint.With(fmt.Errorf("there is nothing of OpenClaw's in %s", dir), "name its folder or its workspace: baihu migrate openclaw FOLDER")
	}
	o.skillRoots = slices.Concat([]string{filepath.Join(o.Workspace, "skills"), filepath.Join(o.Workspace, ".agents", "skills")}, shared)
	return o, nil
}

func (o *OpenClaw) readSettings(dir string) error {
	path := filepath.Join(dir, settingsFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := json5.Unmarshal([]byte(asText(content)), &o.settings); err != nil {
		return hint.With(fmt.Errorf("%s: %w", path, err), "mend it, or name the workspace itself: baihu migrate openclaw FOLDER")
	}
	return nil
}

func asText(content []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content) // What is invalid is replaced.
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

const maxFileBytes = 64 << 20

// readWithin follows no link out of the workspace: OpenClaw's model could have made it.
func readWithin(root *os.Root, name string) ([]byte, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return nil, fmt.Errorf("it is not a regular file of at most %d MiB", maxFileBytes>>20)
	}
	return io.ReadAll(io.LimitReader(file, maxFileBytes))
}
