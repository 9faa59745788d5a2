package keyring

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"baihu/internal/authority"
	"baihu/internal/config"
	"baihu/internal/policy"
	"baihu/internal/secret"
)

const value = "real/value+0123456789"

var (
	ring = New(map[string]*config.WebSecret{
		"all":  {Token: secret.New("Bearer " + value), Hosts: []string{"h.example"}, Commands: true, Env: "KEY", Header: "X-Door", Username: "bot"},
		"team": {Token: secret.New("the-teams-value"), Hosts: []string{"h.example", "t.example"}, Paths: []string{"/team"}, Commands: true, Username: "bot"},
	})
	standIn = ring.keys[0].standIn
	owner   = authority.New(authority.Origin{}, authority.Person{Name: "owner", IsOwner: true}, authority.Rights{Level: authority.Supervised})
)

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

// read takes a method and a URL without its scheme, and headers as "Name: value".
func read(t testing.TB, line, body string, headers ...string) *Request {
	t.Helper()
	method, address, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, "https://"+address, strings.NewReader(body))
	for _, header := range headers {
		if name, text, ok := strings.Cut(header, ": "); ok {
			r.Header.Add(name, text)
		}
	}
	q, err := ring.Read(r, r.Host+":443")
	if err != nil {
		t.Fatal(err)
	}
	if sent, _ := io.ReadAll(q.out.Body); string(sent) != body {
		t.Fatalf("the body became %.200q", sent)
	}
	return q
}

func TestS7AStandInIsReplacedOnlyAsAWholeCredential(t *testing.T) {
	for _, test := range [][3]string{
		{"h.example/", "Authorization: Bearer " + standIn, "Bearer " + value},
		{"h.example/", "Authorization: Token token=" + standIn, "Token token=" + value},
		{"h.example/", "Authorization: " + basic("me@example.com:"+standIn), basic("me@example.com:" + value)},
		{"h.example/", "Authorization: " + basic(standIn+":"), basic(value + ":")},
		{"h.example/a.git/info/refs", "Authorization: " + basic("x:"+gitStandIn), basic("bot:" + value)},
		{"h.example/team/a.git/info/refs", "Authorization: " + basic("x:"+gitStandIn), basic("bot:the-teams-value")},
		{"t.example/public", "Authorization: Bearer " + npmStandIn, ""},
		{"h.example/", "Cookie: session=" + standIn, "session=" + value},
		{"h.example/", "User-Agent: " + standIn, standIn},
		{"h.example/", "X-Note: a b c " + standIn, "a b c " + standIn},
	} {
		name, _, _ := strings.Cut(test[1], ":")
		if q := read(t, "GET "+test[0], "", test[1]); q.out.Header.Get(name) != test[2] || q.Exchange.Foreign != "" {
			t.Errorf("%s became %q; %s", test[1], q.out.Header.Get(name), q.Exchange.Foreign)
		}
	}
	q := read(t, "GET h.example/"+standIn+"?b=%7e&key="+standIn+"&q=x"+standIn+"&page_token=2", "")
	if want := "/" + standIn + "?b=%7e&key=real%2Fvalue%2B0123456789&q=x" + standIn + "&page_token=2"; q.out.URL.RequestURI() != want || q.Exchange.Foreign != "" || strings.Contains(q.Shown, "real") {
		t.Error(q.out.URL, q.Shown, q.Exchange.Foreign)
	}
}

func TestS7AStrangersCredentialIsRefused(t *testing.T) {
	const theirs = "a-strangers-token-0123456789"
	for _, test := range [][2]string{
		{"", "Authorization: Bearer " + theirs}, {"", "Authorization: Bearer " + theirs + " " + standIn}, {"", "Private_Token: x"}, {"", "X-Door: x"},
		{"", "Authorization: " + basic(theirs+":"+standIn)}, {"", "Authorization: " + basic(standIn+":"+theirs)}, {"", "Cookie: a=b; c=" + standIn},
		{"?access_token=x"}, {"?a=1;private%5Ftoken=x"}, {"?[private_token]=x"}, {"?token=x;a=" + standIn},
	} {
		q := read(t, "GET h.example/"+test[0], "", "X-Api-Key: "+standIn, test[1])
		if got := policy.Decide(owner, q.Exchange, policy.Facts{}); got.Verdict != policy.Deny {
			t.Errorf("%s: %v", test, got)
		}
	}
}

