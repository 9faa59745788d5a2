package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// minLandlockABI is the first version that keeps a file outside from being truncated (Linux 6.2).
const minLandlockABI = 3

// hostFiles stand in, in this tier, for what the namespace tier makes up for itself.
var hostFiles = []string{
	"/etc/passwd", "/etc/group", "/etc/hosts", "/etc/nsswitch.conf",
	"/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/uptime", "/proc/version", "/proc/filesystems",
}

func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// restrictWithLandlock confines the calling thread where namespaces are not to be had.
func restrictWithLandlock(v view, s *supervisor) error {
	abi := landlockABI()
	switch {
	case abi == 0:
		return fmt.Errorf("the kernel has no Landlock, or it is switched off")
	case abi < minLandlockABI:
		return fmt.Errorf("the kernel has Landlock version %d, and %d is needed (Linux 6.2)", abi, minLandlockABI)
	case unsafe.Sizeof(uintptr(0)) < 8:
		return fmt.Errorf("this tier needs a 64-bit system")
	}
	v.Read = slices.Concat(v.Read, hostFiles)
	if err := applyLandlock(v, abi, true); err != nil {
		return err
	}
	listener, err := applySeccomp(supervisedRules(), unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if err == nil {
		go s.serve(listener)
	}
	return err
}

const (
	readAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	// fileAccess is the rights that make sense for what is not a directory.
	fileAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

// applyLandlock limits the calling thread to the view. The Go library for Landlock restricts every
// thread, and the helper's other threads must stay free to supervise.
func applyLandlock(v view, abi int, denyTCP bool) error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1}
	if abi >= 3 {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= 4 && denyTCP {
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if abi >= 6 {
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return fmt.Errorf("creating the Landlock rules: %w", errno)
	}
	defer unix.Close(int(ruleset))
	for _, group := range []struct {
		paths  []string
		access uint64
	}{{carve(v.Read, v.Hidden), readAccess}, {slices.Concat(v.Write, harmlessDevices), attr.Handled_access_fs}} {
		for _, path := range group.paths {
			if err := allowPath(ruleset, path, group.access); err != nil {
				return fmt.Errorf("allowing %s: %w", path, err)
			}
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return fmt.Errorf("applying the Landlock rules: %w", errno)
	}
	return nil
}

func allowPath(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil // What is not there needs no rule.
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= fileAccess
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// carve replaces a directory that holds a hidden path by its other entries, since Landlock can only
// allow.
func carve(paths, hidden []string) []string {
	var carved []string
	for _, path := range paths {
		if !slices.ContainsFunc(hidden, func(h string) bool { return below(path, h) }) {
			carved = append(carved, path)
			continue
		}
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if child := filepath.Join(path, entry.Name()); entry.Type() != os.ModeSymlink && !slices.Contains(hidden, child) {
				carved = append(carved, carve([]string{child}, hidden)...)
			}
		}
	}
	return carved
}
