//go:build unix

package sandbox

import (
	"context"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// endpoint is what a job listens on: a TCP port, a Unix socket's file, or an abstract name.
type endpoint struct {
	Port          uint16
	Device, Inode uint64
	Name          string
}

// query asks a helper about its running job. It comes with a socket of its own for the reply, so that
// many can be open at once.
type query struct {
	// Dial asks for a connection, which comes as the reply's file. Otherwise the ports are asked for.
	Dial *endpoint
}

type reply struct {
	Ports    []uint16
	Admitted bool
}

// ask has send pass on a socket, and waits for the reply there. With no reply, both results are empty.
func ask(ctx context.Context, send func(replyTo int) error) (answer reply, fds []int) {
	ours, theirs, err := newWirePair()
	if err != nil {
		return answer, nil
	}
	defer ours.Close()
	defer context.AfterFunc(ctx, func() { ours.Close() })()
	err = send(int(theirs.Fd()))
	if theirs.Close(); err != nil {
		return answer, nil
	}
	fds, _ = ours.receive(&answer)
	return answer, fds
}

// respond closes the socket and the files.
func respond(to int, answer reply, fds ...int) {
	defer closeFDs(fds...)
	if w, err := newWire(os.NewFile(uintptr(to), "reply")); err == nil {
		_ = w.send(answer, fds...) // The asker may have given up.
		w.Close()
	}
}

func (h *helper) ports(ctx context.Context) []uint16 {
	answer, _ := ask(ctx, func(replyTo int) error { return h.lifeline.send(query{}, replyTo) })
	return answer.Ports
}

func (h *helper) dial(ctx context.Context, to endpoint) (fds []int) {
	_, fds = ask(ctx, func(replyTo int) error { return h.lifeline.send(query{Dial: &to}, replyTo) })
	return fds
}

// dialPort returns nil if the job does not listen there.
func (h *helper) dialPort(ctx context.Context, port uint16) *os.File {
	if fds := h.dial(ctx, endpoint{Port: port}); fds != nil {
		return os.NewFile(uintptr(fds[0]), "connection")
	}
	return nil
}

// introduce answers a job that looks for another's listener.
func introduce(ctx context.Context, neighbours []*helper, to endpoint, replyTo int) {
	for _, h := range neighbours {
		if fds := h.dial(ctx, to); fds != nil {
			if to.Port == 0 {
				var err error
				if fds[0], err = relay(fds[0]); err != nil {
					break
				}
			}
			respond(replyTo, reply{}, fds...)
			return
		}
	}
	closeFDs(replyTo)
}

// relays has room for the Unix connections between jobs.
var relays = make(chan struct{}, maxConnections)

// relay returns a connection that passes only bytes to and from a Unix socket, which it takes over. Otherwise a
// job could be handed an open file, and change it with no entry in its journal. It lasts until both sides have finished.
func relay(socket int) (fd int, _ error) {
	server, err := newWire(os.NewFile(uintptr(socket), "connection"))
	if err != nil {
		return 0, err
	}
	client, theirs, err := newWirePair()
	if err != nil {
		server.Close()
		return 0, err
	}
	defer theirs.Close()
	closeBoth := func() { _, _ = client.Close(), server.Close() }
	select {
	case relays <- struct{}{}:
	default:
		closeBoth()
		return 0, unix.EAGAIN
	}
	pass := func(to, from wire) {
		_, _ = io.Copy(to.UnixConn, from.UnixConn) // Either side may leave.
		_, _ = to.CloseWrite(), from.CloseRead()
	}
	go func() {
		var replies sync.WaitGroup
		replies.Go(func() { pass(client, server) })
		pass(server, client)
		replies.Wait()
		closeBoth()
		<-relays
	}()
	return unix.FcntlInt(theirs.Fd(), unix.F_DUPFD_CLOEXEC, 0)
}

// serveQueries returns when baihu ends the command, or dies.
func (l *launcher) serveQueries(lifeline wire) {
	for {
		var q query
		fds, err := lifeline.receive(&q)
		if err != nil || len(fds) == 0 {
			return
		}
		go l.serveQuery(q, fds[0])
	}
}

func (l *launcher) serveQuery(q query, replyTo int) {
	answerable := l.running.Load() && l.dial != nil
	if answerable && q.Dial == nil {
		respond(replyTo, reply{Ports: l.ports()})
		return
	}
	if answerable {
		if fd, found := l.dial(*q.Dial); found {
			respond(replyTo, reply{}, fd)
			return
		}
	}
	closeFDs(replyTo)
}
