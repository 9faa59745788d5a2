// Package keyring lets commands use the owner's secrets without holding them (S7). A command gets stand-ins,
// and the ring puts the values in their place on the way out. It decides nothing: it tells the policy what a request is.
package keyring

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"

	"baihu/internal/authority"
	"baihu/internal/config"
	"baihu/internal/policy"
	"baihu/internal/secret"
)

// A stand-in is no secret, and stays the same so that one left in a file goes on working.
const (
	standInPrefix = "baihu_stand_in_"
	// git and npm get these, which stand for whichever secret a request's host and path have.
	gitStandIn = standInPrefix + "for_git"
	npmStandIn = standInPrefix + "for_npm"
)

// key is a secret that commands may use.
type key struct {
	policy.Binding
	standIn, variable, header, username string
	value                               secret.Value
}

// Ring holds the secrets that have commands = true. A nil Ring has none. It is safe for concurrent use.
type Ring struct {
	keys   []key
	issuer func() (*issuer, error)
}

// New makes nothing until a command needs it.
func New(secrets map[string]*config.WebSecret) *Ring {
	r := &Ring{issuer: sync.OnceValues(newIssuer)}
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		s := secrets[name]
		if !s.ForCommands() {
			continue
		}
		value := s.Token
		if _, rest, hasScheme := strings.Cut(value.Reveal(), " "); hasScheme && isScheme(value.Reveal()) {
			value = secret.New(strings.TrimSpace(rest)) // The command writes its own.
		}
		sum := sha256.Sum256([]byte(name))
		r.keys = append(r.keys, key{
			Binding: policy.Binding{Name: name, Hosts: s.Hosts, Paths: s.Paths}, standIn: standInPrefix + hex.EncodeToString(sum[:12]),
			variable: s.Env, header: s.Header, username: s.Username, value: value,
		})
	}
	return r
}

func isScheme(value string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(value), " ")
	return scheme == "bearer" || scheme == "basic" || scheme == "token"
}

func (r *Ring) where(keep func(key) bool) (keys []key) {
	if r == nil {
		return nil
	}
	for _, k := range r.keys {
		if keep(k) {
			keys = append(keys, k)
		}
	}
	return keys
}

func (r *Ring) of(hostport string) []key {
	return r.where(func(k key) bool { return k.HasHost(hostport) })
}

func (r *Ring) givenTo(a authority.Authority) []key {
	return r.where(func(k key) bool { return !a.BarsSecret(k.Name) })
}

// HasAny reports whether some host has a secret.
func (r *Ring) HasAny() bool { return r != nil && len(r.keys) > 0 }

// Binds reports whether hostport has a secret, so that requests to it must be read.
func (r *Ring) Binds(hostport string) bool { return len(r.of(hostport)) > 0 }

// Fingerprint changes with the keys, so that what outlives a turn does not keep one that was taken away.
func (r *Ring) Fingerprint() string {
	sum := sha256.New()
	for _, k := range r.keys {
		fmt.Fprintf(sum, "%q %q %q %q %q\n", k.Binding, k.variable, k.header, k.username, k.value.Reveal())
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Kit is what a command needs in order to use the ring. Nothing in it is secret.
type Kit struct {
	// Env holds NAME=value pairs, and Npmrc is a settings file for npm.
	Env   []string
	Npmrc string
	// Authority is the DER of the certificate to trust, or nil if the ring is empty.
	Authority []byte
}

// Kit returns the one for an authority's commands.
func (r *Ring) Kit(a authority.Authority) (kit Kit, _ error) {
	if !r.HasAny() {
		return kit, nil
	}
	issuer, err := r.issuer()
	if err != nil {
		return kit, err
	}
	kit.Authority = issuer.certificate.Raw
	var hosts []string
	for _, k := range r.givenTo(a) {
		if hosts = append(hosts, k.Hosts...); k.variable != "" {
			kit.Env = append(kit.Env, k.variable+"="+k.standIn)
		}
	}
	slices.Sort(hosts)
	settings := 0
	git := func(name, value string) {
		kit.Env = append(kit.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", settings, name), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", settings, value))
		settings++
	}
	for _, host := range slices.Compact(hosts) {
		name, _, err := net.SplitHostPort(host)
		if host = strings.TrimSuffix(host, ":443"); err != nil {
			name = host
		}
		for _, scheme := range []string{"https", "http"} {
			git("credential."+scheme+"://"+host+".helper", "!echo username=baihu; echo password="+gitStandIn+"; :")
		}
		if !strings.HasPrefix(host, "*") {
			for _, remote := range []string{"git@" + name + ":", "git@" + name + ":/", "ssh://git@" + name + "/", "ssh://git@" + name + ":22/"} {
				git("url.https://"+host+"/.insteadOf", remote)
			}
			kit.Npmrc += "//" + host + "/:_authToken=" + npmStandIn + "\n"
		}
	}
	kit.Env = append(kit.Env, fmt.Sprint("GIT_CONFIG_COUNT=", settings))
	return kit, nil
}

// Describe tells a model of the secrets that an authority's commands can use, or is "".
func (r *Ring) Describe(a authority.Authority) string {
	var text strings.Builder
	for _, k := range r.givenTo(a) {
		fmt.Fprintf(&text, "\n- %s for %s", k.standIn, strings.Join(k.Hosts, ", "))
		if k.variable != "" {
			text.WriteString(", also in the variable " + k.variable)
		}
	}
	if text.Len() == 0 {
		return ""
	}
	return "\n\nCommands can use the owner's keys. git and npm are signed in to these hosts. " +
		"Elsewhere, put the stand-in in the header or query parameter where the key belongs:" + text.String()
}
