package workspace

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// OutputPrefix starts the name under which the model can read a command's long output.
const OutputPrefix = "output:"

// keptOutputs is how many saved outputs a workspace keeps.
const keptOutputs = 32

const outputFolder = "output"

func (w *Workspace) outputDir() string { return filepath.Join(w.StateDir, outputFolder) }

// outputTag starts the names of a conversation's saved outputs.
func outputTag(conversation string) string {
	digest := sha256.Sum256([]byte(conversation))
	return fmt.Sprintf("%x-", digest[:4])
}

// CreateOutput makes a file for output that is too long to show whole, dropping the oldest ones.
func (w *Workspace) CreateOutput(conversation string) (file *os.File, name string, err error) {
	dir := w.outputDir()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, "", err
	}
	entries, _ := os.ReadDir(dir)
	var saved []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			saved = append(saved, info)
		}
	}
	slices.SortFunc(saved, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range saved[min(len(saved), keptOutputs-1):] {
		_ = os.Remove(filepath.Join(dir, old.Name()))
	}
	// Unguessable, since other conversations use the same workspace.
	id := outputTag(conversation) + strings.ToLower(rand.Text()[:12])
	file, err = os.OpenFile(filepath.Join(dir, id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, "", err
	}
	return file, OutputPrefix + id, nil
}

// OpenOutput opens what [Workspace.CreateOutput] saved under name.
func (w *Workspace) OpenOutput(conversation, name string) (*os.File, error) {
	name = filepath.Base(strings.TrimPrefix(name, OutputPrefix))
	if strings.Contains(name, "-") && !strings.HasPrefix(name, outputTag(conversation)) {
		return nil, errors.New("that output is another conversation's")
	}
	file, err := os.OpenInRoot(w.outputDir(), name)
	if err != nil {
		return nil, errors.New("that output is not kept any more; run the command again")
	}
	return file, nil
}

// EraseOutputs removes a conversation's saved outputs from every workspace, and those with no tag, which may be its own.
func EraseOutputs(baihuHome, conversation string) error {
	return removeOutputs(baihuHome, func(path string) bool {
		name := filepath.Base(path)
		return strings.HasPrefix(name, outputTag(conversation)) || !strings.Contains(name, "-")
	})
}

func removeOutputs(baihuHome string, chosen func(path string) bool) error {
	saved, err := fs.Glob(os.DirFS(statesDir(baihuHome)), "*/"+outputFolder+"/*")
	for _, path := range saved {
		if path = filepath.Join(statesDir(baihuHome), path); chosen(path) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}
