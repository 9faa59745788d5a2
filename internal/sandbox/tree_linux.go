package sandbox

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

type processInfo struct {
	pid, parent, group, threads, terminal int
	dead                                  bool
}

func readProcess(pid int) (processInfo, bool) {
	stat := readProc(pid, "stat")
	// The name in brackets may hold anything, so the fields are counted from its end.
	fields := strings.SplitN(stat[strings.LastIndexByte(stat, ')')+1:], " ", 20)
	if len(fields) < 20 {
		return processInfo{}, false
	}
	parent, _ := strconv.Atoi(fields[2])
	group, _ := strconv.Atoi(fields[3])
	threads, _ := strconv.Atoi(fields[18])
	terminal, _ := strconv.Atoi(fields[5])
	return processInfo{pid, parent, group, threads, terminal, fields[1] == "Z"}, true
}

func readProc(pid int, name string) string {
	content, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return string(content)
}

// procField returns the rest of the line that starts with name.
func procField(content, name string) string {
	_, rest, _ := strings.Cut(content, "\n"+name)
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// processTree finds what the helper has started. As a subreaper it is the ancestor of all of it.
type processTree struct {
	// strangers were there at the last look and are not ours, so they are not read again.
	strangers map[int]bool
}

func (t *processTree) descendants() ([]processInfo, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	strangers, children := map[int]bool{}, map[int][]processInfo{}
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		if t.strangers[pid] {
			strangers[pid] = true
		} else if p, ok := readProcess(pid); ok {
			children[p.parent] = append(children[p.parent], p)
			// Not merely for being unplaced now: its parent may have been ours, and just exited.
			strangers[pid] = p.parent != os.Getpid() && (p.parent == 0 || strangers[p.parent])
		}
	}
	t.strangers = strangers
	found := children[os.Getpid()]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid)
	}
	return found, err
}

func (t *processTree) exceeds(limits Limits) string {
	processes, err := t.descendants()
	if err != nil {
		return "the command was ended: its processes could not be counted: " + err.Error()
	}
	if len(processes) > limits.Processes {
		return tooManyProcesses(limits)
	}
	threads, resident, proportional := 0, 0, 0
	for _, p := range processes {
		threads, resident = threads+p.threads, resident+residentKiB(p.pid)
	}
	if threads > taskLimit(limits) { // RLIMIT_NPROC does not bind root.
		return fmt.Sprintf("the command was ended: it ran more than %d threads at once (sandbox.max_processes)", taskLimit(limits))
	}
	if resident>>10 <= limits.MemoryMB {
		return ""
	}
	// Forked processes share pages. Counting each page once is slower, so it is only done now.
	for _, p := range processes {
		if share := kibibytes(readProc(p.pid, "smaps_rollup"), "Pss_Anon:", "Pss_Shmem:", "SwapPss:"); share > 0 {
			proportional += share
		} else {
			proportional += residentKiB(p.pid)
		}
	}
	if proportional>>10 <= limits.MemoryMB {
		return ""
	}
	return fmt.Sprintf("the command was ended: it used more than %d MB of memory (sandbox.max_memory_mb)", limits.MemoryMB)
}

func residentKiB(pid int) int {
	status := readProc(pid, "status")
	if !strings.Contains(status, "\nRssAnon:") {
		// The first thread has exited, and only the others still show the memory.
		threads, _ := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/task")
		for _, thread := range threads[min(1, len(threads)):min(3, len(threads))] {
			status += readProc(pid, "task/"+thread.Name()+"/status")
		}
	}
	return kibibytes(status, "RssAnon:", "RssShmem:", "VmSwap:")
}

func kibibytes(content string, fields ...string) int {
	total := 0
	for _, field := range fields {
		n, _ := strconv.Atoi(strings.Trim(procField(content, field), " \tkB"))
		total += n
	}
	return total
}

// killDescendants returns when nothing that the helper started is left.
func killDescendants() {
	var tree processTree
	for reapExited() {
		if os.Getpid() == 1 {
			_ = unix.Kill(-1, unix.SIGKILL) // Everything else in the helper's own PID namespace.
		} else {
			processes, _ := tree.descendants()
			for _, p := range processes {
				// By group as well, which no fork can outrun.
				if p.group > 1 && p.group != os.Getpid() {
					_ = unix.Kill(-p.group, unix.SIGKILL)
				}
				_ = unix.Kill(p.pid, unix.SIGKILL)
			}
		}
		time.Sleep(200 * time.Microsecond)
	}
}

// taskLimit is the kernel's own bound on processes and threads together. It holds a fork bomb until
// the helper next looks.
func taskLimit(limits Limits) int { return 4*limits.Processes + 1024 }

// started bounds a new process. The helper is not bound itself, so that it can still make threads.
func started(pid int, limits Limits) {
	tasks := uint64(taskLimit(limits))
	if os.Getpid() != 1 {
		// Outside a user namespace the owner's other tasks count too. They are at most all there are.
		load, _ := os.ReadFile("/proc/loadavg")
		_, rest, _ := strings.Cut(string(load), "/")
		existing, _, _ := strings.Cut(rest, " ")
		n, _ := strconv.ParseUint(existing, 10, 64)
		tasks += n
	}
	_ = unix.Prlimit(pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: tasks, Max: tasks}, nil) // It may have exited.
}
