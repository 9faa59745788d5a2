package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2/unstable"

	"baihu/internal/hint"
	"baihu/internal/secret"
)

// credential is a value that belongs on the disk only in encrypted form.
type credential struct {
	value      secret.Value
	unreadable bool
}

// IsCredentialName reports whether a key's value is stored encrypted. It goes by the name alone, so that
// it also finds the credentials of sections that baihu does not know, and of a misspelled key.
func IsCredentialName(name string) bool {
	name = strings.ReplaceAll(strings.ToLower(name), "-", "_")
	endings := []string{"token", "secret", "password", "passphrase", "authorization", "_key", "apikey", "api_keys", "paired_tokens"}
	return name == "key" || name == "ics" || distance(name, "api_key") <= 2 ||
		name != "public_key" && slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// passwordIn returns the secret part of a URL's user information, or "".
func passwordIn(text string) string {
	if !strings.Contains(text, "@") {
		return ""
	}
	address, err := url.Parse(strings.TrimPrefix(strings.TrimSpace(text), "custom:"))
	if err != nil {
		return ""
	}
	if password, _ := address.User.Password(); password != "" || !strings.HasPrefix(address.Scheme, "http") {
		return password
	}
	// A token often takes the place of the user name.
	return address.User.Username()
}

func isSealed(text string) bool { return secret.IsEncrypted(text) || secret.IsLegacy(text) }

func (n *node) isCredential() bool {
	if n.kind != unstable.String && n.kind != unstable.Integer || strings.TrimSpace(n.text) == "" {
		return false
	}
	return isSealed(n.stored()) || n.hasCredentialName() || passwordIn(n.text) != ""
}

func (n *node) hasCredentialName() bool {
	for n.parent.isArray() {
		n = n.parent
	}
	return IsCredentialName(n.name) || n.parent.name == "headers" && isCredentialHeader(n.name, n.text) || n.parent.name == "env" && isCredentialVariable(n.name)
}

// isCredentialVariable knows the short forms that variables have.
func isCredentialVariable(name string) bool {
	last := strings.ToLower(name[strings.LastIndexByte(name, '_')+1:])
	return slices.Contains([]string{"pass", "passwd", "pw", "pat", "auth", "cookie"}, last) || last == "pwd" && len(name) > len(last)
}

// isCredentialHeader casts a wider net, since every gateway names its header in its own way.
func isCredentialHeader(name, value string) bool {
	words := []string{"auth", "cookie", "credential", "jwt", "key", "pass", "secret", "signature", "token"}
	return afterScheme(value) != "" || slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(name), word) })
}

// afterScheme returns the secret part of a header's value such as "Bearer abc", or "".
func afterScheme(text string) string {
	scheme, rest, _ := strings.Cut(text, " ")
	if strings.EqualFold(scheme, "bearer") || strings.EqualFold(scheme, "basic") {
		return strings.TrimSpace(rest)
	}
	return ""
}

// stored returns a credential as the file has it, less any spaces that were pasted with it.
func (n *node) stored() string {
	if n.kind == unstable.Integer {
		return digits(n)
	}
	return strings.TrimSpace(n.text)
}

func (d *document) credentials() []*node {
	var found []*node
	d.root.walk(func(n *node) {
		if n.isCredential() {
			found = append(found, n)
		}
	})
	return found
}

func (r *reading) openCredentials(pending *secret.Key) {
	r.credentials = map[*node]credential{}
	readKey := sync.OnceValues(func() (*secret.Key, error) {
		r.warnings = append(r.warnings, makePrivate(secret.KeyPath(r.file.home))...)
		return secret.ReadKey(r.file.home)
	})
	for _, n := range r.file.doc.credentials() {
		value, err := unseal(n.stored(), readKey, pending)
		r.credentials[n] = credential{value, err != nil}
		if err != nil {
			r.fail(n, r.undecryptable(n, err))
			continue
		}
		if secret.IsLegacy(n.stored()) {
			r.warn(n, "%s is in the deprecated enc: format, which baihu replaces with enc2:", n.key())
		}
		r.config.secrets = append(r.config.secrets, value)
		if part := cmp.Or(passwordIn(value.Reveal()), afterScheme(value.Reveal())); part != "" {
			r.config.secrets = append(r.config.secrets, secret.New(part))
		}
	}
}

func unseal(stored string, readKey func() (*secret.Key, error), pending *secret.Key) (secret.Value, error) {
	if !isSealed(stored) {
		return secret.New(stored), nil
	}
	// A legacy value has no tag to show that a key is the wrong one, and a rotation never writes one.
	if pending != nil && secret.IsEncrypted(stored) {
		if value, err := pending.Decrypt(stored); err == nil {
			return value, nil
		}
	}
	key, err := readKey()
	if err != nil {
		return secret.Value{}, err
	}
	return key.Decrypt(stored)
}

func (r *reading) undecryptable(n *node, err error) error {
	keyPath := secret.KeyPath(r.file.home)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("the key file %s is missing", keyPath)
	}
	return hint.With(fmt.Errorf("cannot decrypt %s: %w", n.key(), err),
		"restore the %s that it was encrypted with, or run `baihu secret remove %s` and set it again", keyPath, n.key())
}

func (r *reading) hasUnreadable() bool {
	for _, c := range r.credentials {
		if c.unreadable {
			return true
		}
	}
	return false
}

// exposed returns the credentials that are stored in plain or legacy form.
func (r *reading) exposed() []*node {
	var nodes []*node
	for n, c := range r.credentials {
		if !c.unreadable && !secret.IsEncrypted(n.stored()) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// seal returns the document with the given credentials freshly encrypted.
func (r *reading) seal(key *secret.Key, nodes []*node) (*document, error) {
	var splices []splice
	for _, n := range nodes {
		sealed, err := key.Encrypt(r.credentials[n].value)
		if err != nil {
			return nil, err
		}
		splices = append(splices, splice{n.start, n.end, quote(sealed)})
	}
	return r.file.doc.apply(splices...)
}
