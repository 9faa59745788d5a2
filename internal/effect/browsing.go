package effect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"baihu/internal/authority"
	"baihu/internal/backoff"
	"baihu/internal/browser"
	"baihu/internal/egress"
	"baihu/internal/gate"
	"baihu/internal/hint"
	"baihu/internal/job"
	"baihu/internal/lease"
	"baihu/internal/outlet"
	"baihu/internal/policy"
	"baihu/internal/secret"
)

const (
	// BrowserLeases is the name of the terms that browsers run under.
	BrowserLeases = "browser"
	// browserIdleTime leaves a person time to answer before a half-filled form is lost.
	browserIdleTime = 10 * time.Minute
	// maxBrowsers is how many run at once. One more ends one that no turn has, or waits for that up to browserPatience.
	maxBrowsers     = 4
	browserPatience = 5 * time.Minute
)

// BrowserTerms stand for the settings that a browser cannot outlast.
func (m *Machine) BrowserTerms() lease.Terms {
	c := m.Config
	settings := []any{m.JobTerms(), c.Autonomy.Level, c.Network.AllowedHosts, c.Browser.Enabled, c.Browser.Program}
	for _, name := range slices.Sorted(maps.Keys(c.Browser.Logins)) {
		login := c.Browser.Logins[name]
		settings = append(settings, name, login.URL, login.Person, login.Password.Reveal(), login.LoginKey.Reveal())
	}
	return lease.TermsOf(settings...)
}

// BrowserProgram is "" if there is none to offer.
func (m *Machine) BrowserProgram() string {
	if !m.Config.Browser.Enabled {
		return ""
	}
	return browser.Find(m.Config.Browser.Program)
}

// browsing is the browser of one person in one conversation.
type browsing struct {
	*browser.Browser
	key    lease.Key
	outlet outlet.Outlet
	// jobs holds the *job.Job of each port that was approved.
	jobs sync.Map
	// signedIn holds the *signIn of each login that has been restored, and givenPassword each site in whose field for one the model has typed.
	signedIn, givenPassword sync.Map
}

func (t *Turn) browserKey() lease.Key {
	a, key := t.Authority(), lease.Key{Name: BrowserLeases, Terms: t.m.BrowserTerms(), Variant: t.gate.ID()}
	if !t.hasOwnBrowser() {
		key.Variant = fmt.Sprintf("%q %q %q %#v", t.caller.Conversation, a.Actor(), a.Name(), a.Limits())
	}
	return key
}

// hasOwnBrowser reports whether the turn's ends with it. Helpers run side by side in their parent's conversation,
// and a scheduled run's conversation has no next turn.
func (t *Turn) hasOwnBrowser() bool {
	return t.caller.Conversation == "" || t.Authority().Depth() > 0 || t.origin().From.Route == authority.Schedule
}

// holdBrowser returns the turn's, which it keeps until it ends: neither a reload, another conversation nor a long wait
// for an approval takes a half-filled form away. Unless it may start one, the error says why there is none.
func (t *Turn) holdBrowser(ctx context.Context, mayStart bool) (*browsing, error) {
	if held := t.browser.Load(); held != nil && !held.Thing.Broken() {
		return held.Thing, nil
	}
	t.releaseBrowser()
	key, pool := t.browserKey(), t.m.Leases
	start := func() (*browsing, error) { return t.startBrowser(ctx, key) }
	if !mayStart {
		start = func() (*browsing, error) {
			if pool.WasCrowdedOut(key) {
				return nil, fmt.Errorf("this conversation's browser was closed to make room for another, since at most %d run at once; open the page again", maxBrowsers)
			}
			return nil, fmt.Errorf("%w. A browser ends after %.0f idle minutes, at a restart, and when its settings change", browser.ErrNoPage, browserIdleTime.Minutes())
		}
		if !slices.ContainsFunc(lease.All[*browsing](pool), func(b *browsing) bool { return b.key == key }) {
			return start()
		}
	}
	held, err := lease.Take(ctx, pool, key, browserIdleTime, start)
	if err != nil {
		return nil, err
	} else if t.browser.Store(held); !held.Fresh && held.Thing.Broken() {
		return t.holdBrowser(ctx, mayStart)
	}
	return held.Thing, nil
}

func (t *Turn) releaseBrowser() {
	held := t.browser.Swap(nil)
	if held == nil {
		return
	} else if !t.hasOwnBrowser() {
		held.Release(held.Thing.Broken())
		return
	}
	held.Thing.Stop()
	held.Release(false)
	t.m.Leases.Drop(held.Thing)
}

