package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"baihu/internal/sorting"

	"golang.org/x/sys/unix"
)

type mountKind int

const (
	mountMemory mountKind = iota
	// mountCover is an empty, read-only directory, or an unreadable file.
	mountCover
	mountRead
	mountWrite
)

type mount struct {
	path string
	kind mountKind
}

// mountPlan lists what goes into the new root, each after those that it lies in.
func mountPlan(v view) []mount {
	var plan []mount
	add := func(kind mountKind, paths ...string) {
		for _, path := range paths {
			plan = append(plan, mount{path, kind})
		}
	}
	add(mountMemory, sharedTempDirs...)
	add(mountRead, slices.Concat(v.Read, harmlessDevices)...)
	add(mountWrite, v.pinned()...) // A mount point cannot be renamed.
	if v.Repository != nil {
		add(mountWrite, v.Repository.CommonDir) // For the supervisor, through which alone commands use it.
	}
	for _, hidden := range v.Hidden {
		if slices.ContainsFunc(slices.Concat(v.Read, v.Write), func(dir string) bool { return below(dir, hidden) }) {
			add(mountCover, hidden)
		}
	}
	for _, m := range plan {
		for _, dir := range sharedTempDirs {
			// The folders that lead to a workspace below /tmp should not seem writable.
			if top, _, deeper := strings.Cut(strings.TrimPrefix(m.path, dir+"/"), "/"); deeper && below(dir, m.path) {
				add(mountCover, dir+"/"+top)
			}
		}
	}
	sorting.By(plan, func(a, b mount) int { return cmp.Or(strings.Compare(a.path, b.path), int(a.kind-b.kind)) })
	return slices.Compact(plan)
}

// rootBuilder assembles the new root. After a failure its steps do nothing.
type rootBuilder struct {
	dir string
	err error
}

func (b *rootBuilder) do(what, path string, step func() error) {
	if b.err == nil {
		if err := step(); err != nil {
			b.err = fmt.Errorf("%s %s: %w", what, path, err)
		}
	}
}

func (b *rootBuilder) mountNew(path, fsType, options string) {
	flags := uintptr(unix.MS_NOSUID | unix.MS_NODEV)
	if fsType == "devpts" {
		flags = unix.MS_NOSUID | unix.MS_NOEXEC
	}
	b.do("mounting", path+"/", func() error {
		return errors.Join(os.MkdirAll(b.dir+path, 0o755),
			unix.Mount(fsType, b.dir+path, fsType, flags, options))
	})
}

func (b *rootBuilder) seal(path string, flags uint) {
	b.do("sealing", path+"/", func() error {
		return unix.MountSetattr(unix.AT_FDCWD, b.dir+path, flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID})
	})
}

