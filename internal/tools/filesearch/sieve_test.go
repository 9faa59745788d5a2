package filesearch

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"baihu/internal/secret"
	"baihu/internal/tool"

	"pgregory.net/rapid"
)

func TestSieveNeverRulesOutAMatch(t *testing.T) {
	letters := []string{"a", "A", "k", "\u212a", "s", "ſ", "ς", "Σ", "\uFFFD"}
	atom := rapid.SampledFrom(append([]string{".", "[ak]", "[Kk]", "[a-s]", "[^a]", "(ak)", "[ςa]", `\b`, "^", "(?i)", "|", "(a|sk)", "(ak|)", "(?i:ks)"}, letters...))
	repeat := rapid.SampledFrom([]string{"", "", "", "?", "*", "+", "{0,2}", "{1,2}", "{2}", "{2,}"})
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
	for _, pattern := range []string{"zebra", "(?i)zebra", `\w+ crossing \d+|Lion`, `^\s*(Test|Fuzz)\w+`, "(ab){2,}", "(?i)[a-z]+_[0-9]{9}q", `\d{4}`, "(?i)ks", "(?i)Привет"} {
		if newSieve(pattern).mayMatch([]byte("a func of the garden")) {
			t.Errorf("%q rules nothing out", pattern)
		}
	}
}

func TestSkimmingFindsWhatAPlainSearchDoes(t *testing.T) {
	const key = "sk-live-0123456789"
	env := tool.Env{MaxBytes: 1000, Redactor: secret.NewRedactor(secret.New(key))}
	search := func(pattern, text string) string {
		return strings.Join(newGrep(env, regexp.MustCompile(pattern), newSieve(pattern)).search(t.Context(), "f", strings.NewReader(text)), "\n")
	}
	for gap := 64<<10 - 8; gap < 64<<10+2; gap++ {
		if search("needle", strings.Repeat("\n", gap)+"needle") == "" {
			t.Errorf("a match at byte %d is missed", gap)
		}
	}
	if search("hi", "\xff\xfeh\x00i\x00") != "f:1: hi" {
		t.Error("UTF-16 is not searched")
	}
	// S6: a right guess at a secret must look like a wrong one.
	for _, pattern := range []string{"%s", "%s|redacted", `%s|=\[r`, `%s|d\];`} {
		if right, wrong := search(fmt.Sprintf(pattern, "live-01"), "key="+key+";"), search(fmt.Sprintf(pattern, "live-99"), "key="+key+";"); right != wrong {
			t.Errorf("%q gives %q for a right guess, and %q for a wrong one", pattern, right, wrong)
		}
	}
}
