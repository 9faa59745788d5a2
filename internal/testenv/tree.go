package testenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// FillTree makes empty files below root, ten to a folder and ten folders to each of the next two levels.
func FillTree(t testing.TB, root string, files int) {
	t.Helper()
	for i := range files {
		dir := filepath.Join(root, fmt.Sprintf("%d/%d/%d", i/1000, i/100%10, i/10%10))
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, fmt.Sprint(i%10, ".txt")), nil, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}
