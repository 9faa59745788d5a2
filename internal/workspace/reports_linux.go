package workspace

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// reports are inotify's, for every folder of a workspace.
type reports struct {
	fd   int
	root string
	// identity is the root's, and most is how many folders may be watched.
	identity unix.Stat_t
	most     int
	// folders are by the number of their watch. The root is "".
	folders map[int32]string
	// unreadable are the folders that cannot be watched, and so may always have changed.
	unreadable map[string]bool
	// mapless are the processes that have no memory to look at, by their inodes in /proc.
	mapless map[uint64]bool
}

const (
	// A write through a mapping is reported only when the file is closed.
	watchedEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	// watchShare leaves most of the user's watches to their editors and build tools.
	watchShare = 4
	// caseFolding is FS_CASEFOLD_FL. In such a folder a file is reported as its writer spelt it.
	caseFolding = 0x40000000
)

var errUnwatchable = errors.New("the folder cannot be watched")

// startReports returns nil if some changes would not be reported.
func startReports(root string) *reports {
	// Others, such as network file systems, FUSE and overlays, can change without this kernel's knowing.
	local := []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC}
	r := &reports{root: root, folders: map[int32]string{}, unreadable: map[string]bool{}}
	var system unix.Statfs_t
	if unix.Statfs(root, &system) != nil || !slices.Contains(local, uint32(system.Type)) || unix.Lstat(root, &r.identity) != nil || r.hasMounts() {
		return nil
	}
	limit, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	most, err := strconv.Atoi(strings.TrimSpace(string(limit)))
	if err != nil {
		return nil
	}
	if r.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		return nil
	}
	if r.most = most / watchShare; r.watchPath("") != nil || len(r.folders) == 0 {
		r.close()
		return nil
	}
	return r
}

func (r *reports) close() { unix.Close(r.fd) }

// hasMounts reports whether something may be mounted in the workspace. Nobody is told when that happens.
func (r *reports) hasMounts() bool {
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	escaped := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(r.root)
	for line := range strings.Lines(string(mounts)) {
		const mountPoint = 4
		if fields := strings.SplitN(line, " ", mountPoint+2); len(fields) > mountPoint && strings.HasPrefix(fields[mountPoint], escaped+"/") {
			return true
		}
	}
	return err != nil
}

// watchPath watches the folders at and below a path, if there are any.
func (r *reports) watchPath(name string) error {
	file, err := os.OpenFile(r.root, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	dir := folder{file}
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '/' }) {
		parent := dir
		dir, err = parent.enter(part)
		if parent.Close(); err != nil {
			return r.passOver(name, err)
		}
	}
	return r.watch(dir, name)
}

// passOver returns nil if the failure to enter a folder leaves no change unreported.
func (r *reports) passOver(name string, err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		r.unreadable[name] = true
	case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) && !errors.Is(err, unix.ELOOP):
		return err
	}
	return nil
}

// watch closes dir. It lists a folder after watching it, so that what is made meanwhile is found or reported.
func (r *reports) watch(dir folder, name string) error {
	defer dir.Close()
	flags, _ := unix.IoctlGetUint32(int(dir.Fd()), unix.FS_IOC_GETFLAGS)
	if len(r.folders) >= r.most || strings.Count(name, "/") > maxWalkDepth || flags&caseFolding != 0 {
		return errUnwatchable
	}
	number, err := unix.InotifyAddWatch(r.fd, "/proc/self/fd/"+strconv.Itoa(int(dir.Fd())), watchedEvents)
	if err != nil {
		return err
	}
	r.folders[int32(number)] = name
	entries, err := dir.list()
	if err != nil {
		return r.passOver(name, err)
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		inner := path.Join(name, entry.Name())
		sub, err := dir.enter(entry.Name())
		if err == nil {
			err = r.watch(sub, inner)
		} else {
			err = r.passOver(inner, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// read returns the paths that have been reported since it was last called, and watches the new folders.
func (r *reports) read() (paths []string, complete bool) {
	var root unix.Stat_t
	if unix.Lstat(r.root, &root) != nil || root.Dev != r.identity.Dev || root.Ino != r.identity.Ino || r.hasMounts() {
		return nil, false
	}
	events, err := r.queued()
	var folders, moved []string
	for len(events) > 0 {
		number, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
		name := unix.ByteSliceToString(events[unix.SizeofInotifyEvent:end])
		events = events[end:]
		switch dir, watched := r.folders[number]; {
		case mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0, watched && dir == "" && name == "":
			return nil, false
		case mask&unix.IN_IGNORED != 0:
			delete(r.folders, number)
		case watched && name != "":
			name = path.Join(dir, name)
			if paths = append(paths, name); mask&unix.IN_ISDIR != 0 {
				folders = append(folders, name)
			}
			if mask&unix.IN_ISDIR != 0 && mask&unix.IN_MOVED_FROM != 0 {
				moved = append(moved, name)
			}
		}
	}
	return paths, err == nil && r.rewatch(TreesOf(folders), TreesOf(moved)) == nil
}

// queued returns what is in the queue now, so that a busy writer cannot keep it reading.
func (r *reports) queued() ([]byte, error) {
	size, err := unix.IoctlGetUint32(r.fd, unix.TIOCINQ)
	if err != nil || size == 0 {
		return nil, err
	}
	events := make([]byte, size)
	if got, err := unix.Read(r.fd, events); got != len(events) {
		return nil, errors.Join(err, errUnwatchable)
	}
	return events, nil
}

// rewatch follows the folders that have been made, moved or given another mode.
func (r *reports) rewatch(folders, moved Trees) error {
	maps.DeleteFunc(r.unreadable, func(name string, _ bool) bool { return folders.Has(name) })
	var left []int32
	if len(moved) > 0 {
		for number, name := range r.folders {
			if moved.Has(name) {
				left = append(left, number)
				delete(r.folders, number)
			}
		}
	}
	for _, name := range folders {
		if err := r.watchPath(name); err != nil {
			return err
		}
	}
	for _, number := range left {
		if _, back := r.folders[number]; !back {
			_, _ = unix.InotifyRmWatch(r.fd, uint32(number)) // It may have been removed too.
		}
	}
	return nil
}
