package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// minLandlockABI is the first version that keeps a file outside from being truncated (Linux 6.2).
const minLandlockABI = 3

// hostFiles stand in, in this tier, for what the namespace tier makes up for itself.
var hostFiles = []string{
	"/etc/group",
	"/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/uptime", "/proc/version", "/proc/filesystems",
	"/proc/sys/kernel/osrelease", "/proc/sys/kernel/pid_max",
}

func landlockABI() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return abi
}

// restrictWithLandlock confines the calling thread where namespaces are not to be had.
func restrictWithLandlock(v view, s *supervisor, more []rule) error {
	abi := landlockABI()
	switch {
	case abi == 0:
		return fmt.Errorf("the kernel has no Landlock, or it is switched off")
	case abi < minLandlockABI:
		return fmt.Errorf("the kernel has Landlock version %d, and %d is needed (Linux 6.2)", abi, minLandlockABI)
	case !canSuperviseFiles:
		return fmt.Errorf("this tier needs a 64-bit system")
	}
	if err := applyLandlock(v, true); err != nil {
		return err
	}
	return s.filter(slices.Concat(more, supervisedRules()))
}

const (
	readAccess = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	// fileAccess is the rights that make sense for what is not a directory.
	fileAccess = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate
)

// applyLandlock limits the calling thread to the view, and no other: the helper's other threads must stay
// free to supervise.
func applyLandlock(v view, denyTCP bool) error {
	config := landlock.Config{HandledAccessFS: landlock.V3.HandledAccessFS, Scoped: landlock.V6.Scoped}
	if denyTCP {
		config.HandledAccessNet = landlock.V4.HandledAccessNet
	}
	rules := slices.Concat(
		pathRules(carve(v.Read, v.Hidden), readAccess),
		pathRules(slices.Concat(v.Write, harmlessDevices), config.HandledAccessFS))
	// The callers have checked for the version that they need, so only what is newer can be left out.
	ruleset, flags, err := config.BestEffort().NewRulesetFD(rules...)
	if err != nil {
		return fmt.Errorf("creating the Landlock rules: %w", err)
	}
	defer unix.Close(ruleset)
	// This also fails if the library found nothing that it could enforce.
	if err := ll.LandlockRestrictSelf(ruleset, flags); err != nil {
		return fmt.Errorf("applying the Landlock rules: %w", err)
	}
	return nil
}

func pathRules(paths []string, access landlock.AccessFSSet) (rules []landlock.Rule) {
	for _, path := range paths {
		switch info, err := os.Stat(path); {
		case err != nil: // What cannot be reached needs no rule.
		case info.IsDir():
			rules = append(rules, landlock.PathAccess(access, path).IgnoreIfMissing())
		default:
			rules = append(rules, landlock.PathAccess(access&fileAccess, path).IgnoreIfMissing())
		}
	}
	return rules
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
