//go:build linux

package sandbox

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"baihu/e2e/harness"
)

// act plays a program. Each role is bounded in itself, so a broken sandbox cannot hurt the machine.
func act(role string, args []string) {
	switch role {
	case "become":
		var m machine
		check(json.Unmarshal([]byte(args[0]), &m))
		become(m, args[1:])
	case "kernel-has":
		kernelHas(args[0])
	case "mount":
		check(unix.Mount("proc", "/proc", "proc", 0, ""))
	case "attempt":
		attemptAll()
	case "linger":
		time.Sleep(2 * harness.Patience)
	case "detach":
		detach(args[0])
	case "orphan":
		check(exec.Command(actor, "linger", args[0]).Start())
	case "hog":
		memory := bytes.Repeat([]byte{1}, must(strconv.Atoi(args[0]))<<20)
		time.Sleep(harness.Patience)
		runtime.KeepAlive(memory)
	case "threads":
		for range must(strconv.Atoi(args[0])) {
			go func() { runtime.LockOSThread(); time.Sleep(harness.Patience) }()
		}
		time.Sleep(harness.Patience)
	case "print":
		chunk := bytes.Repeat([]byte("0123456789abcde\n"), 1<<16)
		for range must(strconv.Atoi(args[0])) {
			must(os.Stdout.Write(chunk))
		}
	case "get":
		get(args)
	}
}

func kernelHas(tier string) {
	if tier == "landlock" {
		if abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno != 0 || abi < 3 {
			os.Exit(1)
		}
		return
	}
	cmd := exec.Command(actor, "mount")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
	}
	check(cmd.Run())
}

// detach leaves two processes behind, one in a session of its own and one by a double fork.
func detach(marker string) {
	session, orphaner := exec.Command(actor, "linger", marker), exec.Command(actor, "orphan", marker)
	session.SysProcAttr, orphaner.SysProcAttr = &syscall.SysProcAttr{Setsid: true}, &syscall.SysProcAttr{Setsid: true}
	check(session.Start())
	check(orphaner.Run())
}

// get prints each URL's body or error. It gives up on one after GIVE_UP, if that is set.
func get(urls []string) {
	patience, _ := time.ParseDuration(os.Getenv("GIVE_UP"))
	client := http.Client{Timeout: patience, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}}
	for _, url := range urls {
		response, err := client.Get(url)
		if err != nil {
			fmt.Println("failed")
			continue
		}
		fmt.Println(response.StatusCode, string(must(io.ReadAll(response.Body))))
		response.Body.Close()
	}
}

// pinned keeps what address was given alive and off the stack, which can move.
var pinned []any

func address[T any](value *T) uintptr {
	pinned = append(pinned, value)
	return uintptr(unsafe.Pointer(value))
}
