// Package skill keeps the owner's skills, in the Agent Skills format. They live in baihu's state, which
// no tool can write, and each is checked against its hash whenever it is used.
package skill

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"baihu/internal/hint"
	"baihu/internal/policy"
)

// Prefix starts the argument by which a command names a skill's file: skill:NAME/PATH.
const Prefix = "skill:"

const indexFile = "skills.json"

// Skill is an installed skill.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Source      string `json:"source"`
	// Needs are the variables that it says it cannot work without.
	Needs []string `json:"needs,omitempty"`
	// Hash is a SHA-256 over the names and contents of its files.
	Hash string `json:"hash"`
}

// Library is the skills of one owner.
type Library struct{ state string }

// Open does no I/O.
func Open(home string) *Library { return &Library{filepath.Join(home, policy.StateFolder)} }

// Dir holds a folder for each skill.
func (l *Library) Dir() string { return filepath.Join(l.state, "skills") }

// List returns the skills by name.
func (l *Library) List() (skills []Skill, _ error) {
	path := filepath.Join(l.state, indexFile)
	index, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(index, &skills); err != nil {
		return nil, hint.With(fmt.Errorf("%s is damaged: %w", path, err), "remove it and install the skills again")
	}
	return skills, nil
}

func find(skills []Skill, name string) int {
	return slices.IndexFunc(skills, func(s Skill) bool { return s.Name == name })
}

var errNoSkill = errors.New("there is no skill")

func noSkill(name string) error { return fmt.Errorf("%w %.100q", errNoSkill, name) }

// Verify returns the files of a skill, if they are still those that were installed.
func (l *Library) Verify(name string) (files []string, _ error) {
	skills, err := l.List()
	i := find(skills, name)
	if err != nil {
		return nil, err
	} else if i < 0 {
		return nil, noSkill(name)
	}
	sum, files, err := hashFolder(filepath.Join(l.Dir(), name))
	if err != nil || sum != skills[i].Hash {
		return nil, hint.With(fmt.Errorf("the skill %s has changed since it was installed, and is not used", name),
			"the owner can install it again: baihu skills install %s", policy.Quote([]string{skills[i].Source, name}))
	}
	return files, nil
}

func hashFolder(dir string) (sum string, files []string, _ error) {
	all, folder := sha256.New(), os.DirFS(dir)
	err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		} else if !entry.Type().IsRegular() {
			return errors.New("not a regular file")
		}
		file, err := folder.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		one := sha256.New()
		_, err = io.Copy(one, file)
		fmt.Fprintf(all, "%x %q\n", one.Sum(nil), path)
		files = append(files, path)
		return err
	})
	return hex.EncodeToString(all.Sum(nil)), files, err
}

// OpenFile opens a file of a skill, and lists them all.
func (l *Library) OpenFile(name, path string) (_ io.ReadCloser, files []string, _ error) {
	files, err := l.Verify(name)
	if err != nil {
		return nil, nil, err
	}
	if !slices.Contains(files, filepath.ToSlash(filepath.Clean(path))) {
		return nil, nil, fmt.Errorf("the skill %s has no file %.200q", name, path)
	}
	file, err := os.OpenInRoot(filepath.Join(l.Dir(), name), path)
	return file, files, err
}

// Expand turns an argument that names a file of an installed skill into its path. Any other stays as it is.
func (l *Library) Expand(argument string) (string, error) {
	rest, prefixed := strings.CutPrefix(argument, Prefix)
	name, path, hasPath := strings.Cut(rest, "/")
	if !prefixed || !hasPath || !filepath.IsLocal("./"+path) {
		return argument, nil
	}
	if _, err := l.Verify(name); errors.Is(err, errNoSkill) {
		return argument, nil
	} else if err != nil {
		return "", err
	}
	return filepath.Join(l.Dir(), name, path), nil
}