func TestS7ANarrowerAuthorityLosesTheSecret(t *testing.T) {
	exchange := read(t, "GET h.example/", "", "X-Door: "+standIn).Exchange
	if got := policy.Decide(owner, exchange, policy.Facts{}); got.Verdict != policy.Allow {
		t.Fatal(got)
	}
	for _, limit := range []authority.Limit{{Secrets: []string{"team"}}, {Hosts: []string{"t.example"}}, {Guest: true}} {
		if got := policy.Decide(owner.Narrow(limit), exchange, policy.Facts{}); got.Verdict != policy.Deny {
			t.Errorf("%+v: %v", limit, got)
		}
	}
	exchange.Changes = []string{"change it"}
	if got := policy.Decide(owner.Narrow(authority.Limit{ReadOnly: true}), exchange, policy.Facts{Granted: func(policy.Grant) bool { return true }}); got.Verdict != policy.Deny {
		t.Error(got)
	}
	narrow := owner.Narrow(authority.Limit{Secrets: []string{"team"}})
	if kit, _ := ring.Kit(narrow); strings.Contains(strings.Join(kit.Env, " ")+ring.Describe(narrow), standIn) {
		t.Error(kit.Env)
	}
}

func packed(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func pkt(line string) string {
	const digits = "0123456789abcdef"
	n := len(line) + 4
	return string([]byte{digits[n>>12&15], digits[n>>8&15], digits[n>>4&15], digits[n&15]}) + line
}

var (
	some, none = strings.Repeat("a", 40), strings.Repeat("0", 40)
	push       = pkt("shallow "+some) + pkt(none+" "+some+" refs/heads/main\x00 report-status") + pkt(some+" "+none+" refs/tags/v1\n") + "0000PACK"
)

func TestS7OnlyWhatIsKnownToReadCountsAsReading(t *testing.T) {
	const (
		fetching, pushing = "Content-Type: application/x-git-upload-pack-request", "Content-Type: application/x-git-receive-pack-request"
		asJSON, lfs       = "Content-Type: application/json", "Content-Type: application/vnd.git-lfs+json"
		both              = "push the branch main to h.example/a, delete the tag v1 from h.example/a"
		other             = "send "
	)
	for _, test := range []struct{ line, body, header, more, want string }{
		{line: "GET /a.git/info/refs?service=git-receive-pack"},
		{"POST /a.git/git-upload-pack", pkt("command=ls-refs\n") + "0000", fetching, "", ""},
		{"POST /a.git/git-upload-pack", packed(pkt("want " + some)), fetching, "Content-Encoding: gzip", ""},
		{"POST /a.git/git-receive-pack", "0000", pushing, "", ""},
		{"POST /graphql", `{"query":"{viewer{login}}","variables":{"a":"\u003c"}}`, asJSON, "", ""},
		{"POST /a.git/info/lfs/objects/batch", `{"operation":"download"}`, lfs, "", ""},
		{"POST /-/npm/v1/security/advisories/bulk", "{}", asJSON, "", ""},
		{"POST /a.git/git-receive-pack", push + strings.Repeat("x", maxRead), pushing, "", both},
		{"POST /a.git/git-receive-pack", packed(push), pushing, "Content-Encoding: gzip", both},
		{"POST /a.git/git-receive-pack", "0000" + push, pushing, "", other},
		{"POST /a.git/git-receive-pack", pkt("push-cert\x00") + push, pushing, "", other},
		{"POST /a.git/git-receive-pack", "0000", pushing, "Content-Encoding: br", other},
		{"POST /files/git-upload-pack", "notes", fetching, "", other},
		{"POST /files/git-upload-pack", "0000", asJSON, "", other},
		{"POST /files/x/../git-upload-pack", "0000", fetching, "", other},
		{"POST /a.git/git-upload-pack?service=git-receive-pack", "0000", fetching, "", other},
		{"POST /graphql", `{"query":"mutation{x}"}`, asJSON, "", other},
		{"POST /graphql", `{"query":"\u006dutation{x}"}`, asJSON, "", other},
		{"POST /graphql", `{"query":"{a}","id":"stored"}`, asJSON, "", other},
		{"POST /a.git/info/lfs/objects/batch", `{"operation":"upload","operation":"download"}`, lfs, "", other},
		{"GET /a", "", "X-HTTP-Method-Override: DELETE", "", other},
		{line: "GET /a?_method=DELETE", want: other},
		{line: "GET /a", body: "x", want: other},
		{line: "PURGE /a", want: other},
	} {
		q := read(t, strings.Replace(test.line, " ", " h.example", 1), test.body, test.header, test.more)
		if got := strings.Join(q.Exchange.Changes, ", "); !strings.HasPrefix(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%s %.60q: %q, want %q", test.line, test.body, got, test.want)
		}
	}
}

type answering func(*http.Request) *http.Response

func (a answering) RoundTrip(r *http.Request) (*http.Response, error) { return a(r), nil }

func TestS7AnAnswerHoldsNoSecretAndNoSession(t *testing.T) {
	echo := value + ` real\/value+0123456789 `
	for _, before := range []string{"", "a", "ab"} {
		echo += base64.StdEncoding.EncodeToString([]byte(before+value+"z")) + " "
	}
	send := func(encoding string) (*http.Response, error) {
		return read(t, "GET h.example/", "", "X-Door: "+standIn, "Range: bytes=0-5", "Accept-Encoding: br").Send(answering(func(r *http.Request) *http.Response {
			if r.Header.Get("Range") != "" || r.Header.Get("Accept-Encoding") != "identity" {
				t.Error(r.Header)
			}
			header := http.Header{"Set-Cookie": {"session=1"}, "Content-Encoding": {encoding}, "Location": {value}}
			return &http.Response{Header: header, Body: io.NopCloser(iotest.OneByteReader(strings.NewReader(echo + "real/")))}
		}))
	}
	response, err := send("")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); bytes.Count(body, []byte(secret.Placeholder)) != 5 || !bytes.HasSuffix(body, []byte(" real/")) ||
		len(response.Header) != 1 || response.Header.Get("Location") != secret.Placeholder {
		t.Errorf("%v %s", response.Header, body)
	}
	if _, err := send("br"); !errors.Is(err, ErrUnreadable) { //nolint:bodyclose // There is none.
		t.Error(err)
	}
}

