package egress

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
)

// Forward serves a connection that a command made straight to hostport, which the caller has permitted.
// It closes conn, and returns when both sides have finished or ctx ends. The command sees a failure only
// as a closed connection, so pass on a [*RefusedError]. inspector may be nil.
func (d *Dialer) Forward(ctx context.Context, conn net.Conn, hostport string, inspector Inspector) error {
	defer conn.Close()
	to, err := d.check(hostport)
	if err != nil {
		return &RefusedError{HostPort: hostport, Err: err}
	}
	if inspector != nil && inspector.Inspects(to.String()) {
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		s := d.newSession(inspector)
		defer s.pool.CloseIdleConnections()
		s.inspect(ctx, conn, to)
		return s.refusal
	}
	server, err := d.DialContext(ctx, "tcp", hostport)
	switch _, blocked := errors.AsType[*BlockedError](err); {
	case err == nil:
		return tunnel(ctx, conn, server, to)
	case ctx.Err() != nil && !blocked:
		return ctx.Err()
	}
	return &RefusedError{HostPort: hostport, Err: err}
}

// tunnel joins a command to a server, and returns a [*RefusedError] if it greets another one.
func tunnel(ctx context.Context, client, server net.Conn, to endpoint) (refusal error) {
	_ = splice(ctx, client, server, func() (io.Reader, error) {
		if to.isLoopback() { // A service of the owner's, which may go by any name.
			return client, nil
		}
		source, err := screenHello(client, to)
		if err != nil {
			refusal = &RefusedError{HostPort: to.String(), Err: err}
		}
		return source, err
	})
	return refusal
}

// splice joins two connections and closes them. What goes to the server is read from the result of
// fromClient, which may block without holding up the other direction.
func splice(ctx context.Context, client, server net.Conn, fromClient func() (io.Reader, error)) error {
	closeBoth := func() {
		client.Close()
		server.Close()
	}
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()

	screened := make(chan error, 1)
	go func() {
		source, err := fromClient()
		if err != nil || !pass(server, source) {
			closeBoth()
		}
		screened <- err
	}()
	if !pass(client, server) {
		closeBoth()
	}
	if err := <-screened; err != nil {
		return err
	}
	return ctx.Err()
}

// pass copies one direction, passes its end on, and reports whether the other may carry on.
func pass(to net.Conn, from io.Reader) bool {
	_, err := io.Copy(to, from)
	return err == nil && closeWrite(to) == nil
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

// withBuffered returns conn with the bytes that reader took from it, and still holds, put back.
func withBuffered(conn net.Conn, reader *bufio.Reader) net.Conn {
	early, _ := reader.Peek(reader.Buffered())
	if len(early) == 0 {
		return conn
	}
	return rewoundConn{conn, io.MultiReader(bytes.NewReader(early), conn)}
}

type rewoundConn struct {
	net.Conn
	reader io.Reader
}

func (c rewoundConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
func (c rewoundConn) CloseWrite() error          { return closeWrite(c.Conn) }
