package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"

	"baihu/internal/hint"
	"baihu/internal/secret"
)

const firstRunFile = `# baihu's settings. Every key is optional; docs/configuration.md lists them all.
# Edit this file, or run: baihu config set KEY VALUE
# A credential typed here is encrypted the next time baihu starts.

[autonomy]
# level = "supervised"            # or "readonly", or "full"
# max_cost_per_day_cents = 500

[network]
# allowed_hosts = ["example.com"]      # where tools may go without asking
# allow_private = ["127.0.0.1:1234"]   # a model server on this machine or the LAN
`

// Change is one alteration of the file, for Edit.
type Change struct {
	apply func(_ *document, schema field) (*document, error)
	// seals is a key whose value is encrypted whatever its name.
	seals string
}

// Set gives a key a value as typed on a command line. A list is a TOML array or comma-separated.
func Set(key, text string) Change {
	return Change{apply: func(d *document, schema field) (*document, error) {
		path, f, err := schema.lookup(key)
		if err != nil {
			return nil, err
		}
		if !utf8.ValidString(text) {
			return nil, fmt.Errorf("the value for %s is not UTF-8 text", key)
		}
		if path[0] == "fallback" {
			if d, err = d.ensureEntry(path[0], path[1]); err != nil {
				return nil, err
			}
		}
		return d.setTyped(path, f, strings.TrimSpace(text))
	}}
}

// SetSecret is Set for a value that is stored encrypted, and redacted wherever it shows up.
func SetSecret(key string, value secret.Value) Change {
	return Change{seals: key, apply: func(d *document, schema field) (*document, error) {
		_, f, err := schema.lookup(key)
		if err != nil {
			return nil, err
		}
		switch f.into.(type) {
		case *string, *secret.Value, *[]secret.Value:
		default:
			if !IsCredentialName(f.name) {
				return nil, hint.With(fmt.Errorf("%s is not a credential: it does not hold text", key), "use `baihu config set`")
			}
		}
		if strings.TrimSpace(value.Reveal()) == "" {
			return nil, hint.With(fmt.Errorf("the value for %s is empty", key), "to take it out, run `baihu secret remove %s`", key)
		}
		return Set(key, value.Reveal()).apply(d, schema)
	}}
}

// Unset takes a key out of the file, so that its default applies. It may be absent already.
func Unset(key string) Change {
	return Change{apply: func(d *document, schema field) (*document, error) {
		if n := d.lookup(key); n != nil {
			return d.remove(n)
		}
		_, _, err := schema.lookup(key)
		return d, err
	}}
}

// RemoveSecret takes out a credential that ListSecrets names.
func RemoveSecret(key string) Change {
	return Change{apply: func(d *document, _ field) (*document, error) {
		n := d.lookup(key)
		if n == nil || !n.isCredential() {
			return nil, hint.With(fmt.Errorf("no credential is stored as %s", quote(key)), "`baihu secret list` shows their names")
		}
		return d.remove(n)
	}}
}

func (d *document) lookup(key string) *node {
	path, err := splitKey(key)
	if err != nil {
		return nil
	}
	return d.root.get(path...)
}

// setTyped leaves it to decode to say what is wrong with a value, by writing a bad one as a string.
func (d *document) setTyped(path []string, f field, text string) (*document, error) {
	value := quote(text)
	switch f.into.(type) {
	case *bool:
		on, err := parseSwitch(joinKey(path), text)
		if err != nil {
			return nil, err
		}
		value = strconv.FormatBool(on)
	case *int, *int64:
		if whole, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64); err == nil {
			value = strconv.FormatInt(whole, 10)
		}
	case **float64:
		if fraction, err := strconv.ParseFloat(text, 64); err == nil {
			// TOML spells inf and nan in lower case.
			value = strings.ToLower(strconv.FormatFloat(fraction, 'g', -1, 64))
		}
	case *[]string, *[]secret.Value:
		texts, ok := splitList(text)
		if !ok {
			return nil, fmt.Errorf(`%s must be a list such as a,b or '["a", "b"]'`, joinKey(path))
		}
		return d.setList(path, texts)
	}
	return d.set(path, value)
}

func splitList(text string) (texts []string, ok bool) {
	// The brackets of "[::1]:80" are not those of an array.
	if !strings.HasPrefix(text, "[") || !strings.HasSuffix(text, "]") {
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item != "" {
				texts = append(texts, item)
			}
		}
		// Quotes and a lone bracket are what is left of a mistyped array.
		return texts, !strings.ContainsAny(text, `"'`) && strings.Count(text, "[") == strings.Count(text, "]")
	}
	d, err := parse([]byte("list = " + text))
	if err != nil || len(d.root.children) != 1 {
		return nil, false
	}
	for _, item := range d.root.children[0].children {
		if item.kind != unstable.String && item.kind != unstable.Integer {
			return nil, false
		}
		texts = append(texts, item.stored())
	}
	return texts, true
}

// Edit makes all of changes to the file, or none. Comments and order stay, and
// credentials are encrypted. A missing file is created, short and commented, even with no changes.
// The result must be valid, or at least have fewer faults than the file had. Edit returns the
// warnings that the changes gave rise to.
func Edit(options Options, changes ...Change) (warnings []string, err error) {
	from, err := options.source()
	if err != nil {
		return nil, err
	}
	return from.edit(changes)
}

