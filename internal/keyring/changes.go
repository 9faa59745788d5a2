package keyring

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"baihu/internal/policy"
)

const (
	// maxRead is how much of a body is held in order to judge it. The rest streams.
	maxRead = 256 << 10
	// maxShown is how much of it a question shows.
	maxShown = 1000
)

// changesOf says what a request would do beyond reading, and how a question shows its body. What is not
// known to read counts as a change. The body is left whole.
func changesOf(r *http.Request, address *url.URL) (changes []string, shown string, _ error) {
	var start []byte
	if r.Body != nil {
		var err error
		if start, err = io.ReadAll(io.LimitReader(r.Body, maxRead)); err != nil {
			return nil, "", err
		}
		r.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(start), r.Body), r.Body}
	}
	path, overridden := address.Path, overridesMethod(r)
	if !overridden && len(start) == 0 && slices.Contains([]string{"GET", "HEAD", "OPTIONS"}, r.Method) {
		return nil, "", nil
	}
	if !overridden && r.Method == http.MethodPost && address.RawQuery == "" && policy.IsPlainPath(path) && len(r.Header["Content-Type"]) == 1 {
		kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		body, whole := unpacked(start, r.Header.Values("Content-Encoding"))
		if repository, isPush := strings.CutSuffix(address.EscapedPath(), "/git-receive-pack"); isPush && kind == "application/x-git-receive-pack-request" {
			if changes, understood := pushed(body, address.Host+strings.TrimSuffix(repository, ".git")); understood {
				return changes, "", nil
			}
		} else if postReads(path, kind, body, whole) {
			return nil, "", nil
		}
	}
	if shown = fmt.Sprintf(" body %q", start[:min(len(start), maxShown)]); len(start) > maxShown {
		shown += " and more"
	} else if len(start) == 0 {
		shown = ""
	}
	method := r.Method
	if overridden {
		method = "a request that overrides its method " + method
	}
	return []string{fmt.Sprintf("send %s to %s%s", method, address.Host, address.EscapedPath())}, shown, nil
}

// overridesMethod knows the ways in which frameworks let a request pass for another kind.
func overridesMethod(r *http.Request) bool {
	for name := range r.Header {
		if hasSuffix(squeezed(name), "methodoverride httpmethod") {
			return true
		}
	}
	for name := range parameterNames(r.URL.RawQuery) {
		if strings.EqualFold(name, "_method") || hasSuffix(squeezed(name), "methodoverride httpmethod") {
			return true
		}
	}
	return false
}

// unpacked returns the start of a body as the server will read it, or nil, and whether that is all of it.
func unpacked(start []byte, encodings []string) (_ []byte, whole bool) {
	if len(encodings) == 0 {
		return start, len(start) < maxRead
	}
	reader, err := gzip.NewReader(bytes.NewReader(start))
	if err != nil || !slices.Equal(encodings, []string{"gzip"}) {
		return nil, false
	}
	body, err := io.ReadAll(io.LimitReader(reader, maxRead))
	return body, err == nil && len(start) < maxRead && len(body) < maxRead
}

// postReads knows the requests that are sent with POST although they only read.
func postReads(path, kind string, body []byte, whole bool) bool {
	switch {
	case strings.HasSuffix(path, "/git-upload-pack"):
		return kind == "application/x-git-upload-pack-request" && startsFetch(body)
	case path == "/-/npm/v1/security/advisories/bulk", path == "/-/npm/v1/security/audits/quick":
		return kind == "application/json"
	case strings.HasSuffix(path, "/info/lfs/objects/batch"):
		// Nothing may name the other operation, in any spelling, since parsers differ on a repeated key.
		return kind == "application/vnd.git-lfs+json" && whole && textField(body, "operation") != "" && !mayHold(body, `"upload"`)
	case path == "/graphql", path == "/api/graphql":
		return kind == "application/json" && whole && textField(body, "query", "variables", "operationName") != "" && !mayHold(body, "mutation")
	}
	return false
}

// textField returns a string of a JSON object. If others are given, the object may have no keys but those.
func textField(body []byte, name string, others ...string) string {
	var object map[string]json.RawMessage
	var text string
	if json.Unmarshal(body, &object) != nil || json.Unmarshal(object[name], &text) != nil {
		return ""
	}
	for key := range object {
		if others != nil && key != name && !slices.Contains(others, key) {
			return ""
		}
	}
	return text
}

// mayHold reports whether JSON has word, or an escape that could spell a part of it.
func mayHold(body []byte, word string) bool {
	escapedLetter, _ := regexp.Match(`\\u00[4-7]`, body)
	return escapedLetter || bytes.Contains(bytes.ToLower(body), []byte(word))
}
