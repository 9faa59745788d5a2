//go:build linux

package main

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"baihu/internal/llm"
)

var files = flag.Int("files", 200_000, "in the checkpoints table, the `number` of files, of 24 kB on average")

// checkpoints times commands in a large workspace: later ones in half as many files, and the first beside cp -r.
func checkpoints(m *model) {
	fmt.Println("\n| Through the daemon | ms | Beside | ms | Ratio |\n| --- | --- | --- | --- | --- |")
	large, small := laterCommands(m, *files/2), laterCommands(m, 1)
	compared(fmt.Sprintf("A new daemon's first `touch` step, in %d files", *files/2), large.first, "one file", small.first)
	compared("A later one's whole turn, median", large.turn, "one file", small.turn)
	compared("Its CPU time in the daemon, mean", large.cpu, "one file", small.cpu)
	fmt.Printf("| Idle memory afterwards, in MiB | %.3g | one file | %.3g | %.3g |\n", large.idleMiB, small.idleMiB, large.idleMiB/small.idleMiB)
	firstCommands(m)
}

func compared(name string, took time.Duration, beside string, theirs time.Duration) {
	fmt.Printf("| %s | %.1f | %s | %.1f | %.3g |\n", name, milliseconds(took)[0], beside, milliseconds(theirs)[0], took.Seconds()/theirs.Seconds())
}

func newToucher(m *model) *contestant {
	c := newBaihu(m)
	c.run("config", "set", "autonomy.allowed_commands", `["git", "ls", "touch"]`)
	return c
}

func (c *contestant) timeCommand(m *model, line, want string) time.Duration {
	return m.timeSteps([]llm.ToolCall{c.shell(line)}, want, func() { c.turn(freshName()) })[0]
}

func (c *contestant) timeTouch(m *model) time.Duration {
	name := freshName()
	return c.timeCommand(m, fmt.Sprintf("touch part0/%s && ls part0/%[1]s", name), name)
}

type laterFigures struct {
	first, turn, cpu time.Duration
	idleMiB          float64
}

func laterCommands(m *model, count int) (f laterFigures) {
	c := newToucher(m)
	for i := range count {
		write(filepath.Join(c.workspace, nthFile(i)), sentence(i))
	}
	settle()
	c.run("exec", "touch part0/stored")
	s := c.start()
	defer s.stop()
	f.first = c.timeTouch(m)
	var turns []time.Duration
	used := cpuTime(s.Process.Pid)
	for range *runs {
		time.Sleep(50 * time.Millisecond) // What the last turn wrote grows old enough for its time to be trusted.
		started := time.Now()
		c.timeTouch(m)
		turns = append(turns, time.Since(started))
	}
	f.cpu = (cpuTime(s.Process.Pid) - used) / time.Duration(*runs)
	f.turn = time.Duration(quantile(milliseconds(turns...), 0.5) * float64(time.Millisecond))
	time.Sleep(5 * time.Second)
	f.idleMiB = float64(statusField(s.Process.Pid, "VmRSS")) / 1024
	return f
}

func firstCommands(m *model) {
	c := newToucher(m)
	defer os.RemoveAll(c.home)
	size := fillWorkspace(c.workspace, *files)
	copied, synced := timeCopy(c.workspace)
	s := c.start()
	name := fmt.Sprintf("The first command in %d files and %.2g GB, `git --version`", *files, float64(size)/1e9)
	compared(name, c.timeCommand(m, "git --version", "git version"), "`cp -r`", copied)
	s.stop() // It has begun the copy that the next row is to wait for in full.
	check(os.RemoveAll(filepath.Join(c.home, ".baihu", "state", "workspaces")))
	defer c.start().stop()
	first := c.timeTouch(m)
	compared("The first command there, `touch`", first, "`cp -r`", copied)
	compared("The same", first, "`cp -r` and `sync`", synced)
}

// fillWorkspace makes files that all differ. As in a real project, most are small and a few hold most of the bytes.
func fillWorkspace(dir string, count int) (total int) {
	const meanBytes, spread = 24_000, 1.5
	source := rand.NewChaCha8([32]byte{})
	sizes := rand.New(source)
	for i := range count {
		data := make([]byte, int(meanBytes*math.Exp(spread*sizes.NormFloat64()-spread*spread/2)))
		total += must(source.Read(data))
		write(filepath.Join(dir, nthFile(i)), string(data))
	}
	unix.Sync()
	settle()
	return total
}

// timeCopy returns how long cp took, and how long until its copy was on the disk, as a checkpoint is.
func timeCopy(dir string) (copied, synced time.Duration) {
	to := must(os.MkdirTemp("", "copy"))
	started := time.Now()
	check(exec.Command("cp", "-r", "--reflink=never", dir, to).Run())
	copied = time.Since(started)
	unix.Sync()
	synced = time.Since(started)
	check(os.RemoveAll(to))
	unix.Sync()
	return copied, synced
}
