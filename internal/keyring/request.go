package keyring

import (
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"baihu/internal/egress"
	"baihu/internal/policy"
	"baihu/internal/secret"
	"baihu/internal/sorting"
)

// Request is a command's request, read and ready to go once the policy has allowed its Exchange.
type Request struct {
	// Exchange lacks what only the caller knows: Program and Private.
	Exchange policy.Exchange
	// Shown says what would be sent, with no value of a secret.
	Shown string

	ring *Ring
	// local are the keys of the request's host.
	local []key
	// out has the values in place.
	out *http.Request
}

// Read examines a request to hostport, and as much of its body as tells what it does. It sends nothing.
func (r *Ring) Read(in *http.Request, hostport string) (*Request, error) {
	address := *in.URL
	address.Host, address.User = strings.TrimSuffix(hostport, map[string]string{"http": ":80", "https": ":443"}[address.Scheme]), nil
	q := &Request{ring: r, local: r.of(hostport), out: in.Clone(in.Context()), Exchange: policy.Exchange{URL: &address}}
	// They arrive after the request has been judged.
	q.out.Trailer, q.out.URL.User = nil, nil
	changes, shownBody, err := changesOf(q.out, &address)
	if err != nil {
		return nil, err
	}
	q.Exchange.Changes, q.Shown = changes, fmt.Sprintf("%.20s %.2000s%s", in.Method, &address, shownBody)
	if in.URL.User != nil {
		q.Exchange.Foreign = "the URL"
	}
	for _, name := range slices.Sorted(maps.Keys(in.Header)) {
		delete(q.out.Header, name)
		for _, value := range in.Header[name] {
			if value, keep := q.header(name, value); keep {
				q.out.Header[name] = append(q.out.Header[name], value)
			}
		}
	}
	q.out.URL.RawQuery = q.query(in.URL.RawQuery)
	return q, nil
}

// ExchangeOf says what a tool's request is, or returns nil if its host has no secret.
func (r *Ring) ExchangeOf(method string, address *url.URL, headers map[string]string, body string) (*policy.Exchange, error) {
	hostport := egress.HostPort(address)
	if !r.Binds(hostport) {
		return nil, nil
	}
	in := &http.Request{Method: method, URL: address, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
	for name, value := range headers {
		in.Header.Add(name, value)
	}
	q, err := r.Read(in, hostport)
	if err != nil {
		return nil, err
	}
	return &q.Exchange, nil
}

// use notes a key for the policy, and returns its value.
func (q *Request) use(k key) string {
	if !slices.ContainsFunc(q.Exchange.Secrets, func(b policy.Binding) bool { return b.Name == k.Name }) {
		q.Exchange.Secrets = append(q.Exchange.Secrets, k.Binding)
	}
	return k.value.Reveal()
}

// keyFor returns the key that text is the stand-in of. It may be another host's, which the policy refuses.
func (q *Request) keyFor(text string) (key, bool) {
	keys := q.ring.where(func(k key) bool { return k.standIn == text })
	if text == gitStandIn || text == npmStandIn {
		keys = slices.Clone(q.local)
		// One that is limited to the path is meant for it. One that excludes it is left for the refusal.
		rank := func(k key) int {
			if !k.HasPath(q.out.URL.Path) {
				return 2
			}
			return 1 - min(len(k.Paths), 1)
		}
		sorting.By(keys, func(a, b key) int { return rank(a) - rank(b) })
	}
	if len(keys) == 0 {
		return key{}, false
	}
	return keys[0], true
}

// header returns a header's value as it is to be sent. A stand-in counts only as the whole credential, so
// that the value cannot be joined to a stranger's or worked into text that the host keeps.
func (q *Request) header(name, value string) (_ string, keep bool) {
	if value == "" || describesRequest(name) {
		return value, true
	}
	at := strings.LastIndexAny(value, " =") + 1
	lead, credential := value[:at], value[at:]
	if k, found := q.keyFor(credential); found && isLead(strings.TrimRight(lead, " ="), name) {
		if credential == npmStandIn && !k.HasPath(q.out.URL.Path) && len(q.Exchange.Changes) == 0 {
			return "", false // npm offers it for public packages too.
		}
		return lead + q.use(k), true
	}
	if signed, ours := q.basic(value); ours {
		return signed, true
	}
	if isCredentialHeader(name) || slices.ContainsFunc(q.local, func(k key) bool { return strings.EqualFold(k.header, name) }) {
		q.Exchange.Foreign = fmt.Sprintf("the header %.60s", name)
	}
	return value, true
}

// isLead reports whether text can stand before a credential: nothing, a scheme, or "Token token".
func isLead(text, header string) bool {
	words := strings.Fields(text)
	return len(words) <= 2 && (len(words) < 2 || header == "Authorization" && strings.EqualFold(words[1], "token")) &&
		len(text) <= longestName && !strings.ContainsAny(text, `=;,:"`)
}

// longestName is below the length of any code host's token.
const longestName = 19

// basic puts the value in Basic credentials, where it may be the password or the user name.
func (q *Request) basic(value string) (_ string, ours bool) {
	user, password, isBasic := (&http.Request{Header: http.Header{"Authorization": {value}}}).BasicAuth()
	if !isBasic {
		return "", false
	}
	// Code hosts take a token in either place, so the other one must not be able to hold a stranger's.
	if k, found := q.keyFor(password); found && password == gitStandIn {
		user, password = k.username, q.use(k)
	} else if found && (len(user) <= longestName || user == k.username || strings.Contains(user, "@")) {
		password = q.use(k)
	} else if k, found := q.keyFor(user); found && len(password) <= longestName {
		user = q.use(k)
	} else {
		return "", false
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password)), true
}

