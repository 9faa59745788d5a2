package effect

import (
	"cmp"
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
	"sync/atomic"
	"time"

	"baihu/internal/authority"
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
	// maxBrowsers is how many run at once. One more ends the one that was used longest ago.
	maxBrowsers = 4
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
	variant string
	outlet  outlet.Outlet
	lastUse atomic.Int64
	// jobs holds the *job.Job of each port that was approved.
	jobs sync.Map
	// signedIn holds the *signIn of each login that has been restored, and givenPassword each site in whose field for one the model has typed.
	signedIn, givenPassword sync.Map
}

func (t *Turn) browserVariant() string {
	a := t.Authority()
	if t.hasOwnBrowser() {
		return t.gate.ID()
	}
	return fmt.Sprintf("%q %q %q %#v", t.caller.Conversation, a.Actor(), a.Name(), a.Limits())
}

// hasOwnBrowser reports whether the turn's ends with it. Helpers run side by side in their parent's conversation,
// and a scheduled run's conversation has no next turn.
func (t *Turn) hasOwnBrowser() bool {
	return t.caller.Conversation == "" || t.Authority().Depth() > 0 || t.origin().From.Route == authority.Schedule
}

func (t *Turn) endOwnBrowser() {
	if !t.hasOwnBrowser() {
		return
	} else if b := t.openBrowser(); b != nil {
		b.Stop()
		t.m.Leases.Drop(b)
	}
}

// openBrowser is nil unless the turn's is running.
func (t *Turn) openBrowser() *browsing {
	for _, b := range lease.All[*browsing](t.m.Leases) {
		if b.variant == t.browserVariant() && !b.Broken() {
			return b
		}
	}
	return nil
}

func (t *Turn) takeBrowser(ctx context.Context) (*lease.Lease[*browsing], error) {
	key := lease.Key{Name: BrowserLeases, Terms: t.m.BrowserTerms(), Variant: t.browserVariant()}
	for {
		held, err := lease.Take(ctx, t.m.Leases, key, browserIdleTime, func() (*browsing, error) { return t.startBrowser(ctx, key.Variant) })
		if err != nil {
			return nil, err
		} else if held.Fresh || !held.Thing.Broken() {
			held.Thing.lastUse.Store(time.Now().UnixNano())
			return held, nil
		}
		held.Release(true)
	}
}

func (t *Turn) startBrowser(ctx context.Context, variant string) (_ *browsing, err error) {
	m := t.m
	if running := slices.DeleteFunc(lease.All[*browsing](m.Leases), (*browsing).Broken); len(running) >= maxBrowsers {
		slices.MinFunc(running, func(a, b *browsing) int { return cmp.Compare(a.lastUse.Load(), b.lastUse.Load()) }).Stop()
	}
	// Nobody is asked for what pages do by themselves, since that goes on after the turn.
	own := m.Gate.Begin(gate.Caller{Authority: t.Authority(), Conversation: t.caller.Conversation})
	b, started := &browsing{variant: variant}, make(chan struct{})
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
			at := t.place(n.To)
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

func (t *Turn) place(address *url.URL) policy.Place {
	_, approved := t.approvedSites.Load(policy.SiteGrant(address))
	var typedIn bool
	if b := t.openBrowser(); b != nil {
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
			Effect: t.navigation(policy.Navigate{Place: t.place(n.To), Method: n.Method, From: n.From}),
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
