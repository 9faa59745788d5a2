package store

import (
	"fmt"
	"strings"
	"testing"
)

func TestMigrationsAreNumberedWithoutGapsOrRepeats(t *testing.T) {
	for folder, first := range map[string]int{"migrations/baihu": 1, "migrations/checkpoints": 2} {
		files, err := migrationFiles.ReadDir(folder)
		if err != nil {
			t.Fatal(err)
		}
		for i, file := range files {
			if want := fmt.Sprintf("%04d_", first+i); !strings.HasPrefix(file.Name(), want) {
				t.Errorf("%s/%s should start with %s", folder, file.Name(), want)
			}
		}
	}
}

func TestAFormatWithoutMigrationsIsRefused(t *testing.T) {
	for format, want := range map[int]string{1: "no release", 9999: "knows only up to"} {
		dir := t.TempDir()
		c, err := OpenCheckpoints(dir)
		if err != nil {
			t.Fatal(err)
		}
		if err := c.s.exec(fmt.Sprint("PRAGMA user_version = ", format)); err != nil {
			t.Fatal(err)
		}
		c.Close()
		if _, err := OpenCheckpoints(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("format %d: %v", format, err)
		}
	}
}
