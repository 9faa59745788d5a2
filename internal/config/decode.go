package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"baihu/internal/hint"
	"baihu/internal/secret"
	"baihu/internal/sorting"
)

const (
	tokensPerCent = 10_000
	maxWarnings   = 20
	// longestQuoted keeps an API key that was pasted into the wrong place out of messages.
	longestQuoted = 24
)

var errQuotedNumber = errors.New("must be a number without quotes")

// problem is a reason why the file cannot be used. Its error names the key.
type problem struct {
	node *node
	err  error
}

// reading is what a file says, before the environment and the flags have their say.
type reading struct {
	file        *file
	config      *Config
	schema      field
	credentials map[*node]credential
	problems    []problem
	warnings    []string
	lacking     []string
}

// decode reads f, decrypting with the home's key or, if there is one, the key of a rotation.
func decode(f *file, pending *secret.Key) *reading {
	r := &reading{file: f, config: defaults(f.home, f.channels)}
	c, root := r.config, f.doc.root
	r.openCredentials(pending)
	if list := root.get("fallback"); list != nil {
		c.Fallbacks = make([]Model, len(list.children))
	}
	r.schema = c.schema()
	r.section(root, r.schema)

	if root.get("autonomy", "max_tokens_per_day") == nil {
		c.Autonomy.MaxTokensPerDay = tokensPerCent * int64(c.Autonomy.MaxCostPerDayCents)
	}
	r.checkPeople(root.get("people"))
	r.checkAccounts(root)
	r.pairPrices(root, &c.Model)
	if list := root.get("fallback"); list != nil && list.isArray() {
		for i, entry := range list.children {
			if provider := entry.get("provider"); entry.isTable() && (provider == nil || strings.TrimSpace(provider.text) == "") {
				r.fail(entry, fmt.Errorf("%s needs a provider", entry.key()))
			}
			r.pairPrices(entry, &c.Fallbacks[i])
		}
	}
	c.HasRustsActionLimit = root.get("runtime") != nil && c.Autonomy.MaxActionsPerHour == rustsActionsPerHour
	if len(r.lacking) > 0 {
		r.warnings = append(r.warnings, fmt.Sprintf("%s: ignoring settings for features that baihu does not have: %s",
			f.path, strings.Join(slices.Compact(r.lacking), ", ")))
	}
	sorting.By(r.problems, func(a, b problem) int { return a.node.at - b.node.at })
	return r
}

// pairPrices only warns, so that the two prices can be set one after the other.
func (r *reading) pairPrices(table *node, m *Model) {
	if (m.InputPrice == nil) == (m.OutputPrice == nil) {
		return
	}
	given, missing := "input_price", "output_price"
	if m.InputPrice == nil {
		given, missing = missing, given
	}
	r.warn(table.get(given), "%s has no effect until %s is set too", table.get(given).key(), missing)
	m.InputPrice, m.OutputPrice = nil, nil
}

// err returns the first problem, with its file and line.
func (r *reading) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", r.place(r.problems[0].node), r.problems[0].err)
}

func (r *reading) place(n *node) string { return r.file.place(r.file.doc.line(n.at)) }

func (r *reading) fail(n *node, err error) { r.problems = append(r.problems, problem{n, err}) }

func (r *reading) warn(n *node, format string, args ...any) {
	if len(r.warnings) < maxWarnings {
		r.warnings = append(r.warnings, r.place(n)+": "+fmt.Sprintf(format, args...))
	}
}

func (r *reading) section(table *node, f field) {
	switch {
	case f.array && !table.isArray():
		r.fail(table, fmt.Errorf("%s must be a list of sections, each headed [[%[1]s]]", table.key()))
		return
	case !f.array && !table.isTable():
		r.fail(table, fmt.Errorf("%s must be a section, headed [%[1]s]", table.key()))
		return
	}
	for _, n := range table.children {
		child, known := f.child(n.name)
		child.strict = child.strict || f.strict
		if child.found != nil {
			child.found()
		}
		switch {
		case !known:
			r.unknown(n, f)
		case child.into == nil:
			r.section(n, child)
		default:
			r.value(n, child)
		}
	}
}

