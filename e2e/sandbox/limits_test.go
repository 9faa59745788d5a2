//go:build linux

package sandbox

import (
	"crypto/rand"
	"fmt"
	"os"
	"syscall"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/modeltest"
)

// converse has a model run each command in one turn. It returns what the model was told of each, and
// baihu's peak memory in MB.
func (b *box) converse(settings string, commands ...string) (results []string, peakMB int) {
	var replies []modeltest.Reply
	for _, command := range commands {
		replies = append(replies, modeltest.Calls(modeltest.Call("shell", fmt.Sprintf(`{"command":%q}`, command))))
	}
	model := modeltest.Start(b.T, append(replies, modeltest.Text("Done."))...)
	b.Configure(model.TOML(modeltest.OpenAI) + "\n[autonomy]\nallowed_commands = ['*']\n[sandbox]\n" + settings)
	p := b.Start("agent", "-m", "Go on.")
	if p.Wait() != 0 {
		b.T.Fatal(p.Text())
	}
	for _, request := range model.Requests()[1:] {
		results = append(results, request.Last().Text)
	}
	return results, peakOf(p.Cmd.ProcessState)
}

func peakOf(state *os.ProcessState) int { return int(state.SysUsage().(*syscall.Rusage).Maxrss >> 10) }

func TestC6ALimitEndsTheCommandAndTheNextOneWorks(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		// A tree of 511 processes, each in a session of its own.
		b.Write("tree.sh", `if [ $2 -gt 0 ]; then for i in 1 2; do setsid sh tree.sh $1 $(($2-1)) & done; wait; else sleep 100; fi`)
		marker := rand.Text()
		results, _ := b.converse("max_processes = 32\nmax_memory_mb = 200\n",
			"sh tree.sh "+marker+" 8", "echo next",
			"actor hog 120 | actor hog 120", "echo next",
			"actor threads 1500", "echo next")
		harness.WantText(t, results[0], "more than 32 processes", "sandbox.max_processes")
		harness.WantText(t, results[2], "more than 200 MB", "sandbox.max_memory_mb")
		if b.UID == 0 && b.tier == "landlock" { // Elsewhere the kernel refuses the thread first.
			harness.WantText(t, results[4], "threads at once")
		}
		more, _ := b.converse("timeout_seconds = 2\n", "actor linger", "echo next")
		harness.WantText(t, more[0], "ran out of time after 2s")
		for _, result := range []string{results[1], results[3], results[5], more[1]} {
			harness.WantText(t, result, "next")
		}
		if left := processesWith(marker); left != nil {
			t.Errorf("%d processes are left", len(left))
		}
	})
}

func TestC6NoChildRemainsAfterKill9(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.Write("stay.sh", "trap '' TERM HUP; actor detach $PWD; actor linger $PWD")
		p := b.Start("exec", "sh stay.sh")
		marker := "linger\x00" + b.Workspace
		harness.Eventually(t, "three children run", func() bool { return len(processesWith(marker)) == 3 })
		p.Signal(os.Kill)
		harness.Eventually(t, "no child remains", func() bool { return processesWith(marker) == nil })
	})
}

func TestC6AGigabyteOfOutputLeavesMemoryFlat(t *testing.T) {
	b := newBox(t, machine{UID: os.Geteuid()}).needTier("namespaces")
	// A child's peak starts from its parent's, so it is compared with that of a run that prints little.
	_, quietPeak := b.converse("", "actor print 1")
	var printed counter
	cmd := b.Command("exec", "actor print 1024")
	cmd.Stdout = &printed
	if err := cmd.Run(); err != nil || printed != 1<<30 {
		t.Fatalf("%d bytes: %v", printed, err)
	}
	results, agentPeak := b.converse("", "actor print 1024")
	execPeak := peakOf(cmd.ProcessState)
	if t.Logf("exec peaked at %d MB, and the shell tool at %d MB", execPeak, agentPeak); max(execPeak, agentPeak) > quietPeak+50 || len(results[0]) > 1<<20 {
		t.Errorf("too much; the model got %d bytes", len(results[0]))
	}
}

type counter int

func (c *counter) Write(p []byte) (int, error) { *c += counter(len(p)); return len(p), nil }
