//go:build unix

package terminal

import (
	"errors"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

func enableEscapes(*os.File) bool { return true }

// readWithin returns no bytes and no error if nothing arrives in time.
func readWithin(file *os.File, buffer []byte, wait time.Duration) (int, error) {
	// Not poll, which macOS does not offer for terminals.
	fd := int(file.Fd())
	var readable unix.FdSet
	readable.Set(fd)
	timeout := unix.NsecToTimeval(wait.Nanoseconds())
	ready, err := unix.Select(fd+1, &readable, nil, nil, &timeout)
	if errors.Is(err, unix.EINTR) {
		return readWithin(file, buffer, wait)
	}
	if err != nil || ready == 0 {
		return 0, err
	}
	return file.Read(buffer)
}

// suspend does what Ctrl-Z does in normal mode, and returns once the process runs again.
func suspend() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	defer signal.Stop(continued)
	_ = unix.Kill(0, unix.SIGTSTP)
	select {
	case <-continued:
	case <-time.After(time.Second): // Without job control nothing stops.
	}
}

// passKeys has keys arrive as they are pressed, unshown. Ctrl-C and the output work as before.
func passKeys(file *os.File) (restore func(), _ error) {
	fd := int(file.Fd())
	normal, err := unix.IoctlGetTermios(fd, getSettings)
	if err != nil {
		return nil, err
	}
	passing := *normal
	passing.Lflag &^= unix.ICANON | unix.ECHO
	passing.Cc[unix.VMIN], passing.Cc[unix.VTIME] = 1, 0
	return func() { _ = unix.IoctlSetTermios(fd, setSettings, normal) }, unix.IoctlSetTermios(fd, setSettings, &passing)
}

// IsOwnJob reports whether this process is in another group than its parent. What is typed at a shell's prompt is, and a script's command is not.
func IsOwnJob() bool {
	own, _ := unix.Getpgid(0)
	parents, err := unix.Getpgid(os.Getppid())
	return err == nil && own != parents
}
