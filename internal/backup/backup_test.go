package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"baihu/internal/audit"
	"baihu/internal/config"
	"baihu/internal/secret"
	"baihu/internal/store"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func newHome(t testing.TB) (string, *store.Store) {
	home := t.TempDir()
	_, err := config.Edit(config.Options{Getenv: homeIs(home)}, config.SetSecret("api_key", secret.New("sk-decoy")))
	must(t, err, os.Mkdir(filepath.Join(home, "workspace"), 0o700), os.WriteFile(filepath.Join(home, "workspace", "a"), []byte("text"), 0o600))
	return home, openStore(t, home)
}

func openStore(t testing.TB, home string) *store.Store {
	db, err := store.Open(home)
	must(t, err)
	t.Cleanup(db.Close)
	return db
}

func archiveOf(t testing.TB, home string, db *store.Store) []byte {
	var archive bytes.Buffer
	must(t, Write(t.Context(), &archive, home, db, "workspace", func(text string) { t.Error(text) }))
	return archive.Bytes()
}

func TestBackupsAreWholeWhileRecordsAreAddedAndTheKeyRotates(t *testing.T) {
	home, db := newHome(t)
	var done atomic.Bool
	var group sync.WaitGroup
	defer group.Wait()
	defer done.Store(true)
	trail := audit.New(openStore(t, home), home)
	for _, change := range []func() error{
		func() error { return trail.Append(store.Record{Tool: "shell", Outcome: "allowed"}, nil) },
		func() error { _, err := config.RotateKey(config.Options{Getenv: homeIs(home)}); return err },
	} {
		group.Go(func() {
			for !done.Load() {
				if err := change(); err != nil {
					t.Error(err)
					return
				}
				time.Sleep(time.Millisecond) // The lock has no queue.
			}
		})
	}
	for range 20 {
		copied := t.TempDir()
		restored, err := Restore(bytes.NewReader(archiveOf(t, home, db)), copied, noDaemon{})
		must(t, err)
		cfg, _, err := config.Load(config.Options{Getenv: homeIs(copied)})
		if err != nil || cfg.Model.APIKey.Reveal() != "sk-decoy" || len(restored.Findings) > 0 {
			t.Fatalf("%v, %q", err, restored.Findings)
		}
	}
}

func homeIs(home string) func(string) string {
	return func(name string) string { return map[string]string{"BAIHU_HOME": home}[name] }
}

// wantRefusal also wants nothing written, in the home or beside it.
func wantRefusal(t *testing.T, archive []byte, reason string) {
	t.Helper()
	around := t.TempDir()
	if _, err := Restore(bytes.NewReader(archive), filepath.Join(around, "home"), noDaemon{}); err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("the error is %v, want %q", err, reason)
	}
	must(t, filepath.WalkDir(around, func(path string, entry fs.DirEntry, err error) error {
		if path != around && entry.Name() != "home" && entry.Name() != secret.LockName {
			t.Errorf("%s was left", path)
		}
		return err
	}))
}

func TestADamagedArchiveChangesNothing(t *testing.T) {
	home, db := newHome(t)
	whole := archiveOf(t, home, db)
	for _, at := range []int{0, 2, len(whole) / 3, len(whole) / 2, len(whole) - 30, len(whole) - 5, len(whole) - 1} {
		wantRefusal(t, whole[:at], "archive")
		flipped := bytes.Clone(whole)
		flipped[at] ^= 0x10
		wantRefusal(t, flipped, "archive")
	}
}

// rewritten is an archive with its contents edited and entries added.
func rewritten(t testing.TB, archive []byte, edit func(name string, content []byte) []byte, added ...tar.Header) []byte {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	must(t, err)
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	reader, writer := tar.NewReader(unzipped), tar.NewWriter(zipped)
	for header, err := reader.Next(); err == nil; header, err = reader.Next() {
		content, _ := io.ReadAll(reader)
		if edit != nil {
			content = edit(header.Name, content)
		}
		header.Size = int64(len(content))
		must(t, writer.WriteHeader(header))
		_, _ = writer.Write(content) // Close reports it.
	}
	for _, header := range added {
		if writer.WriteHeader(&header) != nil {
			t.Skip("tar cannot hold this")
		}
	}
	must(t, writer.Close(), zipped.Close())
	return out.Bytes()
}

