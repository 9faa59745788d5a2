// Package catalogue knows the context windows, prices and sight of hosted models.
package catalogue

import (
	_ "embed"
	"strconv"
	"strings"
	"time"
)

// table is searched as it is, so it costs nothing until a model is looked up.
//
//go:generate go run ./generate
//go:embed models.txt
var table string

// Facts are a model's context window in tokens and its list prices in dollars per million.
type Facts struct {
	Provider, Model          string
	Window                   int
	Input, CacheRead, Output float64
	Vision                   bool
}

// Find looks a model up, also under the name of a dated snapshot. A name that merely starts like
// a known one may cost many times as much, and is not matched.
func Find(provider, model string) (Facts, bool) {
	model = strings.TrimPrefix(model, "models/")
	for _, name := range []string{model, Undated(model)} {
		if start := strings.Index(table, "\n"+provider+" "+name+" "); start >= 0 {
			line, _, _ := strings.Cut(table[start+1:], "\n")
			facts, ok := Parse(line)
			return facts, ok && facts.Model == name
		}
	}
	return Facts{}, false
}

// Undated returns the model that a name is a snapshot of, or else the name.
func Undated(model string) string {
	for _, layout := range []string{"-20060102", "-2006-01-02"} {
		if cut := len(model) - len(layout); cut > 0 {
			if _, err := time.Parse(layout, model[cut:]); err == nil {
				return model[:cut]
			}
		}
	}
	return model
}

// All returns every model, by provider and name.
func All() (all []Facts) {
	for line := range strings.Lines(table) {
		if facts, ok := Parse(line); ok {
			all = append(all, facts)
		}
	}
	return all
}

// Parse reads a line of the table, unless it is a comment or has no window and prices.
func Parse(line string) (Facts, bool) {
	fields := strings.Fields(line)
	if len(fields) != 7 || fields[0] == "#" {
		return Facts{}, false
	}
	number := func(i int) float64 {
		value, _ := strconv.ParseFloat(fields[i], 64) // A zero is refused below.
		return value
	}
	f := Facts{fields[0], fields[1], int(number(2)), number(3), number(4), number(5), fields[6] == "vision"}
	return f, f.Window > 0 && f.Input > 0 && f.CacheRead > 0 && f.Output > 0
}
