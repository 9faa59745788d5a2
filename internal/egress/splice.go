package egress

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
)

// Forward dials hostport and copies both ways until both sides have finished or ctx ends.
// It closes conn.
func (d *Dialer) Forward(ctx context.Context, conn net.Conn, hostport string) error {
	defer conn.Close()
	server, err := d.DialContext(ctx, "tcp", hostport)
	if err != nil {
		return err
	}
	return splice(ctx, conn, server, func() (io.Reader, error) { return conn, nil })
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
