package egress

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"baihu/internal/hint"
)

const maxHelloBytes = 128 << 10

// screenHello reads a TLS ClientHello, if the client starts with one, and refuses it if it names
// another host: one CDN address serves many sites. The result yields all that the client sends.
func screenHello(client net.Conn, to endpoint) (io.Reader, error) {
	reader := bufio.NewReader(client)
	if !startsWithTLS(reader) {
		return reader, nil
	}
	var seen bytes.Buffer
	var hello *tls.ClientHelloInfo
	// crypto/tls is only the parser here. The handshake stops at the hello and nothing is sent.
	_ = tls.Server(mutedConn{client, io.TeeReader(io.LimitReader(reader, maxHelloBytes), &seen)}, &tls.Config{
		GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			hello = info
			return nil, errors.ErrUnsupported
		},
	}).Handshake()
	if hello == nil {
		return nil, fmt.Errorf("the connection to %s was refused: its TLS greeting cannot be read", to)
	}
	if err := checkServerName(hello, to); err != nil {
		return nil, err
	}
	return io.MultiReader(&seen, reader), nil
}

func checkServerName(hello *tls.ClientHelloInfo, to endpoint) error {
	if hello.ServerName == "" || to.goesBy(hello.ServerName) {
		return nil
	}
	return hint.With(
		fmt.Errorf("the connection to %s was refused: its TLS greeting asks for another host, %.253q", to, hello.ServerName),
		"connect to that host by its own name")
}

// startsWithTLS looks for any type of record, since servers skip some before the hello.
func startsWithTLS(reader *bufio.Reader) bool {
	const firstType, handshake, lastType, majorVersion, clientHello = 20, 22, 24, 3, 1
	if start, err := reader.Peek(1); err != nil || start[0] < firstType || start[0] > lastType {
		return false
	}
	start, err := reader.Peek(2)
	if err != nil || start[1] == majorVersion {
		return err == nil
	}
	if start[0] != handshake {
		return false
	}
	// Some servers ignore the version of the first record.
	start, err = reader.Peek(6)
	return err == nil && start[5] == clientHello
}

type mutedConn struct {
	net.Conn
	reader io.Reader
}

func (c mutedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
func (mutedConn) Write(p []byte) (int, error)  { return len(p), nil }