func (t *Turn) awaitRoom(ctx context.Context, key lease.Key) error {
	ctx, cancel := context.WithTimeoutCause(ctx, browserPatience, fmt.Errorf("other turns are using all %d browsers; try again later, or use web_fetch", maxBrowsers))
	defer cancel()
	for tries := 0; !t.m.Leases.MakeRoom(key, maxBrowsers); tries++ {
		if tries == 0 {
			t.caller.Notify(fmt.Sprintf("Waiting for one of the %d browsers, which other turns are using.", maxBrowsers))
		}
		if !backoff.Sleep(ctx, 100*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (t *Turn) startBrowser(ctx context.Context, key lease.Key) (_ *browsing, err error) {
	m := t.m
	if err := t.awaitRoom(ctx, key); err != nil {
		return nil, err
	}
	// Nobody is asked for what pages do by themselves, since that goes on after the turn.
	own := m.Gate.Begin(gate.Caller{Authority: t.Authority(), Conversation: t.caller.Conversation})
	b, started := &browsing{key: key}, make(chan struct{})
	defer close(started)
	b.outlet = outlet.Outlet{Dialer: m.Dialer.Diverting(policy.JobHost, b.dialJob), Turn: own, Effect: func(hostport string, private bool) policy.Effect {
		shown := false
		if strings.HasPrefix(hostport, policy.JobHost+":") {
			<-started
			shown = b.Browser != nil && b.Shows(strings.TrimSuffix(hostport, ":80"))
		}
		return policy.LoadResource{HostPort: hostport, Private: private, JobIsShown: shown}
	}}
	var passwords []secret.Value
	for _, login := range m.Config.Browser.Logins {
		passwords = append(passwords, login.Password, secret.New(strings.Join(strings.Fields(login.Password.Reveal()), " "))) // As an outline would space it.
	}
	echoes, facts := secret.NewEchoRedactor(passwords...), t.seen.Facts(context.Background())
	redact := func(text string) string { return echoes.Redact(m.Redactor.Redact(text)) }
	b.Browser, err = browser.Start(ctx, browser.Options{
		Program: m.BrowserProgram(), Sandbox: m.Confinement, Outlet: b.outlet.For("browser"), Redact: redact,
		Idle: func(ctx context.Context, n browser.Navigation) error {
			at := t.place(b, n.To)
			at.Approved = false // That was for the turn which started it.
			_, err := own.Clear(ctx, gate.Request{
				Action: gate.Action{Tool: "browser", Target: redact(n.To.String())}, Effect: t.navigation(policy.Navigate{Place: at, Method: n.Method, From: n.From}), Conversation: facts,
			})
			return err
		},
	})
	return b, err
}

func (b *browsing) dialJob(ctx context.Context, port uint16) (net.Conn, error) {
	if j, approved := b.jobs.Load(port); approved {
		return j.(*job.Job).Dial(ctx, port)
	}
	return nil, errors.New("no job has been opened on that port")
}

// jobAt finds the turn's own job that a local address means. A service that the owner has allowed there comes first.
func (t *Turn) jobAt(ctx context.Context, address *url.URL) (_ *job.Job, port uint16) {
	hostport := egress.HostPort(address)
	number, _ := strconv.ParseUint(hostport[strings.LastIndexByte(hostport, ':')+1:], 10, 16)
	if !slices.Contains([]string{"localhost", "127.0.0.1", "::1", "0.0.0.0", policy.JobHost}, address.Hostname()) || t.m.Dialer.Exempts(hostport) {
		return nil, 0
	}
	for _, j := range t.ownJobs() {
		// One that can read what is hidden from this turn would serve it.
		seesMore := slices.ContainsFunc(t.Authority().Hidden(), func(path string) bool { return !slices.Contains(j.Authority.Hidden(), path) })
		if port, err := j.Port(ctx, uint16(number)); err == nil && !seesMore {
			return j, port
		}
	}
	return nil, 0
}

// place takes a nil browser for one that has not started.
func (t *Turn) place(b *browsing, address *url.URL) policy.Place {
	_, approved := t.approvedSites.Load(policy.SiteGrant(address))
	var typedIn bool
	if b != nil {
		_, typedIn = b.givenPassword.Load(policy.Site(address))
	}
	return policy.Place{URL: address, Private: t.m.Dialer.Exempts(egress.HostPort(address)), SignedIn: typedIn || len(t.loginsAt(address)) > 0, Approved: approved}
}

// navigation refuses an address that could not be dialled anyway, so that the owner is not asked about it.
func (t *Turn) navigation(wanted policy.Navigate) policy.Effect {
	if err := t.m.Dialer.Check(egress.HostPort(wanted.URL)); err != nil && wanted.URL.Hostname() != policy.JobHost {
		return policy.Refuse("N2", "%v", hint.Inline(err))
	}
	return wanted
}

// noteApproval makes a yes to a site last for the turn.
func (t *Turn) noteApproval(permit gate.Permit) {
	for _, grant := range permit.Decision().Needs {
		if grant.Kind == policy.UseSite {
			t.approvedSites.Store(grant, true)
		}
	}
}

// arrive readies the browser for an address that has been permitted.
func (t *Turn) arrive(ctx context.Context, b *browsing, address *url.URL) error {
	if j, port := t.jobAt(ctx, address); j != nil && address.Hostname() == policy.JobHost {
		b.jobs.Store(port, j)
	}
	return t.restoreLogins(ctx, b, address)
}

// guard takes each navigation that an action sets off through the gate.
func (t *Turn) guard(b *browsing, tool string) browser.Guard {
	return func(ctx context.Context, n browser.Navigation) error {
		permit, err := t.gate.Clear(ctx, gate.Request{
			Action: gate.Action{Tool: tool, Target: b.Redact(n.Method + " " + n.To.String())}, Conversation: t.seen.Facts(ctx),
			Effect: t.navigation(policy.Navigate{Place: t.place(b, n.To), Method: n.Method, From: n.From}),
		})
		if err != nil {
			return err
		}
		t.noteApproval(permit)
		return t.arrive(ctx, b, n.To)
	}
}

// GrantSite is for the owner at the command line.
func (t *Turn) GrantSite(ctx context.Context, address *url.URL) (policy.Grant, error) {
	grant := policy.SiteGrant(address)
	if err := t.gate.Administer(ctx, "grant", grant.String()); err != nil {
		return grant, err
	}
	return grant, t.gate.Grant([]policy.Grant{grant}, t.origin().From)
}
