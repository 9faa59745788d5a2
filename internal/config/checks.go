package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A check's error completes a sentence that starts with the key. It never repeats the value.

func notEmpty(text string) (string, error) {
	if text == "" {
		return "", errors.New("must not be empty")
	}
	return text, nil
}

func oneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if text = strings.ToLower(text); slices.Contains(choices, text) {
			return text, nil
		}
		last := len(choices) - 1
		return "", fmt.Errorf("must be %s or %s", strings.Join(choices[:last], ", "), choices[last])
	}
}

func tunnelProvider(text string) (string, error) {
	if text == "" {
		return "none", nil
	}
	return oneOf("none", "cloudflare", "tailscale", "ngrok", "custom")(text)
}

func absolutePath(text string) (string, error) {
	if _, home := belowHome(text); !home && !filepath.IsAbs(text) {
		return "", errors.New("must be an absolute path, or start with ~/")
	}
	return text, nil
}

func isURL(text string, schemes ...string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Hostname() != "" && slices.Contains(schemes, address.Scheme)
}

func webURL(text string) (string, error) {
	if text != "" && !isURL(text, "http", "https") {
		return "", errors.New("must be a URL that starts with https:// or http://")
	}
	return text, nil
}

func proxyURL(text string) (string, error) {
	if text != "" && !isURL(text, "http", "https", "socks5", "socks5h") {
		return "", errors.New("must be an http, https or socks5 URL such as http://proxy.example:3128")
	}
	return text, nil
}

func isHost(text string) bool {
	if _, err := netip.ParseAddr(text); err == nil {
		return true
	}
	labels := strings.Split(strings.TrimSuffix(text, "."), ".")
	// A name that ends in a number is a mistyped address.
	endsInNumber := strings.Trim(labels[len(labels)-1], "0123456789") == ""
	return !endsInNumber && !slices.ContainsFunc(labels, func(label string) bool { return !isWord(label) })
}

// cutPort returns the host of text, and whether a valid port follows it.
func cutPort(text string) (string, bool) {
	host, port, err := net.SplitHostPort(text)
	if number, _ := strconv.Atoi(port); err != nil || number < 1 || number > 65535 || strconv.Itoa(number) != port {
		return text, false
	}
	return host, true
}

func hostPattern(text string) (string, error) {
	if host, _ := cutPort(text); !isHost(strings.TrimPrefix(host, "*.")) {
		return "", errors.New(`must be an ASCII host such as "example.com", "*.example.com" or "nas.lan:8123"`)
	}
	return strings.ToLower(text), nil
}

func hostAndPort(text string) (string, error) {
	if host, hasPort := cutPort(text); !hasPort || !isHost(host) {
		return "", errors.New(`must be one host and its port, such as "127.0.0.1:1234" or "[::1]:1234"`)
	}
	return strings.ToLower(text), nil
}

func hostName(text string) (string, error) {
	if !isHost(text) {
		return "", errors.New(`must be a host name with no scheme or port, such as "baihu.example.com"`)
	}
	return strings.ToLower(strings.Trim(text, "[]")), nil
}

func bindHost(text string) (string, error) {
	if text != "" && !isHost(text) {
		return "", errors.New(`must be an address or host name with no port, such as "127.0.0.1"`)
	}
	return text, nil
}
