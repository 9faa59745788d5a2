package sandbox

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"baihu/internal/policy"
	"baihu/internal/testenv"
)

func eachTier(t *testing.T, test func(*testing.T, Options)) {
	testenv.Program(t, "bash")
	for _, tier := range platformTiers {
		t.Run(string(tier), func(t *testing.T) { test(t, testOptions(t, tier)) })
	}
}

func bashJob(s *Sandbox, line string) Job {
	return Job{Dir: s.options.Paths.Workspace, Programs: []Program{{Invocation: policy.Invocation{Args: []string{"bash", "-c", line}}}}}
}

// bash runs a line that must succeed, with the named files of the workspace hidden, and returns its output.
func bash(t testing.TB, s *Sandbox, line string, hidden ...string) string {
	t.Helper()
	var output strings.Builder
	job := bashJob(s, line)
	job.Stdout = &output
	for _, name := range hidden {
		job.Hidden = append(job.Hidden, filepath.Join(job.Dir, name))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	if status, err := s.Run(ctx, job); status != 0 || err != nil {
		t.Fatalf("%s: status %d, %v\n%s", line, status, err, &output)
	}
	return output.String()
}

// asOwner runs a line outside the sandbox.
func asOwner(t testing.TB, dir, line string) string {
	t.Helper()
	cmd := exec.Command("bash", "-ec", line)
	cmd.Dir, cmd.Env = dir, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_AUTHOR_NAME=o", "GIT_AUTHOR_EMAIL=o@example.com", "GIT_COMMITTER_NAME=o", "GIT_COMMITTER_EMAIL=o@example.com",
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", line, err, output)
	}
	return string(output)
}

func want(t *testing.T, got, wanted string) {
	t.Helper()
	if got != wanted {
		t.Errorf("got\n%s\nwant\n%s", got, wanted)
	}
}

// eachFails is a line that prints those of the attempts that succeed.
func eachFails(attempts ...string) string {
	line := `try() { if (eval "$1") >/dev/null 2>&1; then echo "$1"; fi; }`
	for _, attempt := range attempts {
		line += "\ntry '" + attempt + "'"
	}
	return line
}

func TestH5AHiddenFileCannotBeReadOrChangedByAnyName(t *testing.T) {
	eachTier(t, func(t *testing.T, options Options) {
		s, dir := proved(t, options), options.Paths.Workspace
		asOwner(t, dir, "mkdir sub; echo secret | tee USER.md >sub/notes; ln USER.md twin; ln -s USER.md pointer")
		want(t, bash(t, s, eachFails(
			"cat USER.md", "cat twin", "cat pointer", "cat sub/../USER.md", "cat sub/notes", "cat /proc/self/cwd/USER.md", "cat /proc/self/root$PWD/USER.md",
			"cat /proc/$PPID/root$PWD/USER.md", "cat /proc/$PPID/maps", "cd /proc/$PPID && cat maps", "ls /proc/$PPID/fd/", "exec 5<. && cat /dev/fd/5/USER.md",
			"ln USER.md a", "ln -L pointer b", "mv USER.md c", "mv twin d", "mv sub e", "mv $PWD $TMPDIR/f",
			"echo x >USER.md", "echo x >>twin", "truncate -s0 USER.md", "rm USER.md", "touch g && mv g USER.md", "ln -sf g USER.md",
			"chmod 777 USER.md", "touch USER.md", "echo x >MEMORY.md", "cat ../.baihu/*/*/decoy", "echo x >../outside", "cat /etc/shadow",
		), "USER.md", "sub/notes", "MEMORY.md"), "")
		want(t, bash(t, s, "cat USER.md sub/notes"), "secret\nsecret\n")
	})
}

func TestH5AHiddenFileStaysHiddenWhenAnotherJobReplacesIt(t *testing.T) {
	eachTier(t, func(t *testing.T, options Options) {
		s := proved(t, options)
		asOwner(t, options.Paths.Workspace, "echo secret >USER.md; mkfifo started replaced")
		other := bashJob(s, "cat started; mv USER.md old; cat old >new; mv new USER.md; cp old MEMORY.md; echo >replaced")
		other.Stdout = io.Discard
		go func() { _, _ = s.Run(t.Context(), other) }()
		want(t, bash(t, s, "echo >started; read <replaced\n"+eachFails("cat USER.md", "cat old", "cat MEMORY.md"), "USER.md", "MEMORY.md"), "")
		want(t, bash(t, s, "cat USER.md MEMORY.md"), "secret\nsecret\n")
	})
}

func TestOrdinaryWorkGoesOnBesideHiddenFiles(t *testing.T) {
	testenv.Program(t, "git")
	for name, init := range map[string]string{"plain": "", "compact": "--object-format=sha256; git config index.version 4"} {
		t.Run(name, func(t *testing.T) {
			eachTier(t, func(t *testing.T, options Options) {
				s, dir := proved(t, options), options.Paths.Workspace
				asOwner(t, dir, "git init -q "+init+"; echo word | tee USER.md USER.txt >a; git add .; git commit -qm 1; echo word | tee -a USER.md >MEMORY.md")
				want(t, bash(t, s, `set -e; ls; grep -r --exclude-dir=.git word . | sort; git status -s
					mkdir -p new/deep; cp "$(type -P echo)" echo; ./echo ran >new/deep/f; mv new/deep d; ln -s d l; ln d/f h; cat l/f <(cat h) >/dev/stdout; rm -r new echo l h
					(umask 077; touch private; stat -c %a private; rm private)
					echo b >a; git stash -q; git stash pop -q; git commit -qam 2; git add -A; git commit -qm 3; git status -s`, "USER.md", "MEMORY.md"),
					"USER.txt\na\n./USER.txt:word\n./a:word\nran\nran\n600\n")
				want(t, asOwner(t, dir, "git fsck --no-dangling; git diff --name-status HEAD~2 HEAD; git status -s"), "M\ta\nA\td/f\n M USER.md\n?? MEMORY.md\n")
			})
		})
	}
}

func TestH5AServerCannotReadAHiddenFileThatIsMadeLater(t *testing.T) {
	eachTier(t, func(t *testing.T, options Options) {
		proved(t, options)
		dir := options.Paths.Workspace
		server, err := NewServer(options, Grants{
			Command: []string{"bash", "-c", "cd " + dir + "; echo; read; cat open USER.md"}, Read: []string{"."}, Hidden: []string{dir + "/USER.md"},
		})
		if err != nil {
			t.Fatal(err)
		}
		input, typed := io.Pipe()
		printed, output := io.Pipe()
		go func() { _, _ = server.Serve(t.Context(), nil, input, output, io.Discard, nil); output.Close() }()
		_, _ = printed.Read(make([]byte, 1))
		asOwner(t, dir, "echo plain >open; echo secret >USER.md")
		typed.Close()
		got, _ := io.ReadAll(printed)
		want(t, string(got), "plain\n")
	})
}
