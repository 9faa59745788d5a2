//go:build linux

package main

import (
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// cpuTime is what all of a process's threads have used, in the kernel and out.
func cpuTime(pid int) time.Duration {
	const schedulerClock = 2
	var used unix.Timespec
	check(unix.ClockGettime(int32(^pid<<3|schedulerClock), &used))
	return time.Duration(used.Nano())
}

func statusField(pid int, field string) int {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	line, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.Atoi(strings.Trim(line, " \tkB"))
	return value
}

// mebibytes adds up a field of /proc/PID/status over a process and all below it.
func mebibytes(pid int, field string) float64 {
	total := float64(statusField(pid, field)) / 1024
	for _, entry := range must(os.ReadDir("/proc")) {
		if child, err := strconv.Atoi(entry.Name()); err == nil && statusField(child, "PPid") == pid {
			total += mebibytes(child, field)
		}
	}
	return total
}
