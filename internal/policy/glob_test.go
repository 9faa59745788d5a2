//go:build unix

package policy_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"baihu/internal/policy"
)

func TestC5GlobsSeeWhatBashWouldAndThePolicyAllows(t *testing.T) {
	p := newPolicy(t)
	route := filepath.Join(p.Paths.Workspace, "src", "[id]")
	must(t, os.Mkdir(route, 0o700), os.WriteFile(filepath.Join(route, "page.tsx"), nil, 0o600))
	for words, want := range map[string]string{
		"*.* ?hidden [.]hidden .h*":     "a..b a.js b.js with space.txt ?hidden [.]hidden .hidden",
		`'src/[id]'/* src/\[id\]/*.ts*`: "src/[id]/page.tsx src/[id]/page.tsx",
		"*/ */*.js":                     "in/ src/ in/app.js src/app.js",
		"../* out/* private/*":          "../* out/* private/*",
		"*/key */decoy */k* ../*/decoy": "*/key */decoy */k* ../*/decoy",
	} {
		script, err := policy.Parse("echo " + words)
		must(t, err)
		step, _ := p.Step(script[0], policy.Shell{Dir: p.Paths.Workspace})
		if got := strings.Join(step.Invocations[0].Args[1:], " "); got != want {
			t.Errorf("%s gives %s, not %s", words, got, want)
		}
	}
}
