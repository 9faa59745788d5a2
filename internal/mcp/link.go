package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"baihu/internal/authority"
	"baihu/internal/gate"
	"baihu/internal/hint"
	"baihu/internal/outlet"
	"baihu/internal/policy"
	"baihu/internal/safetext"
	"baihu/internal/sandbox"
)

// serverGrace is how long a server gets to finish once its input is closed.
const serverGrace = 500 * time.Millisecond

// link is one run of a server, or one session with it.
type link struct {
	*Session
	changesWorkspace bool
	stop             func()
	outlet           outlet.Outlet
	log              serverLog
	// url is kept out of errors, since its path or query may be a credential.
	url    string
	signer *signing
}

// Stop implements [lease.Thing].
func (l *link) Stop() { l.stop() }

// confine prepares a program's sandbox. It also returns what is hidden in it from a turn's authority.
func (s server) confine(turn authority.Authority) (_ *sandbox.Server, hidden []string, _ error) {
	if s.settings.URL != "" {
		return nil, nil, nil
	}
	c, options := s.settings, s.Sandbox
	options.StateDir, hidden = sandbox.ServerDir(options.Paths.BaihuHome, s.name), options.Paths.For(turn).Hidden
	box, err := sandbox.NewServer(options, sandbox.Grants{
		Command: c.Command, Read: c.ReadPaths, Write: c.WritePaths, ReadOnly: !authority.Level(s.Config.Autonomy.Level).Acts(), Hidden: hidden,
	})
	switch {
	case err != nil:
		return nil, nil, err
	case box.CodeInWorkspace && len(c.AllowedHosts)+len(c.Env)+len(c.ReadPaths)+len(c.WritePaths) > 0:
		return nil, nil, errors.New("its command names a file in the workspace, which the model could rewrite to use what the server was granted; move the file out")
	case !box.SeesWorkspace():
		hidden = nil
	}
	return box, hidden, nil
}

// ownAuthority has the server's hosts and nothing of any turn's, since it outlives them.
func (s server) ownAuthority() authority.Authority {
	origin := authority.Origin{From: authority.Sender{Route: authority.MCP, ID: s.name}, Shared: true}
	return authority.New(origin, authority.Person{Name: origin.From.String()}, authority.Rights{Hosts: s.settings.AllowedHosts}).Narrow(authority.Limit{NoGrants: true})
}

func (s server) start(ctx context.Context, turn *gate.Turn, box *sandbox.Server, limit time.Duration) (*link, error) {
	if box != nil {
		return inEitherVersion(func(version string) (_ *link, err error) {
			if version != settledVersion { // The refusal has ended the first run.
				if box, _, err = s.confine(turn.Authority()); err != nil {
					return nil, err
				}
			}
			return s.startProcess(ctx, turn, box, limit, version)
		})
	}
	signer, err := s.signing()
	if err != nil {
		return nil, err
	}
	ctx, cancel := s.within(ctx, limit)
	defer cancel()
	l := &link{url: s.settings.URL, signer: signer}
	if l.Session, err = signer.connect(ctx); err != nil {
		return nil, l.explain(ctx, err)
	}
	l.stop = func() { awaitBriefly(l.Close) }
	return l, nil
}

// awaitBriefly gives up waiting for finish after serverGrace.
func awaitBriefly(finish func()) {
	done, cancel := context.WithTimeout(context.Background(), serverGrace)
	go func() { finish(); cancel() }()
	<-done.Done()
}

func (s server) startProcess(ctx context.Context, turn *gate.Turn, box *sandbox.Server, limit time.Duration, version string) (*link, error) {
	action := gate.Action{Tool: "mcp " + s.name, Target: policy.Quote(s.settings.Command)}
	if _, err := turn.Clear(ctx, gate.Request{Action: action, Effect: policy.StartServer{Unconfined: box.Status().Unconfined}}); err != nil {
		box.Close()
		return nil, err
	}
	l := &link{changesWorkspace: box.ChangesWorkspace, outlet: outlet.Outlet{Dialer: s.Dialer, Turn: s.Gate.Begin(gate.Caller{Authority: s.ownAuthority()})}}
	var unlisted atomic.Pointer[string]
	l.outlet.Effect = func(hostport string, private bool) policy.Effect {
		connect := policy.Connect{Program: s.name, HostPort: hostport, Private: private}
		if !l.outlet.Turn.Allows(connect) {
			unlisted.CompareAndSwap(nil, &hostport)
		}
		return connect
	}
	running, kill := context.WithCancel(context.Background())
	stdin, toServer := io.Pipe()
	fromServer, stdout := io.Pipe()
	exited := make(chan struct{})
	log := s.Redactor.Writer(&l.log)
	go func() {
		defer close(exited)
		status, err := box.Serve(running, revealed(s.settings.Env, "="), stdin, stdout, log, l.outlet.For(s.name))
		if log.Close(); err == nil {
			err = fmt.Errorf("it exited with status %d", status)
		}
		l.log.end(err, running.Err() == nil)
		stdin.Close()
		stdout.Close()
	}()
	l.stop = func() {
		toServer.Close()
		fromServer.Close()
		awaitBriefly(func() { <-exited })
		kill()
		<-exited
	}
	ctx, cancel := s.within(ctx, limit)
	defer cancel()
	var err error
	if l.Session, err = connectPipes(ctx, fromServer, toServer, version); err != nil {
		l.stop()
		if err = l.explain(ctx, err); unlisted.Load() != nil {
			err = UnlistedHostError{err, *unlisted.Load()}
		}
		return nil, err
	}
	return l, nil
}

// UnlistedHostError is the failed start of a program that was refused a host, as a package runner is its registry.
type UnlistedHostError struct {
	error
	HostPort string
}

func (e UnlistedHostError) Unwrap() error { return e.error }

// explain puts the cause that the owner can act on in place of a broken pipe.
func (l *link) explain(ctx context.Context, err error) error {
	l.log.mu.Lock()
	defer l.log.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case l.signer != nil && l.signer.refused() != nil:
		return hint.Inline(l.signer.refused())
	case l.log.exit != nil && !turnsVersionDown(err):
		err = l.log.exit
	}
	if err = hint.Inline(err); l.url != "" {
		return errors.New(strings.ReplaceAll(err.Error(), l.url, "its url"))
	}
	for _, note := range l.outlet.TakeRefusals() {
		err = fmt.Errorf("%w; %s", err, note)
	}
	if said := strings.TrimSpace(safetext.Strip(strings.ToValidUTF8(string(l.log.tail), ""))); said != "" {
		return fmt.Errorf("%w; it last printed:\n%s", err, said)
	}
	return err
}

// serverLog keeps the end of a server's standard error, and how it ended.
type serverLog struct {
	mu   sync.Mutex
	tail []byte
	exit error
}

func (l *serverLog) Write(p []byte) (int, error) {
	const keptBytes = 2000
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail = append(l.tail, p...)
	l.tail = l.tail[max(0, len(l.tail)-keptBytes):]
	return len(p), nil
}

func (l *serverLog) end(err error, byItself bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if byItself {
		l.exit = err
	}
}
