package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"baihu/internal/config"
	"baihu/internal/mcp"
	"baihu/internal/policy"
	"baihu/internal/sandbox"
)

const (
	// serverIdleTime is how long a server outlasts its last call.
	serverIdleTime = 10 * time.Minute
	// serverGrace is how long a server gets to finish once its input is closed.
	serverGrace = 500 * time.Millisecond
)

// server is a configured MCP server, which may not be running.
type server struct {
	name     string
	settings *config.MCPServer
	// starting is held while link is looked for or made. It is a channel so that waiting can be given up.
	starting chan struct{}

	mu     sync.Mutex
	link   *link
	closed bool
	// failed is when listing its tools at the start of a turn last failed.
	failed time.Time
}

// link is one run of a server, or one session with it.
type link struct {
	*mcp.Session
	changesWorkspace bool
	stop             func()
	log              serverLog
	// url is kept out of errors, since its path or query may be a credential.
	url string
	// users and idle are guarded by the server's mu.
	users int
	idle  *time.Timer
}

func (g *Gate) server(name string) (*server, error) {
	settings := g.Config.MCP[name]
	if err := config.CheckServerName(name); err != nil {
		return nil, err
	} else if settings == nil {
		return nil, errors.New("it is not in the configuration")
	} else if (settings.URL == "") == (len(settings.Command) == 0) {
		return nil, fmt.Errorf("[mcp.%s] needs either command or url", name)
	}
	g.serversMu.Lock()
	defer g.serversMu.Unlock()
	if g.servers == nil {
		g.servers = map[string]*server{}
	}
	if g.servers[name] == nil {
		g.servers[name] = &server{name: name, settings: settings, starting: make(chan struct{}, 1)}
	}
	return g.servers[name], nil
}

func (s *server) timeout() time.Duration {
	return time.Duration(s.settings.TimeoutSeconds) * time.Second
}

func (s *server) within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not answer within %s (mcp.%s.timeout_seconds)", limit, s.name))
}

// use returns a working link, which the caller releases, with the tools that the server has now. Asking
// for them first finds a dead server before a call is sent, so that no call is ever sent twice (R3).
func (t *Turn) use(ctx context.Context, s *server, limit time.Duration) (*link, []mcp.Definition, error) {
	for {
		l, fresh, err := t.acquire(ctx, s, limit)
		if err != nil {
			return nil, nil, err
		}
		listing, cancel := s.within(ctx, limit)
		tools, err := l.Tools(listing)
		if err == nil {
			cancel()
			return l, tools, nil
		}
		s.release(l, ctx.Err() == nil)
		err = l.explain(listing, err)
		if cancel(); fresh || ctx.Err() != nil {
			return nil, nil, err
		}
	}
}

