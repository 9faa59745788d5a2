// Package gateway is baihu's HTTP front end: pairing, the webhook, OpenAI's protocol, the
// conversation API and the console.
package gateway

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"baihu/internal/app"
	"baihu/internal/channel"
	"baihu/internal/config"
	"baihu/internal/inbox"
	"baihu/internal/pairing"
	"baihu/internal/store"
)

// Daemon is what the gateway needs from the process that runs it.
type Daemon interface {
	// Access returns who may come in, as the configuration file has it at this moment.
	Access() *Access
	// ConfigFault is why the configuration file could not be read when Access last looked, or nil.
	ConfigFault() error
	// App returns that of the configuration in force, which stays open until release.
	App() (_ *app.App, release func())
	WriteMetrics(io.Writer)
	// Deliver takes the body of a channel's webhook, whose signature has been checked.
	Deliver(channel string, body []byte) error
}

// Access says who may come in.
type Access struct {
	Config *config.Config
	Tokens pairing.Tokens
	// Replaced is closed when there is a newer Access.
	Replaced chan struct{}
}

// Gateway is an http.Handler.
type Gateway struct {
	daemon Daemon
	store  *store.Store
	inbox  *inbox.Inbox
	log    *slog.Logger
	mux    *http.ServeMux

	// public is set while the gateway listens beyond loopback.
	public     atomic.Bool
	tunnelHost atomic.Pointer[string]
	// lockedUntil spares the database the guesses that come during a lockout.
	lockedUntil atomic.Pointer[pairing.LockedError]
	bodyBytes   atomic.Int64
	threads     threads
	polls       polls
	pushing     sync.Once
	// responses counts answers by the first digit of their status.
	responses [6]atomic.Int64
}

// Route is one thing that the gateway serves.
type Route struct {
	Method, Path string
	// Open routes need no token (G4).
	Open bool
	// handle's error becomes the response, unless one has begun.
	handle func(*Gateway, *exchange) error
}

// Routes is the whole table.
func Routes(channels []channel.Kind) []Route {
	const get, post = http.MethodGet, http.MethodPost
	return slices.Concat(channelRoutes(channels), consoleRoutes(), []Route{
		{get, "/health", true, (*Gateway).health},
		{post, "/pair", true, (*Gateway).pair},
		{post, "/webhook", false, (*Gateway).webhook},
		{get, "/v1/models", false, (*Gateway).listModels},
		{get, "/v1/models/{model}", false, (*Gateway).getModel},
		{post, "/v1/chat/completions", false, (*Gateway).chatCompletion},
		{get, "/metrics", false, (*Gateway).metrics},
		{get, "/api/conversations", false, (*Gateway).listConversations},
		{http.MethodPatch, "/api/conversations/{name}", false, (*Gateway).renameConversation},
		{http.MethodDelete, "/api/conversations/{name}", false, (*Gateway).deleteConversation},
		{get, "/api/conversations/{name}/messages", false, (*Gateway).listMessages},
		{post, "/api/conversations/{name}/messages", false, (*Gateway).sendMessage},
		{get, "/api/conversations/{name}/events", false, (*Gateway).streamEvents},
		{post, "/api/conversations/{name}/stop", false, (*Gateway).stop},
		{post, "/api/conversations/{name}/retry", false, (*Gateway).retry},
		{post, "/api/conversations/{name}/settle", false, (*Gateway).settle},
		{get, "/api/turns/{id}", false, (*Gateway).getTurn},
		{get, "/api/approvals", false, (*Gateway).listApprovals},
		{post, "/api/approvals/{id}", false, (*Gateway).answerApproval},
	})
}

// withApp makes a route's handler of one that needs the app.
func withApp(handle func(*exchange, *app.App) error) func(*Gateway, *exchange) error {
	return func(g *Gateway, x *exchange) error {
		a, release := g.daemon.App()
		defer release()
		return handle(x, a)
	}
}

// New returns a gateway.
func New(daemon Daemon, channels []channel.Kind, db *store.Store, in *inbox.Inbox, log *slog.Logger) *Gateway {
	g := &Gateway{daemon: daemon, store: db, inbox: in, log: log, mux: http.NewServeMux()}
	for _, route := range Routes(channels) {
		g.mux.Handle(route.Method+" "+route.Path, g.handler(route))
	}
	g.mux.Handle("/", g.handler(Route{handle: (*Gateway).notFound}))
	return g
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	headerArrived(r.Context())
	// The mux would answer a path such as //a or /a/../b itself, past the guards and their deadline.
	if p := r.URL.EscapedPath(); p == "" || strings.TrimSuffix(p, "/") != strings.TrimSuffix(path.Clean("/"+p), "/") {
		g.handler(Route{handle: func(*Gateway, *exchange) error { return errNoRoute }})(w, r)
		return
	}
	g.mux.ServeHTTP(w, r)
}

// handler puts the guards before a route. Where a request comes from earns it nothing: a tunnel's
// requests come from loopback too.
func (g *Gateway) handler(route Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{w: w, r: r, control: http.NewResponseController(w), access: g.daemon.Access()}
		defer func() { g.bodyBytes.Add(-x.reserved) }()
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if r.ContentLength != 0 {
			// Also for a body that nobody reads, which the server would wait for.
			_ = x.control.SetReadDeadline(time.Now().Add(bodyGrace))
		}
		err := g.checkOrigin(r, x.access.Config)
		if x.client = x.access.Tokens.Client(bearer(r)); err == nil && !route.Open && x.client == "" {
			w.Header().Set("WWW-Authenticate", "Bearer")
			err = problem{http.StatusUnauthorized, "invalid_api_key", "a paired token is needed as Authorization: Bearer; run `baihu pair new` for a code"}
		}
		if err == nil {
			err = route.handle(g, x)
		}
		// Also if the client seems to have gone: one that has only stopped sending would read a 200.
		if err != nil && x.status == 0 {
			g.fail(x, err)
		}
		g.responses[x.status/100].Add(1)
	}
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

var errRevoked = problem{http.StatusUnauthorized, "invalid_api_key", "the token has been revoked"}

// whileAllowed returns the request's context, which also ends if its token is revoked.
func (g *Gateway) whileAllowed(x *exchange) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(x.r.Context())
	token := bearer(x.r)
	go func() {
		for access := x.access; access.Tokens.Client(token) != ""; access = g.daemon.Access() {
			select {
			case <-access.Replaced:
			case <-ctx.Done():
				return
			}
		}
		cancel(errRevoked)
	}()
	return ctx, func() { cancel(nil) }
}

func (*Gateway) health(x *exchange) error {
	return x.send(http.StatusOK, struct {
		Status string `json:"status"`
	}{"ok"})
}

var errNoRoute = problem{http.StatusNotFound, "not_found", "there is no such route"}

func (g *Gateway) notFound(x *exchange) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete} {
		other := *x.r
		other.Method = method
		if _, pattern := g.mux.Handler(&other); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return errNoRoute
	}
	x.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return problem{http.StatusMethodNotAllowed, "method_not_allowed", "this route takes " + strings.Join(allowed, " or ")}
}
