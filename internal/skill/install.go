package skill

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"baihu/internal/atomicfile"
	"baihu/internal/hint"
	"baihu/internal/sorting"
)

// What one skill may hold.
const (
	maxFiles = 5000
	maxBytes = 100 << 20
)

// Install copies skills from a folder or a git repository: those named, or else all that it has. It runs
// nothing of theirs, and installs none unless all are valid. proxy is for git, and may be "".
func (l *Library) Install(ctx context.Context, source string, names []string, proxy string) ([]Skill, error) {
	if err := os.MkdirAll(l.Dir(), 0o700); err != nil {
		return nil, err
	}
	staging, err := os.MkdirTemp(l.state, "installing-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(staging)
	dir := filepath.Join(staging, ".clone")
	if isRepository(source) {
		source, err = clone(ctx, source, dir, proxy)
	} else if dir, err = filepath.Abs(source); err == nil {
		if filepath.Base(dir) == Manifest {
			dir = filepath.Dir(dir)
		}
		source = dir
	}
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, hint.With(err, "give a folder that holds a SKILL.md, or a git URL")
	}
	defer root.Close()
	staged, err := stageAll(root.FS(), staging, names)
	if err != nil {
		return nil, err
	}
	return staged, l.edit(func(skills []Skill) ([]Skill, error) {
		for i := range staged {
			s, target := &staged[i], filepath.Join(l.Dir(), staged[i].Name)
			s.Source = source
			if err := cmp.Or(os.RemoveAll(target), os.Rename(filepath.Join(staging, s.Name), target)); err != nil {
				return nil, err
			}
			skills = append(slices.DeleteFunc(skills, func(old Skill) bool { return old.Name == s.Name }), *s)
		}
		return skills, nil
	})
}

// stageAll copies each wanted skill of source to a folder of its name in staging.
func stageAll(source fs.FS, staging string, names []string) (staged []Skill, _ error) {
	var unreadable error
	err := fs.WalkDir(source, ".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		} else if entry.Name() == ".git" || entry.Name() == "node_modules" {
			return fs.SkipDir
		}
		manifest := path.Join(dir, Manifest)
		if _, err := fs.Lstat(source, manifest); err != nil {
			return nil
		}
		s, err := readManifest(source, manifest)
		switch {
		case err != nil:
			unreadable = cmp.Or(unreadable, fmt.Errorf("%s: %w", manifest, err))
		case len(names) > 0 && !slices.Contains(names, s.Name):
		case find(staged, s.Name) >= 0:
			return hint.With(fmt.Errorf("%s: another skill is named %s too", manifest, s.Name), "give the folder of the one that you want")
		default:
			if s.Hash, err = copyFolder(source, dir, filepath.Join(staging, s.Name)); err != nil {
				return err
			}
			staged = append(staged, s)
		}
		return fs.SkipDir
	})
	if err != nil || len(names) == 0 && unreadable != nil {
		return nil, cmp.Or(err, unreadable)
	}
	for _, name := range names {
		if find(staged, name) < 0 {
			return nil, errors.Join(noSkill(name), unreadable)
		}
	}
	if len(staged) == 0 {
		return nil, errors.New("there is no " + Manifest + " in it")
	}
	return staged, nil
}

func readManifest(source fs.FS, name string) (Skill, error) {
	content, _, err := readRegular(source, name, maxBytes)
	if err != nil {
		return Skill{}, err
	}
	return parseManifest(content)
}

// readRegular follows a symlink only within the source.
func readRegular(source fs.FS, name string, room int64) ([]byte, fs.FileMode, error) {
	info, err := fs.Stat(source, name)
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0, errors.New("it is neither a file nor a link to one within the source")
	}
	file, err := source.Open(name)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, room+1))
	if int64(len(content)) > room {
		return nil, 0, fmt.Errorf("the skill is larger than %d MiB", maxBytes>>20)
	}
	return content, info.Mode(), err
}

func copyFolder(source fs.FS, dir, target string) (hash string, _ error) {
	files, room := -1, int64(maxBytes) // The folder itself does not count.
	err := fs.WalkDir(source, dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		relative, _ := filepath.Rel(dir, name)
		switch files++; {
		case files > maxFiles:
			return fmt.Errorf("the skill has more than %d files and folders", maxFiles)
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir():
			return os.Mkdir(filepath.Join(target, relative), 0o700)
		}
		content, mode, err := readRegular(source, name, room)
		if room -= int64(len(content)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return os.WriteFile(filepath.Join(target, relative), content, 0o600|mode&0o100)
	})
	if err != nil {
		return "", err
	}
	hash, _, err = hashFolder(target)
	return hash, err
}

// Remove takes a skill out.
func (l *Library) Remove(name string) error {
	return l.edit(func(skills []Skill) ([]Skill, error) {
		i := find(skills, name)
		if i < 0 {
			return nil, hint.With(noSkill(name), "baihu skills list shows their names")
		}
		return slices.Delete(skills, i, i+1), os.RemoveAll(filepath.Join(l.Dir(), name))
	})
}

func (l *Library) edit(change func([]Skill) ([]Skill, error)) error {
	lock := flock.New(filepath.Join(l.state, "skills.lock"))
	if err := cmp.Or(os.MkdirAll(l.state, 0o700), lock.Lock()); err != nil {
		return err
	}
	defer lock.Close()
	skills, err := l.List()
	if err == nil {
		skills, err = change(skills)
	}
	if err != nil {
		return err
	}
	sorting.By(skills, func(a, b Skill) int { return strings.Compare(a.Name, b.Name) })
	index, _ := json.MarshalIndent(skills, "", "\t") // It holds only strings.
	state, err := os.OpenRoot(l.state)
	if err != nil {
		return err
	}
	defer state.Close()
	return atomicfile.Write(state, indexFile, index, 0o600)
}
