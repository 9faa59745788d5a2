package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"baihu/internal/journal"
	"baihu/internal/policy"
	"baihu/internal/testenv"
)

func TestR2AJobWithoutACheckpointAsksBeforeItChangesTheWorkspace(t *testing.T) {
	testenv.Utilities(t)
	testenv.Program(t, "python3")
	python := func(code string) string { return `python3 -B -c "import ctypes, os, socket; ` + code + `"` }
	for _, tier := range platformTiers {
		s := proved(t, testOptions(t, tier))
		dir := s.options.Paths.Workspace
		if os.WriteFile(dir+"/f", []byte("old"), 0o644) != nil || os.WriteFile(dir+"/shared", nil, 0o644) != nil || os.Link(dir+"/shared", s.homeDir()+"/alias") != nil {
			t.Fatal("cannot make the files")
		}
		state := func() string {
			var listing strings.Builder
			run(t, s, &listing, "find", ".", "-printf", "%p %C@ %s\n")
			return listing.String()
		}
		// try returns whether the line asked, and is told no if there is no witness.
		try := func(line string, witness *os.File) (asked bool, output string) {
			var printed strings.Builder
			program := Program{Invocation: policy.Invocation{Args: []string{"sh", "-c", line}, Stdout: policy.Stdout, Stderr: policy.Stderr}}
			job := Job{Dir: dir, Programs: []Program{program}, Stdout: &printed, FirstChange: func(context.Context) (_, _ *os.File) { asked = true; return witness, nil }}
			if _, err := s.Run(t.Context(), job); err != nil {
				t.Fatal(err)
			}
			return asked, printed.String()
		}
		before := state()
		for _, line := range []string{
			"echo x >f", "echo x >>f", ": >new", "mkdir d", "rm f", "mv f g", `mv f "$HOME"`, "ln f g", `ln f "$HOME/g"`, "ln -s f g", "mkfifo p", "chmod 600 f", "touch f",
			`echo x >"$HOME/alias"`, `ln -s "$PWD/f" "$HOME/way"; echo x >"$HOME/way"`, "exec 3<f; echo x >/proc/self/fd/3",
			python("os.truncate('f', 0)"), python("os.open('f', os.O_TRUNC)"), python("os.open('new', os.O_CREAT)"), python("os.fchmod(os.open('f', 0), 0)"),
			python("socket.socket(socket.AF_UNIX).bind('s')"),
		} {
			if asked, output := try(line, nil); !asked || state() != before {
				t.Fatalf("%s: %s: asked: %t, printed %q, left\n%s", tier, line, asked, output, state())
			}
		}
		// openat2 with O_WRONLY and O_TRUNC.
		if try(python("ctypes.CDLL(None).syscall(437, -100, b'f', (ctypes.c_uint64 * 3)(513), ctypes.c_size_t(24))"), nil); state() != before {
			t.Errorf("%s: openat2 changed a file", tier)
		}
		if asked, output := try(`cat f 2>/dev/null; cp f "$HOME/copy"; mkdir "$TMPDIR/d"; cat "$HOME/copy"`, nil); asked || output != "oldold" {
			t.Errorf("%s: reading asked: %t, and printed %q", tier, asked, output)
		}
		witness, err := os.Create(filepath.Join(t.TempDir(), "witness"))
		if err != nil {
			t.Fatal(err)
		}
		if asked, output := try("echo new >f; mkdir d; cp f d; cat d/f", witness); !asked || output != "new\n" {
			t.Errorf("%s: writing asked: %t, and printed %q", tier, asked, output)
		}
		witness.Close()
	}
}

func TestR2AJournalThatCannotBeKeptNamesEverything(t *testing.T) {
	for _, c := range []struct{ supervised, interruptible, lasting, kept bool }{
		{supervised: true, kept: true},
		{lasting: true},
		{supervised: true, interruptible: true},
		{supervised: true, interruptible: true, lasting: true, kept: true},
	} {
		file, err := os.Create(filepath.Join(t.TempDir(), "journal"))
		if err != nil {
			t.Fatal(err)
		}
		job := Job{Journal: file, lasting: c.lasting}
		err = errors.Join((&helper{supervised: c.supervised, interruptible: c.interruptible}).checkJournal(&job), file.Close())
		content, _ := os.ReadFile(file.Name())
		var changes journal.Changes
		if changes.Add(content, time.Now()); err != nil || (job.Journal != nil) != c.kept || changes.HasPath("any/file") == c.kept {
			t.Errorf("%+v: the journal holds %q (%v)", c, content, err)
		}
	}
}
