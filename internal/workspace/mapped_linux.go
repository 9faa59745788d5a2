package workspace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// mapped looks through the memory maps of the processes that this user may look at.
func (r *reports) mapped() (paths []string, known bool) {
	processes, err := listProcesses()
	mapless := map[uint64]bool{}
	var listing bytes.Buffer
	for inode, pid := range processes {
		if mapless[inode] = r.mapless[inode]; mapless[inode] {
			continue
		}
		listing.Reset()
		switch err := readMaps(pid, &listing); {
		case errors.Is(err, fs.ErrPermission), errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ESRCH):
		case err != nil:
			return nil, false
		default:
			mapless[inode] = listing.Len() == 0 // A kernel's thread, or a process that has ended.
		}
		for line := range bytes.Lines(listing.Bytes()) {
			if _, rest, _ := bytes.Cut(line, []byte(" ")); len(rest) < len("rw-s") || rest[1] != 'w' || rest[3] != 's' {
				continue
			}
			switch path, placed := r.place(string(line)); {
			case !placed:
				return nil, false
			case path != "":
				paths = append(paths, path)
			}
		}
	}
	r.mapless = mapless
	return paths, err == nil
}

func readMaps(pid string, into *bytes.Buffer) error {
	fd, err := unix.Open("/proc/"+pid+"/maps", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_, err = into.ReadFrom(plainFile(fd))
	return err
}

// place returns the workspace's path for a line of a memory map, or "" if the file is elsewhere. A process
// in a container may have a name for it that means nothing here.
func (r *reports) place(line string) (path string, placed bool) {
	const device, inode = 3, 4
	at := strings.IndexByte(line, '/')
	if at < 0 {
		return "", true
	}
	name, fields := strings.TrimSuffix(line[at:], "\n"), strings.Fields(line[:at])
	path, inside := strings.CutPrefix(name, r.root+"/")
	var stat unix.Stat_t
	switch {
	case strings.HasSuffix(name, " (deleted)") || len(fields) <= inode:
		return "", true
	case !inside && fields[device] != fmt.Sprintf("%02x:%02x", unix.Major(r.identity.Dev), unix.Minor(r.identity.Dev)):
		return "", true
	case unix.Lstat(name, &stat) != nil || strconv.FormatUint(stat.Ino, 10) != fields[inode]:
		return "", false
	case inside:
		return path, true
	}
	return "", true
}

// listProcesses returns the processes' numbers by their inodes, which unlike those are not used again soon.
func listProcesses() (map[uint64]string, error) {
	const lengthAt, nameAt = 16, 19
	proc, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer proc.Close()
	processes := map[uint64]string{}
	for buffer := make([]byte, 16<<10); ; {
		got, err := unix.Getdents(int(proc.Fd()), buffer)
		if got <= 0 {
			return processes, err
		}
		for rest := buffer[:got]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[lengthAt:]):] {
			if '0' <= rest[nameAt] && rest[nameAt] <= '9' {
				processes[binary.NativeEndian.Uint64(rest)] = unix.ByteSliceToString(rest[nameAt:])
			}
		}
	}
}