func (r *reading) value(n *node, f field) {
	if bad, err := r.store(n, f); err != nil {
		r.fail(bad, r.explain(bad, err))
		return
	}
	if f.alwaysOn != "" && n.text == "false" {
		r.warn(n, "%s = false has no effect: %s", n.key(), f.alwaysOn)
	}
}

// explain puts the key before err, and the value after it where that cannot be a credential.
func (r *reading) explain(n *node, err error) error {
	found := ""
	if !n.isCredential() && !n.hasCredentialName() && n.text != "" && len(n.text) <= longestQuoted && !strings.Contains(n.text, "@") {
		if found = n.text; n.kind == unstable.String {
			found = quote(found)
		}
		found = ", not " + found
	}
	key := n.key()
	if n.parent.isArray() {
		key = "each entry of " + n.parent.key()
	}
	return hint.With(fmt.Errorf("%s %w%s", key, err, found), "docs/configuration.md describes every key")
}

// store puts the value of n where f says. If it cannot, it returns the node at fault.
func (r *reading) store(n *node, f field) (bad *node, err error) {
	switch into := f.into.(type) {
	case *string:
		*into, err = r.text(n, f)
	case *secret.Value:
		var text string
		text, err = r.text(n, f)
		*into = secret.New(text)
	case *[]string:
		*into, n, err = r.list(n, f)
	case *[]secret.Value:
		var texts []string
		texts, n, err = r.list(n, f)
		for _, text := range texts {
			*into = append(*into, secret.New(text))
		}
	case *bool:
		if *into = n.text == "true"; n.kind != unstable.Bool {
			err = errors.New("must be true or false, without quotes")
		}
	case *int:
		var whole int64
		whole, err = wholeNumber(n, f)
		*into = int(min(whole, math.MaxInt))
	case *int64:
		*into, err = wholeNumber(n, f)
	case **float64:
		*into, err = number(n, f)
	}
	return n, err
}

func (r *reading) text(n *node, f field) (string, error) {
	text := n.text
	switch c, isCredential := r.credentials[n]; {
	case c.unreadable:
		// That is a problem already.
		return "", nil
	case isCredential:
		text = c.value.Reveal()
	case n.kind == unstable.Integer && f.id:
		text = digits(n)
	case n.kind != unstable.String:
		return "", errors.New("must be text in quotes")
	}
	if text = strings.TrimSpace(text); f.check == nil {
		return text, nil
	}
	return f.check(text)
}

// digits returns a number as it was typed, so that a phone number keeps its plus sign.
func digits(n *node) string { return strings.ReplaceAll(n.text, "_", "") }

func (r *reading) list(n *node, f field) (texts []string, bad *node, err error) {
	if n.kind != unstable.Array {
		return nil, n, errors.New(`must be a list such as ["a", "b"]`)
	}
	texts = make([]string, len(n.children))
	for i, item := range n.children {
		if texts[i], err = r.text(item, f); err != nil {
			return nil, item, err
		}
	}
	return texts, n, nil
}

func wholeNumber(n *node, f field) (int64, error) {
	whole, err := strconv.ParseInt(n.text, 0, 64)
	if err == nil && n.kind == unstable.String {
		return 0, errQuotedNumber
	}
	if n.kind != unstable.Integer || err != nil || float64(whole) < f.min || float64(whole) > f.max {
		return 0, fmt.Errorf("must be a whole number from %.0f to %.0f", f.min, f.max)
	}
	return whole, nil
}

func number(n *node, f field) (*float64, error) {
	value, err := strconv.ParseFloat(digits(n), 64)
	if err == nil && n.kind == unstable.String {
		return nil, errQuotedNumber
	}
	if err == nil && value >= f.min && value <= f.max {
		return &value, nil
	}
	return nil, fmt.Errorf("must be a number from %.0f to %.0f", f.min, f.max)
}
