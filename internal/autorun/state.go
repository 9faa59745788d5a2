package autorun

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"baihu/internal/atomicfile"
)

// readState decodes one of the guard's files, if there is one.
func (g *Guard) readState(name string, into any) (found bool, _ error) {
	data, err := os.ReadFile(filepath.Join(g.StateDir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, json.Unmarshal(data, into)
}

// writeState needs the guard's lock.
func (g *Guard) writeState(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(g.StateDir)
	if err != nil {
		return err
	}
	defer root.Close()
	atomicfile.RemoveLeftovers(g.StateDir)
	return atomicfile.Write(root, name, data, 0o600)
}
