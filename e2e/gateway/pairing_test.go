package gateway_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"baihu/e2e/harness"
	"baihu/internal/app"
	"baihu/internal/gateway"
	"baihu/internal/pairing"
)

func TestG2PrintedCodePairsOnce(t *testing.T) {
	t.Parallel()
	d := harness.NewOwner(t).UnpairedDaemon()
	harness.WantText(t, d.URL, "http://127.0.0.1:")
	code := d.Line("pairing code: ")
	if len(code) != 6 || strings.Trim(code, "0123456789") != "" {
		t.Fatalf("the code is %q", code)
	}
	d.Do("GET", "/v1/models", "").Want(401)
	d.Token = d.Pair(code)
	d.Do("GET", "/v1/models", "").Want(200)
	for _, spent := range []string{code, ""} {
		d.Do("POST", "/pair", "", "X-Pairing-Code", spent).Want(403, "wrong_code")
	}
	d.Signal(os.Kill)
	d = d.Restart()
	if d.Do("GET", "/v1/models", "").Want(200); strings.Contains(d.Text(), "pairing code") {
		t.Fatal("a code was printed although a client is paired")
	}
}

func TestG3ParallelGuessesAndRestartsGainNothing(t *testing.T) {
	s := serve(t, "")
	code := s.owner.NewCode()
	statuses := make(chan int, 100)
	var guessers sync.WaitGroup
	for i := range cap(statuses) {
		guessers.Go(func() { statuses <- s.Do("POST", "/pair", "", "X-Pairing-Code", fmt.Sprintf("x%05d", i)).Status })
	}
	guessers.Wait()
	count := map[int]int{}
	for range cap(statuses) {
		count[<-statuses]++
	}
	if count[403] != 5 || count[429] != 95 {
		t.Fatalf("the statuses are %v, want 5 comparisons and 95 refusals", count)
	}
	s.crash()
	if s.Do("POST", "/pair", "", "X-Pairing-Code", code).Want(429).Header.Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
	s.Do("POST", "/pair", "", "X-Pairing-Code", s.owner.NewCode()).Want(429)
	s.Do("GET", "/v1/models", "").Want(200)
}

func TestG4CodeExpires(t *testing.T) {
	s := serve(t, "")
	for age, status := range map[time.Duration]int{10 * time.Minute: 200, 15 * time.Minute: 403} {
		code, _ := pairing.NewCode(s.store(), time.Now().Add(-age))
		s.Do("POST", "/pair", "", "X-Pairing-Code", code).Want(status)
	}
}

func TestG4RevokingActsAtOnce(t *testing.T) {
	s := serve(t, "")
	first := s.Token
	var second struct{ Token, Client string }
	s.Do("POST", "/pair", "", "X-Pairing-Code", s.owner.NewCode(), "X-Client-Name", "phone").Want(200).Decode(&second)
	s.owner.Run("pair", "list").Want(0, second.Client, "phone")
	s.Token = second.Token
	events, waiting := s.follow(""), make(chan harness.Response)
	go func() { waiting <- s.Do("POST", "/webhook", `{"message":"hold"}`) }()
	s.awaitHeld(1)

	s.owner.Run("pair", "revoke", second.Client).Want(0)
	(<-waiting).Want(401, "revoked")
	events.wantEnd()
	s.Do("GET", "/v1/models", "").Want(401)
	s.Do("GET", "/v1/models", "", "Authorization", "Bearer "+first).Want(200)
	s.owner.Run("pair", "revoke", second.Client).Want(1, "no paired client")
}

func TestS4TokensReachTheDiskOnlyEncrypted(t *testing.T) {
	s := serve(t, "")
	s.wantOutcome(s.send("a", "my token is "+s.Token), "echo")
	s.Signal(os.Kill)
	toml, _ := os.ReadFile(filepath.Join(s.owner.State, "config.toml"))
	harness.WantText(t, string(toml), `paired_tokens = ["enc2:`)
	err := filepath.WalkDir(s.owner.Home, func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(s.Token)) {
			t.Errorf("%s holds the token", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestG4EveryOtherRouteNeedsAToken(t *testing.T) {
	s := serve(t, "")
	if got := s.Do("GET", "/health", "", "Authorization", "").Want(200).Body; got != `{"status":"ok"}` {
		t.Errorf("/health says %s", got)
	}
	routes := gateway.Routes(app.Channels())
	for _, path := range []string{"/nothing", "/api", "/api/", "/v1", "/debug/pprof/", "/health/x", "//metrics", "/health/../metrics", "/%68ealth/x"} {
		routes = append(routes, gateway.Route{Method: "GET", Path: path})
	}
	for _, route := range append(routes, gateway.Route{Method: "GET", Path: "/pair"}, gateway.Route{Method: "PUT", Path: "/health"}) {
		if route.Open {
			if !slices.Contains([]string{"/health", "/pair", "/whatsapp", "/{$}"}, route.Path) && !strings.HasPrefix(route.Path, "/console/") {
				t.Errorf("%s needs no token; if G4 allows that, name it in this test", route.Path)
			}
			continue
		}
		path := strings.NewReplacer("{", "", "}", "").Replace(route.Path)
		for _, credential := range []string{"", "Bearer", "Bearer " + s.Token[:len(s.Token)-1], "Basic " + s.Token, s.Token} {
			s.Do(route.Method, path, `{"message":"x","text":"x"}`, "Authorization", credential, "X-Forwarded-For", "127.0.0.1").Want(401)
		}
	}
	if len(s.model.Requests()) > 0 {
		t.Error("the model was asked")
	}
	s.Do("GET", "/nothing", "").Want(404)
	s.Do("GET", "//metrics", "").Want(404)
	s.Do("GET", "/webhook", "").Want(405, "POST")
}

func TestG5ForeignHostsAndOriginsAreRefused(t *testing.T) {
	s := serve(t, "[gateway]\nallowed_hosts = [\"Baihu.example\"]\n")
	for _, c := range []struct {
		host, origin string
		status       int
	}{
		{"localhost:18080", "", 200}, {"127.0.0.1:1", "", 200}, {"[::1]:80", "", 200}, {"baihu.example", "https://baihu.example", 200},
		{"", s.URL, 200}, {"localhost:18080", "http://localhost:18080", 200}, {"", "https://baihu.example", 200},
		{"evil.example", "", 403}, {"evil.example", "http://evil.example", 403}, {"localhost.evil.example", "", 403}, {"192.0.2.1", "", 403},
		{"", "http://evil.example", 403}, {"", "null", 403}, {"", "http://127.0.0.1:1", 403}, {"", "https://baihu.example:8443", 403},
	} {
		for _, path := range []string{"/health", "/v1/models"} {
			if got := s.Do("GET", path, "", "Host", c.host, "Origin", c.origin).Status; got != c.status {
				t.Errorf("%s with %+v gives %d", path, c, got)
			}
		}
	}
	code := s.owner.NewCode()
	for range pairing.MaxFailures {
		s.Do("POST", "/pair", "", "X-Pairing-Code", "wrong", "Origin", "http://evil.example").Want(403, "foreign_origin")
	}
	s.Do("POST", "/pair", "", "X-Pairing-Code", code, "Host", "localhost:18080").Want(200)
}