func (t *Turn) acquire(ctx context.Context, s *server, limit time.Duration) (_ *link, fresh bool, err error) {
	select {
	case s.starting <- struct{}{}:
		defer func() { <-s.starting }()
	case <-ctx.Done():
		return nil, false, context.Cause(ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if fresh = s.link == nil; fresh {
		s.mu.Unlock()
		l, err := t.start(ctx, s, limit)
		if s.mu.Lock(); err != nil {
			return nil, false, err
		}
		s.link, l.idle = l, time.AfterFunc(serverIdleTime, func() { s.dropIfUnused(l) })
	}
	s.link.users++
	return s.link, fresh, nil
}

// release lets go of a link. One that is broken is ended, so that the next call starts the server anew.
func (s *server) release(l *link, broken bool) {
	s.mu.Lock()
	l.users--
	l.idle.Reset(serverIdleTime)
	if broken && s.link == l {
		s.link = nil
	}
	retired := s.link != l || s.closed
	s.mu.Unlock()
	if retired {
		s.dropIfUnused(l)
	}
}

func (s *server) dropIfUnused(l *link) {
	s.mu.Lock()
	unused := l.users == 0
	if unused && s.link == l {
		s.link = nil
	}
	s.mu.Unlock()
	if unused {
		l.idle.Stop()
		l.stop()
	}
}

func (s *server) close() {
	s.mu.Lock()
	l := s.link
	s.closed = true
	s.mu.Unlock()
	if l != nil {
		s.dropIfUnused(l)
	}
}

func (t *Turn) start(ctx context.Context, s *server, limit time.Duration) (*link, error) {
	if s.settings.URL == "" {
		return t.startProcess(ctx, s, limit)
	}
	header := http.Header{}
	for name, value := range s.settings.Headers {
		header.Set(name, value.Reveal())
	}
	if s.settings.Token.IsSet() {
		header.Set("Authorization", "Bearer "+s.settings.Token.Reveal())
	}
	ctx, cancel := s.within(ctx, limit)
	defer cancel()
	l := &link{url: s.settings.URL}
	var err error
	if l.Session, err = mcp.ConnectHTTP(ctx, t.Dialer.Client(), s.settings.URL, header); err != nil {
		return nil, l.explain(ctx, err)
	}
	l.stop = sync.OnceFunc(func() { awaitBriefly(l.Close) })
	return l, nil
}

// awaitBriefly gives up waiting for finish after serverGrace.
func awaitBriefly(finish func()) {
	done, cancel := context.WithTimeout(context.Background(), serverGrace)
	go func() { finish(); cancel() }()
	<-done.Done()
}

func (t *Turn) confine(s *server) (*sandbox.Server, error) {
	settings, options := s.settings, t.ServerSandbox
	options.StateDir = sandbox.ServerDir(t.Workspace.Paths.BaihuHome, s.name)
	box, err := sandbox.NewServer(options, sandbox.Grants{
		Command: settings.Command, Read: settings.ReadPaths, Write: settings.WritePaths, ReadOnly: !t.Level().Acts(),
	})
	if err == nil && box.CodeInWorkspace && len(settings.AllowedHosts)+len(settings.Env)+len(settings.ReadPaths)+len(settings.WritePaths) > 0 {
		return nil, errors.New("its command names a file in the workspace, which the model could rewrite to use what the server was granted; move the file out")
	}
	return box, err
}

func (t *Turn) startProcess(ctx context.Context, s *server, limit time.Duration) (*link, error) {
	box, err := t.confine(s)
	if err != nil {
		return nil, err
	}
	decision := t.policy().Unconfined(policy.Decision{Verdict: policy.Allow, Rule: "C6", Reason: "the owner configured the server"}, box.Status().Unconfined)
	if err := t.settle(ctx, Action{Tool: "mcp " + s.name, Target: policy.Quote(s.settings.Command)}, decision); err != nil {
		box.Close()
		return nil, err
	}
	var env []string
	for name, value := range s.settings.Env {
		env = append(env, name+"="+value.Reveal())
	}
	l := &link{changesWorkspace: box.ChangesWorkspace}
	running, kill := context.WithCancel(context.Background())
	stdin, toServer := io.Pipe()
	fromServer, stdout := io.Pipe()
	exited := make(chan struct{})
	connect := t.serverConnector(s, &l.log)
	log := t.Redactor.Writer(&l.log)
	go func() {
		defer close(exited)
		status, err := box.Serve(running, env, stdin, stdout, log, connect)
		if log.Close(); err == nil {
			err = fmt.Errorf("it exited with status %d", status)
		}
		l.log.end(err, running.Err() == nil)
		stdin.Close()
		stdout.Close()
	}()
	l.stop = sync.OnceFunc(func() {
		toServer.Close()
		fromServer.Close()
		awaitBriefly(func() { <-exited })
		kill()
		<-exited
	})
	ctx, cancel := s.within(ctx, limit)
	defer cancel()
	if l.Session, err = mcp.ConnectPipes(ctx, fromServer, toServer); err != nil {
		l.stop()
		return nil, l.explain(ctx, err)
	}
	return l, nil
}

func (g *Gate) serverConnector(s *server, log *serverLog) func(context.Context, net.Conn, string) {
	t := g.Begin(Caller{Origin: Origin{From: "mcp " + s.name}})
	var recorded sync.Map
	rules := policy.Policy{AllowedHosts: s.settings.AllowedHosts}
	permit := func(_ context.Context, hostport string) error {
		answer, _ := recorded.LoadOrStore(hostport, sync.OnceValue(func() error {
			return t.settle(context.Background(), Action{Tool: "network", Target: hostport}, rules.ServerHost(s.name, hostport))
		}))
		return answer.(func() error)()
	}
	return func(ctx context.Context, conn net.Conn, service string) {
		if refused := g.connect(ctx, conn, service, permit); refused != nil {
			log.refused(refusalNote(refused))
		}
	}
}