func TestEveryEntryStaysInItsPlace(t *testing.T) {
	home, db := newHome(t)
	whole, decoy := archiveOf(t, home, db), t.TempDir()
	link := func(name, target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
	}
	for _, entries := range [][]tar.Header{
		{{Name: "../../out"}}, {{Name: filepath.Join(decoy, "out")}}, {{Name: "workspace/../state/x"}}, {{Name: "state/baihu.db-wal"}}, {{Name: "other"}},
		{link("workspace/l", decoy), {Name: "workspace/l/out"}}, {link("workspace/l", "../state"), {Name: "workspace/l/baihu.db-wal"}},
		{link("state/audit.key", decoy)}, {link("state/skills", decoy)}, {{Typeflag: tar.TypeLink, Name: "workspace/key", Linkname: ".secret_key"}},
		{{Typeflag: tar.TypeFifo, Name: "workspace/pipe"}},
	} {
		wantRefusal(t, rewritten(t, whole, nil, entries...), "no backup has")
	}
	wantRefusal(t, rewritten(t, whole, nil, tar.Header{Name: "config.toml"}), "exists")
	if entries, _ := os.ReadDir(decoy); len(entries) > 0 {
		t.Errorf("the decoy has %v", entries)
	}
}

func TestWhatIsInTheArchiveIsChecked(t *testing.T) {
	home, db := newHome(t)
	whole := archiveOf(t, home, db)
	for _, c := range []struct {
		name, reason string
		edit         func([]byte) []byte
	}{
		{manifestName, "format 2", func([]byte) []byte { return []byte(`{"format":2}`) }},
		{manifestName, "no place", func([]byte) []byte { return []byte(`{"format":1,"workspace":"state"}`) }},
		{manifestName, "no place", func([]byte) []byte { return []byte(`{"format":1,"workspace":"../x"}`) }},
		{"state/baihu.db", "no database", func([]byte) []byte { return nil }},
		{"state/baihu.db", "damaged", func(b []byte) []byte { clear(b[len(b)/2:]); return b }},
		{"state/baihu.db", "format 99", func(b []byte) []byte { b[63] = 99; return b }},
	} {
		wantRefusal(t, rewritten(t, whole, func(name string, content []byte) []byte {
			if name == c.name {
				return c.edit(content)
			}
			return content
		}), c.reason)
	}
}

type noDaemon struct{}

func (noDaemon) Runs(*store.Store) bool    { return false }
func (noDaemon) Interrupted(string) []byte { return []byte("{}") }

func TestRestoreGivesUpWhatWasPending(t *testing.T) {
	home, db := newHome(t)
	_, err := db.Accept(&store.InboxItem{Conversation: "c"}, []byte("{}"))()
	_, arriveErr := db.Arrive("telegram", "1", "key", []byte("{}"))
	for _, due := range []time.Duration{-time.Hour, time.Hour} {
		must(t, db.AddJob(&store.Job{Kind: store.Reminder, Due: time.Now().Add(due)}, 2, nil))
	}
	must(t, err, arriveErr, db.Post(&store.Delivery{To: store.Address{Channel: "telegram", Chat: "1"}}))
	copied := t.TempDir()
	restored, err := Restore(bytes.NewReader(archiveOf(t, home, db)), copied, noDaemon{})
	must(t, err)
	after := openStore(t, copied)
	messages, err := after.RestartInbox()
	replies, replyErr := after.WaitingDeliveries()
	lines, lineErr := after.WaitingLines("telegram")
	if must(t, err, replyErr, lineErr); len(messages)+len(lines)+replies > 0 || restored.Pending != (store.Pending{Messages: 2, Replies: 1, Overdue: 1}) {
		t.Errorf("%d messages and %d replies wait, and the report is %+v", len(messages), replies, restored.Pending)
	}
}

func FuzzEntryNames(f *testing.F) {
	home, db := newHome(f)
	whole := archiveOf(f, home, db)
	f.Add("workspace/l", "../../..", "workspace/l/out", byte(tar.TypeReg))
	f.Add("workspace/l", "a", "workspace/b", byte(tar.TypeDir))
	f.Fuzz(func(t *testing.T, link, target, name string, kind byte) {
		if strings.HasPrefix(target, "/") || strings.HasPrefix(name, "/") || strings.HasPrefix(link, "/") || strings.Count(link+target+name, "..") > 3 {
			return // Even without the guard, nothing may leave the test's own folder.
		}
		around := t.TempDir()
		dir := filepath.Join(around, "1", "2", "3")
		must(t, os.MkdirAll(dir, 0o700))
		_, _ = unpack(bytes.NewReader(rewritten(t, whole, nil, tar.Header{Typeflag: tar.TypeSymlink, Name: link, Linkname: target}, tar.Header{Typeflag: kind, Name: name})), dir)
		for dir != around {
			dir = filepath.Dir(dir)
			if entries, _ := os.ReadDir(dir); len(entries) != 1 {
				t.Fatalf("%s has %v", dir, entries)
			}
		}
	})
}