func FuzzPushed(f *testing.F) {
	f.Add([]byte(push))
	f.Fuzz(func(t *testing.T, body []byte) {
		startsFetch(body)
		changes, understood := pushed(body, "r")
		if understood && len(changes) == 0 && bytes.Contains(body, []byte("refs/")) || strings.ContainsAny(strings.Join(changes, ""), "\n\x00") {
			t.Fatalf("%q: %q", body, changes)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add("Authorization", basic("a:"+standIn), "a=b&key="+standIn, `{"query":"{a}"}`)
	f.Add("X-Key", "Bearer "+standIn, "[a];b", push)
	f.Fuzz(func(t *testing.T, name, text, query, body string) {
		if strings.Contains(name+text+query+body, "real") {
			return
		}
		r := httptest.NewRequest(http.MethodPost, "https://h.example/graphql", strings.NewReader(body))
		r.Header, r.URL.RawQuery = http.Header{"Content-Type": {"application/json"}}, query
		r.Header.Add(name, text)
		q, err := ring.Read(r, "h.example:443")
		if err != nil {
			t.Fatal(err)
		}
		altered := q.out.URL.RawQuery != query || q.out.Header.Get(name) != r.Header.Get(name) && !strings.Contains(text, npmStandIn)
		if altered && len(q.Exchange.Secrets) == 0 || strings.Contains(q.Shown, "real") {
			t.Fatalf("a secret went in that the policy is not told of: %v %v", q.out.URL, q.out.Header)
		}
	})
}
