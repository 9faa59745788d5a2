package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const maxConnections = 4096

var errTooManyConnections = problem{http.StatusServiceUnavailable, "overloaded", fmt.Sprintf("%d connections are open already", maxConnections)}

// connections counts the open ones, over all of a server's sockets.
type connections struct{ open atomic.Int64 }

// limitedListener answers a connection past the limit at once, where net/http would let it wait.
type limitedListener struct {
	net.Listener
	connections *connections
}

func (l limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &connection{TCPConn: conn.(*net.TCPConn), release: sync.OnceFunc(func() { l.connections.open.Add(-1) })}
		open := l.connections.open.Add(1)
		if open <= maxConnections {
			return c, nil
		}
		c.refuse(errTooManyConnections)
		// Closing with the request unread could reset the connection before the answer is read.
		linger := 200 * time.Millisecond
		if open > 2*maxConnections {
			linger = 0
		}
		time.AfterFunc(linger, func() { c.Close() })
	}
}

// connection answers 408 to headers that come too slowly, where net/http would just hang up.
type connection struct {
	*net.TCPConn
	release func()
	// handling is set from a request's headers to the end of its response.
	handling, partial atomic.Bool
}

func (c *connection) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	switch {
	case c.handling.Load():
	case n > 0:
		c.partial.Store(true)
	case errors.Is(err, os.ErrDeadlineExceeded) && c.partial.Swap(false):
		c.refuse(errTooSlow)
	}
	return n, err
}

func (c *connection) Close() error {
	c.release()
	return c.TCPConn.Close()
}

func (c *connection) refuse(p problem) {
	body, _ := json.Marshal(p.body())
	_ = c.SetWriteDeadline(time.Now().Add(time.Second))
	fmt.Fprintf(c.TCPConn, "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\nRetry-After: 1\r\nConnection: close\r\n\r\n%s",
		p.status, http.StatusText(p.status), len(body), body)
	_ = c.CloseWrite()
}

type connectionKey struct{}

func withConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, conn)
}

func headerArrived(ctx context.Context) {
	if c, ok := ctx.Value(connectionKey{}).(*connection); ok {
		c.handling.Store(true)
	}
}

func trackState(conn net.Conn, state http.ConnState) {
	if c := conn.(*connection); state == http.StateIdle {
		c.handling.Store(false)
		c.partial.Store(false)
	}
}
