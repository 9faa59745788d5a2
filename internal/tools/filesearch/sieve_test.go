package filesearch

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSieveNeverRulesOutAMatch(t *testing.T) {
	letters := []string{"a", "A", "k", "\u212a", "s", "ſ", "ς", "Σ", "\uFFFD"}
	atom := rapid.SampledFrom(append([]string{".", "[ak]", "[Kk]", `\b`, "^", "(?i)", "|", "(a|sk)", "(ak|)", "(?i:ks)"}, letters...))
	repeat := rapid.SampledFrom([]string{"", "", "", "?", "*", "+", "{0,2}", "{1,2}"})
	piece := rapid.Custom(func(t *rapid.T) string { return atom.Draw(t, "atom") + repeat.Draw(t, "repeat") })
	text := rapid.SliceOfN(rapid.SampledFrom(append([]string{"\xff", "K", " "}, letters...)), 0, 6)
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			pattern := strings.Join(rapid.SliceOfN(piece, 1, 4).Draw(t, "pattern"), "")
			re, err := regexp.Compile(pattern)
			if err != nil {
				continue
			}
			s := newSieve(pattern)
			for range 10 {
				if line := strings.Join(text.Draw(t, "text"), ""); re.MatchString(line) && !s.mayMatch([]byte(line)) {
					t.Fatalf("%q matches %q, which was ruled out", pattern, line)
				}
			}
		}
	})
}

func TestSieveRulesOutTextWithoutTheLiterals(t *testing.T) {
	for _, pattern := range []string{"zebra", "(?i)zebra", `\w+ crossing \d+|Lion`, `^\s*(Test|Fuzz)\w+`, "(ab){2,}"} {
		if newSieve(pattern).mayMatch([]byte("a func of the garden")) {
			t.Errorf("%q rules nothing out", pattern)
		}
	}
}