func (b *rootBuilder) bind(source, path string, isDir bool) {
	b.do("mounting", path, func() error {
		target := b.dir + path
		if isDir {
			_ = os.MkdirAll(target, 0o755)
		} else {
			_ = os.MkdirAll(filepath.Dir(target), 0o755)
			_ = unix.Mknod(target, unix.S_IFREG, 0)
		}
		// Through a descriptor, so that a command of another helper cannot swap a symlink in.
		var ends [2]string
		for i, name := range []string{source, target} {
			fd, err := unix.Openat2(unix.AT_FDCWD, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
			if err != nil {
				return err
			}
			defer unix.Close(fd)
			ends[i] = fdPath(fd)
		}
		return unix.Mount(ends[0], ends[1], "", unix.MS_BIND|unix.MS_REC, "")
	})
}

func fdPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func (b *rootBuilder) write(path, content string, mode os.FileMode) {
	b.do("writing", path, func() error {
		return errors.Join(os.MkdirAll(filepath.Dir(b.dir+path), 0o755), os.WriteFile(b.dir+path, []byte(content), mode))
	})
}

const accountsFile = "/etc/passwd"

// accounts names the scratch area as the home, since the JVM ignores HOME.
func accounts(home string) string {
	return fmt.Sprintf("user:x:%d:%d::%s:/bin/sh\n", os.Geteuid(), os.Getegid(), home)
}

// buildRoot replaces the helper's root with one that holds only the view, at the usual paths.
func buildRoot(request setup) error {
	// On the host this stays an empty directory, since the mounts are private.
	b := &rootBuilder{dir: filepath.Join(filepath.Dir(request.Home), "root")}
	b.do("making private", "/", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") })
	b.mountNew("", "tmpfs", "mode=755,size=1m")
	b.write(accountsFile, accounts(request.Home), 0o644)
	b.write("/etc/group", fmt.Sprintf("user:x:%d:\n", os.Getegid()), 0o644)
	for path, content := range nameFiles(Namespaces) {
		b.write(path, content, 0o644)
	}
	b.write("/etc/hidden", "", 0)

	links := map[string]string{"/dev/fd": "/proc/self/fd", "/dev/stdin": "fd/0", "/dev/stdout": "fd/1", "/dev/stderr": "fd/2", "/dev/ptmx": "pts/ptmx"}
	maps.Copy(links, request.View.Links)
	covers := b.mountAll(mountPlan(request.View), request.Limits)
	b.link(links, request.View.Write)
	b.mountNew(terminalsDir, "devpts", "newinstance,ptmxmode=666,mode=600,max="+strconv.Itoa(maxTerminals))
	b.mountNew("/proc", "proc", "")
	if b.err == nil && kernelAtLeast(6, 14) {
		// From this version the setting belongs to the namespace. Unlike RLIMIT_NPROC, it binds root.
		_ = os.WriteFile(b.dir+"/proc/sys/kernel/pid_max", []byte(strconv.Itoa(taskLimit(request.Limits)+300)), 0)
	}
	// /proc too: root could write the kernel's settings there with no capability.
	for _, path := range append(covers, "/proc", "") {
		b.seal(path, 0)
	}
	b.do("entering", "the new root", func() error {
		if err := unix.Chdir(b.dir); err != nil {
			return err
		}
		if err := unix.PivotRoot(".", "."); err != nil {
			return err
		}
		return errors.Join(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"))
	})
	b.do("mounting", "/tmp", func() error { return shareTemp(request.Temp) })
	return b.err
}

// shareTemp mounts the scratch area's folder as /tmp, so that jobs have it in common, and puts back what
// the view has there. Other jobs can plant symlinks in it, so this waits until the host's root is gone.
func shareTemp(temp string) error {
	entries, err := os.ReadDir("/tmp")
	if err != nil {
		return err
	}
	trees := map[string]int{}
	for _, entry := range entries {
		path := "/tmp/" + entry.Name()
		if trees[path], err = unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE); err != nil {
			delete(trees, path) // A link that leads nowhere.
		}
	}
	if err := unix.Mount(temp, "/tmp", "", unix.MS_BIND, ""); err != nil {
		return err
	}
	for path, tree := range trees {
		defer unix.Close(tree)
		source, err := os.Stat(fdPath(tree))
		if err != nil {
			return err
		}
		if old, err := os.Lstat(path); err == nil && old.Mode().Type() != source.Mode().Type() {
			_ = os.RemoveAll(path)
		}
		if source.IsDir() {
			_ = os.Mkdir(path, 0o700)
		} else {
			_ = unix.Mknod(path, unix.S_IFREG, 0)
		}
		if err := unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil && !errors.Is(err, unix.ENOENT) { // It has just been removed.
			return err
		}
	}
	return nil
}

// mountAll returns the covers, which stay writable until what lies in them has been mounted.
func (b *rootBuilder) mountAll(plan []mount, limits Limits) (covers []string) {
	for i, m := range plan {
		if i+1 < len(plan) && plan[i+1].path == m.path {
			continue
		}
		info, err := os.Stat(m.path)
		switch {
		case m.kind == mountMemory:
			b.mountNew(m.path, "tmpfs", fmt.Sprintf("mode=1777,size=%dm,nr_inodes=256k", max(limits.MemoryMB/4, 1)))
		case err != nil:
		case m.kind == mountCover && info.IsDir():
			b.mountNew(m.path, "tmpfs", "mode=755,size=1m")
			covers = append(covers, m.path)
		case m.kind == mountCover:
			b.bind(b.dir+"/etc/hidden", m.path, false)
			b.seal(m.path, 0)
		default:
			b.bind(m.path, m.path, info.IsDir())
			if m.kind == mountRead {
				b.seal(m.path, unix.AT_RECURSIVE)
			}
		}
	}
	return covers
}

// link makes the symlinks. One that cannot be made is there already, inside a mount.
func (b *rootBuilder) link(links map[string]string, writable []string) {
	b.do("linking in", "/", func() error {
		root, err := os.OpenRoot(b.dir)
		if err != nil {
			return err
		}
		defer root.Close()
		for _, path := range slices.Sorted(maps.Keys(links)) {
			if !slices.ContainsFunc(writable, func(dir string) bool { return below(dir, path) }) && root.MkdirAll("."+filepath.Dir(path), 0o755) == nil {
				_ = root.Symlink(links[path], "."+path)
			}
		}
		return nil
	})
}

func kernelAtLeast(major, minor int) bool {
	var name unix.Utsname
	var have [2]int
	if unix.Uname(&name) != nil {
		return false
	}
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &have[0], &have[1])
	return slices.Compare(have[:], []int{major, minor}) >= 0
}