// Edit is [Edit] for the file that c was read from. c itself does not change.
func (c *Config) Edit(changes ...Change) (warnings []string, err error) {
	return source{c.Home, c.channelSections()}.edit(changes)
}

func (from source) edit(changes []Change) (warnings []string, err error) {
	keeper, err := secret.Lock(from.home)
	if err != nil {
		return nil, err
	}
	defer keeper.Unlock()
	t, err := begin(keeper, from)
	if err != nil {
		return nil, err
	}
	if !t.file.exists {
		if t.file.doc, err = parse([]byte(firstRunFile)); err != nil {
			return nil, err
		}
	}
	before := t.decode()
	faultOfFile := before.err()
	previous := before.config
	for _, change := range changes {
		if t.file.doc, err = change.apply(t.file.doc, before.schema); err != nil {
			return nil, err
		}
		next := t.decode().config
		if err := misdirectedKey(previous, next); err != nil {
			return nil, err
		}
		previous = next
	}
	after := t.decode()
	if err := newFault(before, after); err != nil {
		return nil, err
	}
	if len(after.problems) > 0 && len(after.problems) == len(before.problems) {
		return nil, faultOfFile
	}
	for _, change := range changes {
		if n := t.file.doc.lookup(change.seals); change.seals != "" && n != nil && n.kind == unstable.String && !n.isCredential() {
			after.credentials[n] = credential{value: secret.New(n.stored())}
		}
	}
	if err := t.commit(after); err != nil {
		return nil, err
	}
	return editWarnings(before, after), nil
}

// misdirectedKey refuses a change of provider that would send the old one's key to the new one (S6).
func misdirectedKey(before, after *Config) error {
	now := append([]Model{after.Model}, after.Fallbacks...)
	for i, was := range append([]Model{before.Model}, before.Fallbacks...) {
		if i >= len(now) || was.Provider == "" || now[i].Provider == "" || now[i].at(was.Provider) ||
			!was.APIKey.IsSet() || now[i].APIKey.Reveal() != was.APIKey.Reveal() {
			continue
		}
		key := "api_key"
		if i > 0 {
			key = fmt.Sprintf("fallback.%d.api_key", i-1)
		}
		return hint.With(fmt.Errorf("%s belongs to %s, and would be sent to %s", key, was.Provider, now[i].Provider),
			"run `baihu secret remove %s` first, or change both with `baihu onboard`", key)
	}
	return nil
}

// newFault returns a problem that the file did not have before. It has no line, being unwritten.
func newFault(before, after *reading) error {
	// Removing an entry of a list renumbers the rest, so they are all known by the list's key.
	identify := func(n *node) string {
		if n.parent.kind == unstable.Array {
			return n.parent.key() + "=" + n.text
		}
		return n.key() + "=" + n.text
	}
	old := map[string]int{}
	for _, p := range before.problems {
		old[identify(p.node)]++
	}
	for _, p := range after.problems {
		id := identify(p.node)
		if old[id]--; old[id] < 0 {
			return p.err
		}
	}
	return nil
}

func editWarnings(before, after *reading) []string {
	var warnings []string
	for _, warning := range after.warnings {
		// Lines move, so only what follows them tells a new warning from an old one.
		_, message, _ := strings.Cut(strings.TrimPrefix(warning, after.file.path), ": ")
		if !slices.ContainsFunc(before.warnings, func(old string) bool { return strings.HasSuffix(old, message) }) {
			warnings = append(warnings, message)
		}
	}
	return warnings
}

// ListSecrets returns the keys of the credentials in the file. It needs no key file.
func ListSecrets(home string) ([]string, error) {
	f, err := readFile(source{home: home})
	if err != nil {
		return nil, err
	}
	keys := []string{}
	for _, n := range f.doc.credentials() {
		keys = append(keys, n.key())
	}
	return keys, nil
}

// RotateKey encrypts every credential with a new key, destroys the old one, and returns how many
// there are. If it is interrupted, the next process to need the file completes it.
func RotateKey(options Options) (int, error) {
	from, err := options.source()
	if err != nil {
		return 0, err
	}
	keeper, err := secret.Lock(from.home)
	if err != nil {
		return 0, err
	}
	defer keeper.Unlock()
	t, err := begin(keeper, from)
	if err != nil {
		return 0, err
	}
	if !t.file.exists {
		return 0, errors.New("there is nothing to rotate: " + t.file.path + " does not exist")
	}
	r := t.decode()
	if err := r.err(); err != nil {
		return 0, err
	}
	if t.pending, err = keeper.BeginRotation(); err != nil {
		return 0, err
	}
	return len(r.credentials), t.commit(r)
}

// AddToList adds an entry to the list at key, unless it is there.
func AddToList(key, entry string) Change {
	return Change{apply: func(d *document, schema field) (*document, error) {
		path, _, err := schema.lookup(key)
		if err != nil {
			return nil, err
		}
		var entries []string
		if list := d.root.get(path...); list != nil {
			for _, item := range list.children {
				entries = append(entries, item.stored())
			}
		}
		if slices.Contains(entries, entry) {
			return d, nil
		}
		return d.setList(path, append(entries, entry))
	}}
}

// UnsetSection takes a section and all its keys out of the file. It may be absent already.
func UnsetSection(key string) Change {
	return Change{apply: func(d *document, _ field) (*document, error) {
		path, err := splitKey(key)
		if err != nil {
			return nil, err
		}
		return d.removeSection(path...)
	}}
}
