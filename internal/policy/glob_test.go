//go:build unix

package policy_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"baihu/internal/policy"
)

func TestC5GlobsSeeWhatBashWouldAndThePolicyAllows(t *testing.T) {
	p := newPolicy(t)
	route := filepath.Join(p.Paths.Workspace, "src", "[id]")
	must(t, os.Mkdir(route, 0o700), os.WriteFile(filepath.Join(route, "page.tsx"), nil, 0o600))
	tooLong := strings.Repeat("*", 4097)
	for words, want := range map[string]string{
		"*.* ?hidden [.]hidden .h*":     "a..b a.js b.js with space.txt ?hidden [.]hidden .hidden",
		`'src/[id]'/* src/\[id\]/*.ts*`: "src/[id]/page.tsx src/[id]/page.tsx",
		"*/ */*.js":                     "in/ src/ in/app.js src/app.js",
		tooLong:                         tooLong,
		"../* out/* private/*":          "../* out/* private/*",
		"*/key */decoy */k* ../*/decoy": "*/key */decoy */k* ../*/decoy",
	} {
		script, err := policy.Parse("echo " + words)
		must(t, err)
		step, _ := p.Step(script[0], policy.Shell{Dir: p.Paths.Workspace})
		if got := strings.Join(step.Invocations[0].Args[1:], " "); got != want {
			t.Errorf("%.100s gives %.200s, not %.200s", words, got, want)
		}
	}
}

func TestC3GlobsCountWhatTheyLookAt(t *testing.T) {
	p := newPolicy(t)
	for i := range 1000 {
		must(t, os.WriteFile(filepath.Join(p.Paths.Workspace, "src", strconv.Itoa(i)), nil, 0o600))
	}
	vectors(t, p, policy.Allow, "", "", "echo src/*x{1..200}")
	// Many entries; fewer, under a long path; and many folders that are not there.
	vectors(t, p, policy.Deny, "C3", "too many", "echo src/*x{1..1100}\necho "+strings.Repeat("./", 1000)+"src/*x{1..200}\necho */no{1..16000}/* */nor{1..16000}/*")
}
