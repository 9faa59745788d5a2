package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"baihu/internal/hint"
)

// longestCompared bounds the cost of looking for the nearest key.
const longestCompared = 64

// unknown deals with a key that its section does not have. It is an error wherever the owner may have
// meant to set a guard, since carrying on would leave that guard at its default.
func (r *reading) unknown(n *node, section field) {
	if slices.Contains(section.idle, n.name) {
		return
	}
	lacking := slices.Contains(section.lacking, n.name)
	if lacking {
		name := n.key()
		if n.holder != nil && n.parent.parent != nil && !n.isTable() {
			name = "the rest of " + n.parent.key()
		}
		r.lacking = append(r.lacking, name)
	}
	if !lacking && (section.strict || n.parent.parent == nil && r.resemblesGuard(n.name)) {
		r.fail(n, hint.With(errors.New(r.describeUnknown(n, section)), "correct it or remove it"))
		return
	}
	before := len(r.problems)
	n.walk(func(inner *node) {
		if guard := r.guardOf(inner); guard != "" {
			r.fail(inner, hint.With(fmt.Errorf("unknown key %s; the nearest known key is %s.%s", inner.key(), guard, inner.name),
				"move the line below [%s]", guard))
		}
	})
	if !lacking && len(r.problems) == before && len(r.warnings) < maxWarnings {
		r.warn(n, "ignoring %s", r.describeUnknown(n, section))
	}
}

func (r *reading) describeUnknown(n *node, section field) string {
	return unknownKey(r.schema, section, n.path()).Error()
}

// resemblesGuard reports whether a top-level name looks like a slip for one of the strict sections.
func (r *reading) resemblesGuard(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(r.schema.fields, func(f field) bool {
		return f.strict && (distance(name, f.name) <= 2 || strings.HasPrefix(name, f.name) ||
			len(name) >= len("channel") && strings.HasPrefix(f.name, name))
	})
}

// guardOf returns the strict section in which n would be a valid setting, or "".
func (r *reading) guardOf(n *node) string {
	if n.holder == nil || slices.Contains([]string{"host", "port", "timeout_seconds"}, n.name) {
		// Any section may have keys of those names.
		return ""
	}
	for _, section := range r.schema.fields {
		f, known := section.child(n.name)
		if !section.strict || !known || f.into == nil {
			continue
		}
		// Only the value tells level = "readonly" from the level of a log.
		if _, isChoice := f.into.(*string); isChoice {
			if _, err := f.check(n.text); err != nil {
				continue
			}
		}
		return section.name
	}
	return ""
}

func distance(a, b string) int {
	return levenshtein.ComputeDistance(strings.ToLower(a[:min(len(a), longestCompared)]), b)
}

// unknownKey names the last part of path, which section does not have, and the nearest known key.
func unknownKey(root, section field, path []string) error {
	parent, name := path[:len(path)-1], path[len(path)-1]
	nearest, least := "", longestCompared+1
	for _, f := range section.fields {
		d := distance(name, f.name)
		if strings.HasPrefix(f.name, name) || strings.HasSuffix(f.name, "_"+name) {
			d = 1
		}
		if d < least {
			nearest, least = joinKey(append(slices.Clone(parent), f.name)), d
		}
	}
	if least > 2 {
		// It may be the right key in the wrong section.
		root.eachKey("", func(key string, f field) {
			if f.name == name && least > 0 {
				nearest, least = key, 0
			}
		})
	}
	if nearest == "" {
		return fmt.Errorf("%s is not a section", joinKey(parent))
	}
	return fmt.Errorf("unknown key %s; the nearest known key is %s", joinKey(path), nearest)
}

// lookup returns the path and description of a key that holds a value.
func (f field) lookup(key string) ([]string, field, error) {
	path, err := splitKey(key)
	if err != nil {
		return nil, field{}, err
	}
	found := f
	for i, name := range path {
		child, known := found.child(name)
		if !known {
			return nil, field{}, unknownKey(f, found, path[:i+1])
		}
		found = child
	}
	if found.into == nil {
		var keys []string
		found.eachKey(joinKey(path)+".", func(key string, _ field) { keys = append(keys, key) })
		return nil, field{}, hint.With(fmt.Errorf("%s is a section, not a key", joinKey(path)), "its keys are %s", strings.Join(keys, ", "))
	}
	return path, found, nil
}
