package policy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"
)

const maxURLBytes = 8 << 10

// ParseURL returns a web address in its one spelling, which is the one to compare and to request, so
// that the choice among spellings carries no data. It has no fragment. The scheme defaults to https.
func ParseURL(text string) (*url.URL, error) {
	if len(text) > maxURLBytes {
		return nil, fmt.Errorf("the URL is longer than %d bytes", maxURLBytes)
	}
	text, _, _ = strings.Cut(strings.TrimSpace(text), "#")
	if scheme, _, found := strings.Cut(text, "://"); !found || strings.ContainsAny(scheme, "/?") {
		if strings.Contains(strings.SplitN(text, "/", 2)[0], "@") {
			return nil, errors.New("the URL must start with https:// or http://")
		}
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("the URL is not valid: %w", errors.Unwrap(err))
	}
	if u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("the URL must start with https:// or http:// and name a host")
	}
	host, port := lowerASCII(u.Hostname()), strings.TrimLeft(u.Port(), "0")
	if strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		if host, err = idna.Lookup.ToASCII(host); err != nil {
			return nil, fmt.Errorf("the URL's host is not valid: %w", err)
		}
	}
	if port == defaultPort(u) {
		port = ""
	}
	u.Host = strings.TrimSuffix(net.JoinHostPort(strings.TrimSuffix(host, "."), port), ":")
	if u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20"); u.Path == "" {
		u.Path = "/"
	}
	return u, nil
}

// Spellings returns the URLs that a link stands for. With no scheme, it stands for both.
func Spellings(link string) (urls []string) {
	for _, text := range []string{link, "http://" + link} {
		u, err := ParseURL(text)
		if err != nil {
			break
		}
		if urls = append(urls, u.String()); strings.HasPrefix(lowerASCII(link), u.Scheme+"://") {
			break
		}
	}
	return urls
}

// webAddress returns nil unless text is one URL, which no server could read as a list or as naming another host.
func webAddress(text string) *url.URL {
	u, err := ParseURL(text)
	if links := Links(text); err != nil || u.User != nil || len(links) != 1 || !strings.HasPrefix(text, links[0]) ||
		strings.ContainsFunc(text, separates) || strings.ContainsAny(text, `,;|\`) {
		return nil
	}
	return u
}

func defaultPort(u *url.URL) string {
	if u.Scheme == "http" {
		return "80"
	}
	return "443"
}

func hostPort(u *url.URL) string {
	if u.Port() != "" {
		return u.Host
	}
	return u.Host + ":" + defaultPort(u)
}

// Links returns what a mail or chat program might take for a link in text, with or without a scheme.
// Each runs to the end of its word.
func Links(text string) (links []string) {
	for word := range strings.FieldsFuncSeq(text, separates) {
		if at := linkStart(word); at >= 0 {
			link := strings.TrimRight(word[at:], closingMarks)
			if strings.Count(link, ")") > strings.Count(link, "(") || strings.Count(link, "]") > strings.Count(link, "[") {
				link = strings.TrimRight(link, closingMarks+")]")
			}
			links = append(links, link)
		}
	}
	return links
}

// linkStart looks at each run of the characters that make up a scheme or a host. It returns -1 if none is either.
func linkStart(word string) int {
	inName := func(r rune) bool {
		return r == '.' || r == '-' || unicode.IsDigit(r) || unicode.IsLetter(r) && !unspaced(r)
	}
	for end := 0; ; {
		start := strings.IndexFunc(word[end:], inName)
		if start < 0 {
			return -1
		}
		start, end = start+end, len(word)
		if length := strings.IndexFunc(word[start:], func(r rune) bool { return !inName(r) }); length >= 0 {
			end = start + length
		}
		before, name, after := word[:start], lowerASCII(strings.Trim(word[start:end], ".-")), word[end:]
		hasPath := len(after) > 1 && (after[0] == '/' || after[0] == '\\' || after[0] == '?' && strings.Contains(after[:min(len(after), 100)], "="))
		switch {
		case strings.HasPrefix(after, "://"), strings.HasPrefix(after, ":") && len(after) > 1 && (name == "http" || name == "https"):
			return start
		case before == "//", strings.HasSuffix(before, "=//"), strings.HasSuffix(before, "(//"), strings.HasSuffix(before, "'//"):
			return start - len("//")
		case !hasPath && (strings.HasSuffix(before, "@") || strings.HasPrefix(after, "@")): // A mail address.
		case isHostName(name, hasPath):
			return start
		}
	}
}

// isHostName tells example.com from report.docx, and from notes.md unless a path follows.
func isHostName(name string, hasPath bool) bool {
	dot := strings.LastIndexByte(name, '.')
	if dot < 0 {
		return false
	}
	if _, err := netip.ParseAddr(name); err == nil {
		return hasPath
	}
	ending, _ := idna.Lookup.ToASCII(name[dot+1:])
	_, registered := publicsuffix.PublicSuffix("name." + ending)
	switch {
	case strings.HasPrefix(name, "www."):
		return true
	case listed("md py sh rs pl ps so cc tf zip mov java", ending):
		return hasPath || strings.Count(name, ".") > 1
	}
	return registered || listed("test example invalid", ending)
}
