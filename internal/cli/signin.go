package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"time"

	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/llm/provider"
	"baihu/internal/secret"
)

// signIn gets a key through the owner's browser, which may be on another machine.
func (s *session) signIn(ctx context.Context, m config.Model) (secret.Value, error) {
	dialer, err := egress.New(s.config.Network)
	if err != nil {
		return secret.Value{}, err
	}
	attempt, err := provider.NewSignIn(m, dialer.Client())
	if err != nil {
		return secret.Value{}, err
	}
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	callback, arrived, question := "", make(chan string, 1), "The code that it shows: "
	if s.input.Interactive() && hasBrowser() {
		callback = awaitCallback(waiting, arrived, stop)
	}
	if callback != "" {
		question = "Waiting. If the page that it leads to does not load, paste that page's address: "
	}
	s.progress.Line("Open this page in a browser, and allow baihu a key:\n%s", attempt.Page(callback))
	code, err := s.input.Ask(waiting, question)
	select {
	case code = <-arrived:
	default:
		if err != nil {
			return secret.Value{}, err
		}
	}
	return attempt.Key(ctx, code)
}

func hasBrowser() bool {
	desktop := runtime.GOOS == "darwin" || runtime.GOOS == "windows" || os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != ""
	return desktop && os.Getenv("SSH_CONNECTION") == ""
}

// awaitCallback returns an address on loopback that takes a code until ctx ends, or "" if it cannot listen.
func awaitCallback(ctx context.Context, arrived chan<- string, done func()) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return ""
	}
	// Other pages in the browser cannot guess the path, and so cannot spoil the sign-in.
	path := "/" + rand.Text()
	serveCallback(ctx, listener, path, func(query url.Values) {
		select {
		case arrived <- query.Get("code"):
			done()
		default:
		}
	})
	return fmt.Sprintf("http://localhost:%d%s", listener.Addr().(*net.TCPAddr).Port, path)
}

// serveCallback hands on the query of each visit to a path, until ctx ends.
func serveCallback(ctx context.Context, listener net.Listener, path string, arrive func(url.Values)) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "You can close this page, and go back to baihu.")
		arrive(r.URL.Query())
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // It ends with the shutdown.
	context.AfterFunc(ctx, func() { _ = server.Shutdown(context.WithoutCancel(ctx)) })
}