// query keeps the spelling and order of all but the stand-ins.
func (q *Request) query(raw string) string {
	pairs := strings.Split(raw, "&")
	for i, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if k, found := q.keyFor(value); found && !strings.Contains(name, ";") {
			pairs[i] = name + "=" + url.QueryEscape(q.use(k))
			continue
		}
		for name := range parameterNames(pair) {
			if isCredentialParameter(name) {
				q.Exchange.Foreign = fmt.Sprintf("the parameter %.60s", name)
			}
		}
	}
	return strings.Join(pairs, "&")
}

// parameterNames yields the names in a query as any server might read them, some of which split at semicolons.
func parameterNames(raw string) func(yield func(string) bool) {
	return func(yield func(string) bool) {
		for pair := range strings.FieldsFuncSeq(raw, func(r rune) bool { return r == '&' || r == ';' }) {
			name, _, _ := strings.Cut(pair, "=")
			if decoded, err := url.QueryUnescape(name); err == nil {
				name = decoded
			}
			if name, _, _ = strings.Cut(strings.TrimLeft(name, "[] "), "["); !yield(strings.TrimRight(name, "] ")) {
				return
			}
		}
	}
}

// squeezed drops what servers treat alike in a name.
func squeezed(name string) string {
	return strings.ToLower(strings.Map(func(r rune) rune {
		if strings.ContainsRune("-_. ", r) {
			return -1
		}
		return r
	}, name))
}

func hasSuffix(text, suffixes string) bool {
	return slices.ContainsFunc(strings.Fields(suffixes), func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

func isCredentialHeader(name string) bool {
	name = squeezed(name)
	return hasSuffix(name, "authorization auth cookie token apikey authkey accesskey secretkey subscriptionkey secret password jwt") && !isCursor(name)
}

func isCredentialParameter(name string) bool {
	name = squeezed(name)
	return hasSuffix(name, "token apikey accesskey secret password jwt") && !isCursor(name)
}

// isCursor knows the tokens that only mark a place in a list, or a request that may be repeated.
func isCursor(name string) bool {
	return hasSuffix(name, "pagetoken nexttoken continuationtoken paginationtoken synctoken skiptoken deltatoken clienttoken idempotencytoken")
}

// describesRequest knows the headers that hosts keep or repeat, and never take a key from.
func describesRequest(name string) bool {
	return strings.HasPrefix(name, "Content-") || strings.HasPrefix(name, "Accept") || strings.HasPrefix(name, "If-") ||
		slices.Contains([]string{"User-Agent", "Referer", "Origin", "From", "Range", "Destination", "Slug", "X-Request-Id"}, name)
}

// echoes returns what hides the host's secrets in its answer, also where an earlier request left them.
func (q *Request) echoes() *secret.Redactor {
	var values []secret.Value
	for _, k := range q.local {
		values = append(values, k.value)
	}
	return secret.NewEchoRedactor(values...)
}
