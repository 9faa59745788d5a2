package gitrepo

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"baihu/internal/testenv"
)

type workTree struct {
	Repository
	t    *testing.T
	dir  string
	tips []Tip
}

func newWorkTree(t *testing.T, initFlags string) *workTree {
	git := testenv.Program(t, "git")
	w := &workTree{t: t, dir: t.TempDir()}
	w.Git = func(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
		cmd := exec.CommandContext(ctx, git, args...)
		cmd.Stdin, cmd.Stdout = stdin, stdout
		return cmd.Run()
	}
	w.sh("git init -q -b main " + initFlags + "; git config user.name n; git config user.email n@example.com")
	var err error
	if w.Dir, err = os.OpenRoot(filepath.Join(w.dir, ".git")); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.Dir.Close() })
	return w
}

func (w *workTree) sh(script string) string {
	w.t.Helper()
	cmd := exec.Command(testenv.Program(w.t, "sh"), "-ec", script)
	cmd.Dir, cmd.Env = w.dir, []string{"HOME=" + w.dir, "PATH=" + os.Getenv("PATH")}
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

// run notes the tips that a script leaves.
func (w *workTree) run(foreign bool, script string) {
	w.t.Helper()
	w.sh(`put() { mkdir -p d; echo $1 >d/f; git add d; git commit -qm $1; }; ` + script)
	for _, name := range w.Tips(w.t.Context()) {
		if !slices.ContainsFunc(w.tips, func(tip Tip) bool { return tip.Name == name }) {
			w.tips = append(w.tips, Tip{name, foreign})
		}
	}
}

func (w *workTree) owners(contents ...string) (owners []string) {
	var files []File
	for _, content := range contents {
		files = append(files, File{Path: "d/f", Content: []byte(content + "\n")})
	}
	for i, isOwners := range w.OwnersVersions(w.t.Context(), w.tips, files) {
		if isOwners {
			owners = append(owners, contents[i])
		}
	}
	return owners
}

func TestC7OnlyTheOwnersCommitsVouchForAVersion(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		w := newWorkTree(t, "--object-format="+format)
		w.run(false, "put old; put first; git checkout -qb side; put tagged; git tag -am t t; git checkout -q main; git branch -qD side; git gc -q")
		w.run(true, "put buried; GIT_COMMITTER_DATE='1990-01-01T00:00:00' put foreign")
		w.run(false, "git commit -q --allow-empty -m on-top; git branch below HEAD~2; put later")
		want := []string{"old", "first", "tagged", "later"}
		if got := w.owners("old", "first", "tagged", "buried", "foreign", "later", "never"); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", format, got)
		}
		elsewhere := []File{{Path: "f", Content: []byte("old\n")}, {Path: "d/f", Mode: 0o755, Content: []byte("old\n")}}
		if got := w.OwnersVersions(t.Context(), w.tips, elsewhere); slices.Contains(got, true) {
			t.Errorf("%s: another path or mode gives %v", format, got)
		}
	}
}

func TestC7AForgedObjectVouchesForNothing(t *testing.T) {
	w := newWorkTree(t, "")
	w.run(false, "put mine")
	w.sh(`at() { git rev-parse $1 | sed 's,..,.git/objects/&/,'; }; mine=$(at HEAD:d); echo planted >d/f; git add d; cp -f $(at $(git write-tree):d) $mine`)
	if got := w.owners("planted"); got != nil {
		t.Errorf("got %q", got)
	}
}

func TestC7GitOverlooksAHeldFileUntilItIsEdited(t *testing.T) {
	for _, c := range [][2]string{{"sha1", "2"}, {"sha1", "4"}, {"sha256", "3"}} {
		w := newWorkTree(t, "--object-format="+c[0])
		w.sh("mkdir deep; for f in a deep/gone deep/replaced z; do echo staged >$f; done; git add .; git commit -qm x; git update-index --index-version " + c[1] +
			"; rm deep/gone; echo mine >deep/replaced; touch -t 202001010000 deep/replaced")
		info, _ := os.Lstat(filepath.Join(w.dir, "deep/replaced"))
		edit := func(change func(*Index)) {
			if err := w.EditIndex(change); err != nil {
				t.Fatal(err)
			}
		}
		edit(func(index *Index) {
			index.Overlook("deep/gone", nil)
			index.Overlook("deep/replaced", info)
		})
		if status := w.sh("git add -A; git status --porcelain; git fsck"); status != "" {
			t.Errorf("%s: git sees %s", c, status)
		}
		edit(func(index *Index) { index.Notice("deep/gone") })
		if status := w.sh("echo edit >deep/replaced; git status --porcelain"); strings.Count(status, "deep/") != 2 {
			t.Errorf("%s: git sees %q", c, status)
		}
	}
}

func FuzzParsers(f *testing.F) {
	f.Add([]byte("tree 0123456789012345678901234567890123456789\ncommitter n <m> 1 +0000\n"))
	f.Add(append(make([]byte, 61), "\x01\x00a\x00"+strings.Repeat("\x00", 40)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		parseCommit(data)
		findInTree(data, "a", 20)
		for _, version := range "\x02\x04" {
			index := ParseIndex(append([]byte("DIRC\x00\x00\x00"+string(version)+"\x00\x00\x00\x01"), data...))
			if index == nil {
				continue
			}
			index.Notice(index.entries[0].path)
			if index.Overlook(index.entries[0].path, nil); !index.SameStaged(ParseIndex(index.data)) {
				t.Error("an edited index reads differently")
			}
		}
	})
}
