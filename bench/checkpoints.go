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

// checkpoints times commands in a large workspace: the first beside cp -r, and later ones in half of it.
func checkpoints(m *model) {
	c, empty := newBaihu(m), newBaihu(m)
	defer os.RemoveAll(c.home)
	for _, c := range []*contestant{c, empty} {
		c.run("config", "set", "autonomy.allowed_commands", `["git", "ls", "touch"]`)
	}
	step := func(c *contestant, line, want string) time.Duration {
		return m.timeSteps([]llm.ToolCall{c.shell(line)}, want, func() { c.turn(freshName()) })[0]
	}
	touch := func(c *contestant) time.Duration {
		name := freshName()
		return step(c, fmt.Sprintf("touch part0/%s && ls part0/%[1]s", name), name)
	}
	row := func(name string, took time.Duration, beside string, theirs time.Duration) {
		fmt.Printf("| %s | %.4g | %s | %.4g | %.3g |\n", name, milliseconds(took)[0], beside, milliseconds(theirs)[0], took.Seconds()/theirs.Seconds())
	}
	size := fillWorkspace(c.workspace, *files)
	copied, synced := timeCopy(c.workspace)
	fmt.Printf("\n| A step in %d files and %.2g GB | ms | Beside | ms | Ratio |\n| --- | --- | --- | --- | --- |\n", *files, float64(size)/1e9)
	s := c.start()
	row("The first command, `git --version`", step(c, "git --version", "git version"), "`cp -r`", copied)
	s.stop() // It has begun the copy that the next row is to wait for in full.
	check(os.RemoveAll(filepath.Join(c.home, ".baihu", "state", "workspaces")))
	s = c.start()
	first := touch(c)
	row("The first command, `touch`", first, "`cp -r`", copied)
	row("The same", first, "`cp -r` and `sync`", synced)
	s.stop()

	for part := range parts / 2 {
		check(os.RemoveAll(filepath.Join(c.workspace, fmt.Sprint("part", parts-1-part))))
	}
	write(filepath.Join(empty.workspace, nthFile(0)), "")
	later := func(c *contestant) (scanned, median time.Duration, idleMiB float64) {
		c.run("exec", "touch part0/settled")
		settle()
		s := c.start()
		defer s.stop()
		scanned = touch(c)
		var turns []time.Duration
		for range *runs {
			time.Sleep(50 * time.Millisecond) // What the last turn wrote grows old enough for its time to be trusted.
			started := time.Now()
			touch(c)
			turns = append(turns, time.Since(started))
		}
		time.Sleep(5 * time.Second)
		return scanned, time.Duration(quantile(milliseconds(turns...), 0.5) * float64(time.Millisecond)), float64(statusField(s.Process.Pid, "VmRSS")) / 1024
	}
	unix.Sync()
	scanned, median, idle := later(c)
	emptyScanned, emptyMedian, emptyIdle := later(empty)
	row(fmt.Sprintf("A new daemon's first `touch`, in %d files", *files/2), scanned, "one file", emptyScanned)
	row("A later one's whole turn, median", median, "one file", emptyMedian)
	fmt.Printf("\nThe daemon then idles in %.1f MiB, and in %.1f MiB with one file.\n", idle, emptyIdle)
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
