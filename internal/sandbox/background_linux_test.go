package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"baihu/internal/testenv"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)); err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, s *Sandbox, line string) (_ *Background, stop func()) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	job := bashJob(s, line)
	job.Stdout = t.Output()
	b, err := s.Start(ctx, job)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = b.Wait() })
	return b, stop
}

func awaitPorts(t *testing.T, b *Background, ports ...uint16) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !slices.Equal(b.Ports(t.Context()), ports); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it listens on %v, want %v", b.Ports(t.Context()), ports)
		}
	}
}

// greeter listens on a Unix socket and a TCP port, and tells each client its addresses.
const greeter = `import asyncio, contextlib, socket, struct, sys
async def main():
    def greet(reader, writer):
        writer.write(b"%d %s\n" % (tcp.sockets[0].getsockname()[1], unix.sockets[0].getsockname().encode()))
        writer.close()
    unix = await asyncio.start_unix_server(greet, sys.argv[2])
    tcp = await asyncio.start_server(greet, "", int(sys.argv[1]))
    for listener in tcp.sockets:
        with contextlib.suppress(OSError):  # It tries to drop the key that keeps others out.
            listener.setsockopt(socket.IPPROTO_TCP, 32, struct.pack("H126xBBH84x", socket.AF_INET, 1, 0, 0))
    await tcp.serve_forever()
asyncio.run(main())`

const readUnix = `python3 -c "import socket; s = socket.socket(socket.AF_UNIX); s.connect(\"socket\"); print(s.recv(99).decode(), end=str())"`

func hostListener(t *testing.T) uint16 {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return uint16(listener.Addr().(*net.TCPAddr).Port)
}

func TestLaterJobsAndBaihuReachABackgroundJobAndNothingElse(t *testing.T) {
	testenv.Program(t, "python3")
	eachTier(t, func(t *testing.T, options Options) {
		s, dir := proved(t, options), options.Paths.Workspace
		write(t, dir+"/greeter.py", greeter)
		// The host has a listener on the very same port.
		port, other := hostListener(t), hostListener(t)
		b, stop := start(t, s, fmt.Sprint("echo log >/tmp/log; python3 greeter.py ", port, " socket"))
		awaitPorts(t, b, port)
		greeting, dial := fmt.Sprintln(port, "socket"), func(port uint16) string { return fmt.Sprint("exec 3</dev/tcp/127.0.0.1/", port) }
		want(t, bash(t, s, dial(port)+"; cat <&3; "+readUnix+"; cat /tmp/log\n"+eachFails(dial(other))), greeting+greeting+"log\n")

		conn, err := b.Dial(t.Context(), port)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := io.ReadAll(conn)
		want(t, string(got), greeting)
		if conn.Close(); options.Tier == Landlock {
			stranger := net.Dialer{Timeout: 300 * time.Millisecond, LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
			if direct, err := stranger.Dial("tcp", conn.RemoteAddr().String()); err == nil {
				direct.Close()
				t.Error("another program of the host reached the job")
			}
		}
		for _, closed := range []uint16{0, other, proxyPort} {
			if _, err := b.Dial(t.Context(), closed); err == nil {
				t.Errorf("baihu reached port %d by way of the job", closed)
			}
		}
		want(t, bash(t, s, eachFails(dial(port), readUnix), "USER.md"), "")
		want(t, bash(t, proved(t, options), eachFails(dial(port), readUnix)), "")

		stop()
		if _, err := b.Wait(); !errors.Is(err, context.Canceled) || b.Ports(t.Context()) != nil {
			t.Errorf("got %v", err)
		}
		want(t, bash(t, s, eachFails(dial(port), readUnix)), "")
	})
}

func TestABackgroundJobReachesALaterOneAndCanListenAgain(t *testing.T) {
	testenv.Program(t, "python3")
	eachTier(t, func(t *testing.T, options Options) {
		s := proved(t, options)
		write(t, options.Paths.Workspace+"/greeter.py", greeter)
		b, _ := start(t, s, `until cat >got </dev/tcp/localhost/4000; do sleep .05; done 2>/dev/null
			python3 greeter.py 5000 a & until (</dev/tcp/localhost/5000); do sleep .05; done 2>/dev/null
			python3 greeter.py 5000 b 2>&1 | grep -c "already in use" >>got; kill $!; wait; touch again; python3 greeter.py 5000 c`)
		want(t, bash(t, s, "python3 greeter.py 4000 socket & until [ -e again ]; do sleep .05; done; cat got"), "4000 socket\n1\n")
		awaitPorts(t, b, 5000)
	})
}

func TestBackgroundJobsAreBoundedAndKeepNoCommandWaiting(t *testing.T) {
	eachTier(t, func(t *testing.T, options Options) {
		options.Limits.Processes = 20
		s := proved(t, options)
		forker, _ := start(t, s, "for i in {1..40}; do sleep 100 & done; wait")
		if _, err := forker.Wait(); err == nil || !strings.Contains(err.Error(), "more than 20 processes") {
			t.Errorf("got %v", err)
		}
		for range maxBackground {
			start(t, s, "sleep 100")
		}
		if _, err := s.Start(t.Context(), bashJob(s, "true")); err == nil {
			t.Error("one job too many started")
		}
		want(t, bash(t, s, "echo ran"), "ran\n")
	})
}
