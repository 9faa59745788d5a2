//go:build unix

package assistant

import (
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"baihu/e2e/harness"
	"baihu/internal/store"
)

func TestWhatBaihuMadeAgesOutAndWhatTheOwnerWroteStays(t *testing.T) {
	o, _ := setUp(t, "[autonomy]\nallowed_commands = ['sh', 'cat']\n", obedient)
	if !strings.HasPrefix(o.Run("policy", "check", "cat x").Stdout, "allow") {
		t.Skip("needs a sandbox, without which no command runs unasked")
	}
	o.Write("long.txt", strings.Repeat("a line\n", 20_000))
	ask(o, `!shell {"command":"cat long.txt"}`, `!shell {"command":"sh -c 'echo x >.envrc'"}`, `!delegate {"task":"unremembered"}`, `!delegate {"task":"continued"}`)
	var folders []string
	for range 3 {
		folders = append(folders, t.TempDir())
		o.Run("--workspace", folders[len(folders)-1], "exec", "sh -c 'echo x >made'").Want(0)
	}
	db, err := sql.Open("sqlite", store.Path(o.State)+"?_busy_timeout=60000")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	value := func(query string) (text string) {
		if err := db.QueryRow(query).Scan(&text); err != nil {
			t.Fatal(query, err)
		}
		return text
	}
	o.Run("agent", "-m", "my own words", "--conversation", value("SELECT name FROM conversations WHERE title = 'continued'")).Want(0)
	states := filepath.Join(o.State, "state", "workspaces")
	kept := func() string {
		value("UPDATE channel_notes SET value = 'never' WHERE kind = 'tidied' RETURNING 1")
		d := o.UnpairedDaemon()
		d.Signal(os.Interrupt)
		workspaces, _ := os.ReadDir(states)
		outputs, _ := filepath.Glob(filepath.Join(states, "*", "output", "*"))
		return fmt.Sprint(value("SELECT count(*) FROM conversations"), " conversations, ", len(workspaces), " workspaces, ", len(outputs), " outputs, ",
			strings.Count(o.Run("held", "list").Stdout, ".envrc"), " held")
	}
	o.UnpairedDaemon().Signal(os.Interrupt)
	if err := os.RemoveAll(folders[0]); err != nil {
		t.Fatal(err)
	}
	harness.WantText(t, kept(), "3 conversations, 4 workspaces, 1 outputs, 1 held")

	longAgo := time.Now().AddDate(-1, 0, 0)
	value(fmt.Sprint("UPDATE conversations SET updated = ", longAgo.UnixMilli(), " RETURNING 1"))
	_ = filepath.WalkDir(states, func(path string, _ fs.DirEntry, _ error) error {
		if book, _ := os.ReadFile(path); filepath.Base(path) == "held.json" {
			_ = os.WriteFile(path, []byte(strings.ReplaceAll(string(book), time.Now().Format(`"2006-`), `"2020-`)), 0o600)
		}
		_ = os.Chtimes(path, longAgo, longAgo)
		return nil
	})
	harness.WantText(t, kept(), "2 conversations, 3 workspaces, 0 outputs, 0 held")
	o.Run("conversations").Want(0, "continued")
	o.Run("status").Want(0, "MB of database")
}

func TestTheModelCanListItsNotesByPage(t *testing.T) {
	o, _ := setUp(t, "", obedient)
	ask(o, `!memory_recall {}`).Want(0, "there are no notes")
	notes := ""
	for i := range 120 {
		notes += fmt.Sprintf("fact number %d.\n", i)
	}
	o.Pipe(notes, "memory", "add", "-").Want(0)
	ask(o, `!memory_recall {}`).Want(0, "number 119.", "offset 100")
	ask(o, `!memory_recall {"offset":100}`).Want(0, "number 19.", "number 0.")
}
