package workspace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapping is a file that a process may write through its memory.
type mapping struct {
	device, inode uint64
	name          string
}

// mapped looks through the memory maps of the processes that this user may look at.
func (r *reports) mapped() (paths []string, known bool) {
	processes, err := listProcesses()
	if err != nil {
		return nil, false
	}
	mapless, name := map[uint64]bool{}, make([]byte, unix.PathMax)
	for inode, pid := range processes {
		if mapless[inode] = r.mapless[inode]; mapless[inode] {
			continue
		}
		mappings, err := mappingsOf(pid, name)
		// That is a kernel's thread, or a process that has ended.
		if mapless[inode] = errors.Is(err, unix.ESRCH); err != nil && !mapless[inode] && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
			return nil, false
		}
		for _, m := range mappings {
			var stat unix.Stat_t
			switch path, inside := strings.CutPrefix(m.name, r.root+"/"); {
			case strings.HasSuffix(m.name, " (deleted)"), !inside && m.device != r.identity.Dev:
			case unix.Lstat(m.name, &stat) != nil || stat.Ino != m.inode:
				return nil, false // A process in a container may have a name for it that means nothing here.
			case inside:
				paths = append(paths, path)
			}
		}
	}
	r.mapless = mapless
	return paths, true
}

// mapQuery is the kernel's procmap_query.
type mapQuery struct {
	size, flags, address       uint64
	start, end, _, _, _, inode uint64
	major, minor, nameSize, _  uint32
	nameAddress, _             uint64
}

// mappingsOf has the kernel pick them out, from Linux 6.11. A browser's whole map takes milliseconds to print.
func mappingsOf(pid string, name []byte) (mappings []mapping, _ error) {
	const (
		request                             = 0xc0686611 // PROCMAP_QUERY
		writable, shared, orNext, ofAnyFile = 0x02, 0x08, 0x10, 0x20
	)
	fd, err := unix.Open("/proc/"+pid+"/maps", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var pinner runtime.Pinner
	pinner.Pin(&name[0])
	defer pinner.Unpin()
	for q := (mapQuery{}); ; {
		q = mapQuery{
			size: uint64(unsafe.Sizeof(q)), flags: writable | shared | orNext | ofAnyFile, address: q.end,
			nameSize: uint32(len(name)), nameAddress: uint64(uintptr(unsafe.Pointer(&name[0]))),
		}
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(&q))); errno {
		case 0:
			mappings = append(mappings, mapping{unix.Mkdev(q.major, q.minor), q.inode, unix.ByteSliceToString(name[:q.nameSize])})
		case unix.ENOENT:
			return mappings, nil
		case unix.ESRCH:
			return nil, errno
		default:
			return readMappings(plainFile(fd))
		}
	}
}

func readMappings(from io.Reader) (mappings []mapping, _ error) {
	listing, err := io.ReadAll(from)
	if err == nil && len(listing) == 0 {
		return nil, unix.ESRCH
	}
	for line := range bytes.Lines(listing) {
		_, rest, _ := bytes.Cut(line, []byte(" "))
		if at := bytes.IndexByte(rest, '/'); at > len("rw-s") && rest[1] == 'w' && rest[3] == 's' {
			var offset uint64
			var major, minor uint32
			m := mapping{name: strings.TrimSuffix(string(rest[at:]), "\n")}
			if _, err := fmt.Sscanf(string(rest[len("rw-s"):at]), " %x %x:%x %d", &offset, &major, &minor, &m.inode); err != nil {
				return nil, err
			}
			m.device = unix.Mkdev(major, minor)
			mappings = append(mappings, m)
		}
	}
	return mappings, err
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
