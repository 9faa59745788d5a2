//go:build unix

package sandbox

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// helperName is the helper's argv[0].
const helperName = "baihu-sandbox"

// The files that a helper is started with.
const (
	controlFD = 3
	// lifelineFD carries queries, and reaches end-of-file when baihu ends the command, or dies.
	lifelineFD = 4
)

// setup is baihu's first message.
type setup struct {
	Tier                  Tier
	View                  view
	Limits                Limits
	Home, Temp, Workspace string
	// Services are the ports and names of the local services.
	Services    map[uint16]string
	Decoys      decoys
	SystemTrust bool
}

// ready is the helper's answer to setup.
type ready struct {
	Proxy                     string
	Supervised, Interruptible bool
	Error                     string
}

// launch asks for a pipeline. Names are bytes, since JSON would alter those that are not UTF-8.
type launch struct {
	Dir       []byte
	Processes []launchProcess
	Hidden    [][]byte
	// Witnessed says that the message's last file is the job's witness.
	Witnessed bool
	// Journaled says that the one before is its journal.
	Journaled bool
	// SavesEdits says that it has a [Job.BeforeOverwrite].
	SavesEdits bool
	// OnlyGit says that the pipeline looks at many files, and at none in /tmp.
	OnlyGit bool
	// AsksFirst says that it has a [Job.FirstChange].
	AsksFirst bool
}

func (l launch) hidden() (paths []string) {
	for _, path := range l.Hidden {
		paths = append(paths, string(path))
	}
	return paths
}

type launchProcess struct {
	// Args and Env are joined by NUL bytes.
	Path, Args, Env []byte
	// Files are indexes into the message's files, or -1 for the null device.
	Files [3]int
}

// event is a connection, if it comes with a file, and otherwise the end of the pipeline.
type event struct {
	// Reach asks for a connection to another job. The file is then the socket for the reply.
	Reach *endpoint
	// Overwrite asks for [Job.BeforeOverwrite], likewise.
	Overwrite bool
	// FirstChange asks for [Job.FirstChange], likewise. The reply's files are the witness and the journal.
	FirstChange bool
	// Admit asks whether the job may connect to a host:port, likewise.
	Admit   string
	Service string
	Status  int
	Error   string
}

const (
	maxMessageBytes = 64 << 20
	maxMessageFiles = 128
)

// wire carries length-prefixed JSON, with open files, over a Unix socket.
type wire struct{ *net.UnixConn }

func newWire(file *os.File) (wire, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return wire{}, err
	}
	return wire{conn.(*net.UnixConn)}, nil
}

func newWirePair() (ours wire, theirs *os.File, _ error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return wire{}, nil, err
	}
	if ours, err = newWire(os.NewFile(uintptr(pair[0]), "wire")); err != nil {
		closeFDs(pair[1])
		return wire{}, nil, err
	}
	return ours, os.NewFile(uintptr(pair[1]), "wire"), nil
}

func (w wire) send(message any, fds ...int) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	packet := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	var rights []byte
	if len(fds) > 0 {
		rights = syscall.UnixRights(fds...)
	}
	n, _, err := w.WriteMsgUnix(packet, rights, nil)
	if err == nil && n < len(packet) {
		_, err = w.Write(packet[n:])
	}
	return err
}

func (w wire) receive(message any) (fds []int, err error) {
	var header [4]byte
	control := make([]byte, syscall.CmsgSpace(4*maxMessageFiles))
	n, controlBytes, _, _, err := w.ReadMsgUnix(header[:], control)
	if err != nil {
		return nil, err
	}
	parts, _ := syscall.ParseSocketControlMessage(control[:controlBytes])
	for i := range parts {
		rights, _ := syscall.ParseUnixRights(&parts[i])
		fds = append(fds, rights...)
	}
	if err := w.readBody(header, n, message); err != nil {
		closeFDs(fds...)
		return nil, err
	}
	return fds, nil
}

func (w wire) readBody(header [4]byte, got int, message any) error {
	if _, err := io.ReadFull(w, header[got:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > maxMessageBytes {
		return errors.New("the message is too long")
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(w, body); err != nil {
		return err
	}
	return json.Unmarshal(body, message)
}

func closeFDs(fds ...int) {
	for _, fd := range fds {
		syscall.Close(fd)
	}
}
