package job

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
)

// Port returns the one that is meant: asked if the job listens on it, or for 0 the job's only one.
func (j *Job) Port(ctx context.Context, asked uint16) (uint16, error) {
	switch ports := j.ports(ctx); {
	case slices.Contains(ports, asked):
		return asked, nil
	case asked == 0 && len(ports) == 1:
		return ports[0], nil
	case len(ports) == 0:
		return 0, fmt.Errorf("job %d does not listen on any port", j.ID)
	default:
		return 0, fmt.Errorf("job %d listens on the ports %v; name one of them", j.ID, ports)
	}
}

// Share lets this machine's programs connect to a port for as long as the job runs. It returns the address,
// which is on loopback, and has the same port unless that is taken.
func (j *Job) Share(port uint16) (address string, _ error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.shared[port] != "" {
		return j.shared[port], nil
	}
	listener, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		if listener, err = net.Listen("tcp4", "127.0.0.1:0"); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() { <-j.done; cancel(); listener.Close() }()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go j.forward(ctx, conn, port)
		}
	}()
	j.shared[port] = listener.Addr().String()
	return j.shared[port], nil
}

// Dial connects to one of the job's ports.
func (j *Job) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	running := j.pipeline()
	if running == nil {
		return nil, fmt.Errorf("job %d has ended", j.ID)
	}
	return running.Dial(ctx, port)
}

func (j *Job) forward(ctx context.Context, outer net.Conn, port uint16) {
	defer outer.Close()
	inner, err := j.Dial(ctx, port)
	if err != nil {
		return
	}
	defer inner.Close()
	go func() {
		_, _ = io.Copy(inner, outer) // Either side may leave.
		if half, ok := inner.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	_, _ = io.Copy(outer, inner)
}
