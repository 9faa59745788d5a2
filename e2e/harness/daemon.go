package harness

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

// Daemon is a running `baihu daemon`, and a client of its gateway.
type Daemon struct {
	*Process
	// URL is where it listens, and Token what requests present.
	URL, Token string
	// Check, if set, sees every response that Do has read.
	Check func(*http.Request, Response)
	owner *Owner
}

// Daemon starts a daemon on a free port and pairs with it.
func (o *Owner) Daemon(args ...string) *Daemon {
	o.T.Helper()
	d := o.UnpairedDaemon(args...)
	d.Token = d.Pair(o.NewCode())
	return d
}

// UnpairedDaemon starts a daemon on a free port.
func (o *Owner) UnpairedDaemon(args ...string) *Daemon {
	o.T.Helper()
	d := &Daemon{Process: o.Start(append([]string{"daemon", "--port", "0"}, args...)...), owner: o}
	d.URL = d.Line("listening on ")
	return d
}

// Restart starts another daemon, once this one has ended, and keeps the token.
func (d *Daemon) Restart(args ...string) *Daemon {
	d.t.Helper()
	d.Wait()
	next := d.owner.UnpairedDaemon(args...)
	next.Token, next.Check = d.Token, d.Check
	return next
}

// Line waits for a text, and returns the rest of its line.
func (p *Process) Line(prefix string) string {
	p.t.Helper()
	p.Expect(prefix)
	start := p.seen
	p.Expect("\n")
	return strings.TrimSpace(p.Text()[start:p.seen])
}

// NewCode runs `baihu pair new`.
func (o *Owner) NewCode() string {
	o.T.Helper()
	return strings.TrimSpace(strings.TrimPrefix(o.Run("pair", "new").Want(0).Stdout, "pairing code: "))
}

// Pair returns the token that a code gives.
func (d *Daemon) Pair(code string) string {
	d.t.Helper()
	var paired struct{ Token string }
	d.Do("POST", "/pair", "", "X-Pairing-Code", code).Want(http.StatusOK).Decode(&paired)
	return paired.Token
}

// Request returns a request with the token. headers are names and values, and "" leaves one out.
func (d *Daemon) Request(method, path, body string, headers ...string) *http.Request {
	request, err := http.NewRequestWithContext(d.t.Context(), method, d.URL+path, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+d.Token)
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			request.Header.Del(headers[i])
		}
	}
	request.Host = request.Header.Get("Host")
	return request
}

// Response is an answer of the gateway. If there was none, Status is 0 and Body says why.
type Response struct {
	daemon *Daemon
	Status int
	Header http.Header
	Body   string
}

// Do sends a [Daemon.Request] and reads the whole response. Any goroutine may call it.
func (d *Daemon) Do(method, path, body string, headers ...string) Response {
	request := d.Request(method, path, body, headers...)
	response, err := (&http.Client{Timeout: Patience}).Do(request)
	if err != nil {
		return Response{daemon: d, Body: err.Error()}
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body) // What came before a break is still worth seeing.
	result := Response{d, response.StatusCode, response.Header, string(content)}
	if d.Check != nil {
		d.Check(request, result)
	}
	return result
}

// Want fails the test unless the response has the status and each text.
func (r Response) Want(status int, texts ...string) Response {
	r.daemon.t.Helper()
	if r.Status != status {
		r.daemon.t.Fatalf("the status is %d, want %d\nbody: %.4000s\nlog: %.8000s", r.Status, status, r.Body, r.daemon.Text())
	}
	WantText(r.daemon.t, r.Body, texts...)
	return r
}

// Decode reads the body as JSON.
func (r Response) Decode(into any) {
	r.daemon.t.Helper()
	if err := json.Unmarshal([]byte(r.Body), into); err != nil {
		r.daemon.t.Fatalf("%v in: %.4000s", err, r.Body)
	}
}
