package document

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"baihu/internal/policy"
	"baihu/internal/sandbox"
	"baihu/internal/workspace"
)

func TestMain(m *testing.M) {
	sandbox.RunHelperIfAsked()
	ConvertIfAsked()
	m.Run()
}

func TestADocumentThatNeedsTooMuchFailsAlone(t *testing.T) {
	home := t.TempDir()
	space, err := workspace.Open(policy.Layout{Workspace: filepath.Join(home, "work"), OwnerHome: home, BaihuHome: filepath.Join(home, ".baihu")})
	if err != nil {
		t.Fatal(err)
	}
	reader, err := NewReader(sandbox.Options{Paths: space.Paths, Limits: sandbox.Limits{MemoryMB: 1 << 20, Processes: 256}, Getenv: os.Getenv})
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Stop()
	hurried := reader
	hurried.timeout = 100 * time.Millisecond
	for _, row := range []struct {
		Reader
		file, want string
	}{
		{reader, pagesOf(1, strings.Repeat("q ", 15<<20)), "more than 1024 MiB of memory"},
		{hurried, pagesOf(30, strings.Repeat("0 0 m ", 1<<20)), "took more than 100ms"},
	} {
		if err := row.Convert(t.Context(), io.Discard, strings.NewReader(row.file), 1); err == nil || !strings.Contains(err.Error(), row.want) {
			t.Errorf("got %v, want %q", err, row.want)
		}
	}
	if err := reader.Convert(t.Context(), io.Discard, strings.NewReader(pagesOf(1, "")), 1); err != nil {
		t.Errorf("the next one gave %v", err)
	}
}
