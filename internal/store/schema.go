package store

import (
	"embed"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"baihu/internal/hint"
)

// migrationFiles has a folder for each database. NNNN_name.sql brings it to format NNNN, and the first
// file creates it. One that has been released never changes.
//
//go:embed migrations
var migrationFiles embed.FS

// formatOf returns the format that a migration leads to.
func formatOf(file fs.DirEntry) int {
	digits, _, _ := strings.Cut(file.Name(), "_")
	format, _ := strconv.Atoi(digits) // A test checks the names.
	return format
}

func (s *Store) migrate() error {
	files, err := migrationFiles.ReadDir(s.migrations)
	if err != nil {
		return err
	}
	oldest, newest := formatOf(files[0]), formatOf(files[len(files)-1])
	var format int
	readFormat := func(t *tx) error {
		_, err := t.row(columns{&format}, "PRAGMA user_version")
		switch {
		case err != nil:
			return err
		case format > newest:
			return hint.With(fmt.Errorf("%s has format %d, and this baihu knows only up to %d", s.path, format, newest),
				"it was written by a newer baihu; upgrade this one")
		case format != 0 && format < oldest:
			return hint.With(fmt.Errorf("%s has format %d, which no release of baihu wrote", s.path, format), "move it away to start afresh")
		}
		return nil
	}
	if err := s.read(readFormat); err != nil || format == newest {
		return err
	}
	return s.write(func(t *tx) error {
		// Another process may have done it meanwhile.
		if err := readFormat(t); err != nil {
			return err
		}
		for _, file := range files {
			if formatOf(file) <= format {
				continue
			}
			statements, err := migrationFiles.ReadFile(s.migrations + "/" + file.Name())
			if err != nil {
				return err
			}
			if err := t.script(string(statements)); err != nil {
				return err
			}
		}
		return t.script(fmt.Sprintf("PRAGMA user_version = %d", newest))
	})
}
