//go:build linux

package policy_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"baihu/internal/policy"
	"baihu/internal/testenv"
)

// bashPrograms print what they were given, and end with the status in their name.
const bashPrograms = `exec 3>&1
show() { printf '<%s>' "$TZ" "$@" >&3; echo >&3; }
p0() { show "$@"; return 0; }
p3() { show "$@"; return 3; }
`

// trace does with a script what the gate would, and prints what bashPrograms would.
func trace(p policy.Policy, script policy.Script) string {
	var out strings.Builder
	shell := policy.Shell{Dir: p.Paths.Workspace}
	for _, pipeline := range script {
		if !pipeline.When.Holds(shell.Status) {
			continue
		}
		step, _ := p.Step(pipeline, shell)
		var status int
		for _, inv := range step.Invocations {
			var builtin bool
			if status, builtin = inv.Builtin(); !builtin {
				status = int(inv.Args[0][1] - '0')
				var zone string
				for _, variable := range inv.Env {
					zone = strings.TrimPrefix(variable, "TZ=")
				}
				out.WriteString("<" + strings.Join(append([]string{zone}, inv.Args[1:]...), "><") + ">\n")
			}
		}
		shell = policy.Shell{Dir: step.Dir, Status: pipeline.Status(status)}
	}
	return out.String() + fmt.Sprint(shell.Status)
}

func compareWithBash(t rapid.TB, bash string, p policy.Policy, line string) (accepted bool) {
	// The last line break keeps a backslash at the end from joining what bash is given next.
	script, err := policy.Parse(line + "\n\n")
	if err != nil || p.Command(script).Verdict != policy.Allow {
		return false
	}
	cmd := exec.Command(bash, "-c", bashPrograms+line+"\n\nprintf $?")
	cmd.Dir, cmd.Env = p.Paths.Workspace, []string{"HOME=" + p.Paths.OwnerHome, "LC_ALL=C.UTF-8", "PATH=" + p.Paths.Workspace + "/none"}
	want, _ := cmd.Output()
	if got := trace(p, script); got != string(want) {
		t.Fatalf("%q\ngives\n%q\nand in bash\n%q", line, got, want)
	}
	return true
}

func TestC3ShellPolicyAgreesWithBash(t *testing.T) {
	bash := testenv.Program(t, "bash")
	p := newPolicy(t)
	p.AllowedCommands = []string{"p0", "p3"}
	piece := rapid.SampledFrom([]string{
		"a", "b", "-n", "src/", ".js", ".h", "=", ",", "%", "@", "é", "x#", "x!", "x~", "]", "*.js", "?.js", "[ab].js", "[!a].js", "with*", "no*", ".hid*", "*.*", "*.hidden", "?hidden", "[.]hidden", "{.h*,*.h*}",
		"''", `""`, "'a b'", `'"$x\'`, `"a  b"`, `"\"\\\$\n"`, `"a$"`, `"'*'"`, `\ `, `\*`, `\\`, `\'`, `\;`, `\{`, "\"a\nb\"", "a\\\n",
		`$'\t\x41\''`, "$?", `"$?"`, `"$HOME"`, `"$PWD"`, "{a,b}", "{1..3}", "{,x}", "{}", "@{1}", "'{a,b}'",
		"[a-c].js", "[[:alpha:]].js", "[^-#]n", "[!-]*", "x{$HOME,$PWD}", "x$HOME{,.bak}",
	})
	word := rapid.Map(rapid.SliceOfN(piece, 1, 3), func(pieces []string) string { return strings.Join(pieces, "") })
	command := rapid.Custom(func(t *rapid.T) string {
		one := func(of ...string) string { return rapid.SampledFrom(of).Draw(t, "choice") }
		return one("", "", "! ") + one("", "", "true | ", "false |& ") + one("", "", "TZ="+word.Draw(t, "value")+" ") + one("p0 ", "p3 ") +
			strings.Join(rapid.SliceOfN(word, 0, 3).Draw(t, "words"), " ") + one("", "", " 2>&1", " >/dev/null", " | false", " | true")
	})
	accepted := 0
	rapid.Check(t, func(t *rapid.T) {
		line := rapid.SampledFrom([]string{"", "cd src; "}).Draw(t, "start") + command.Draw(t, "first")
		for _, next := range rapid.SliceOfN(command, 0, 3).Draw(t, "rest") {
			line += rapid.SampledFrom([]string{" && ", " || ", "; ", " # note\n"}).Draw(t, "operator") + next
		}
		if compareWithBash(t, bash, p, line) {
			accepted++
		}
	})
	if accepted < 200 && !t.Failed() {
		t.Errorf("only %d lines were compared", accepted)
	}
}

// FuzzAgainstBash spells each byte as a piece of syntax. No line can name a real program or write a
// file, whatever bash makes of it.
func FuzzAgainstBash(f *testing.F) {
	pieces := []string{
		" ", "a", `\`, "\n", `"`, "'", "; p3 ", "#", "$", "\r", "\t", "*", "?", "[", "]", "{", "}", ",", "..", "1", "~", "=", "!", ":", "-", "^",
		".js", "é", "$?", "$HOME", " && p0 ", " || p0 ", "\np0 ", "\\\n", `\\`, "$'", "; TZ=", " p0 ", "b", "n", "x", "0",
	}
	spell := func(of ...string) (choices []byte) {
		for _, piece := range of {
			choices = append(choices, byte(slices.Index(pieces, piece)))
		}
		return choices
	}
	f.Add(spell("a", "{", "1", ",", "b", "}", " ", `"`, "$?", `"`, "*", ".js", " && p0 ", "a"))
	f.Add(spell("a", `\\`, "\\\n", " p0 "))
	f.Add(spell(`"`, `\\`, "\\\n", "a", `"`))
	f.Add(spell("a", "\r", "\np0 ", "'", "\r", "\n", "'"))
	f.Add(spell("#", "\\\n", " p0 ", "a"))
	for _, odd := range [][]string{{"$", "\\\n", "$"}, {"*", "*", "\\\n", "*", "n"}, {"a", "\r", "b"}, {"'", "\r", "'", `"`, "\r", `"`}, {"~", "0"}, {"~", ":"}, {"~", "=", "~"}, {"a", "=", "~"}, {"; TZ=", "a", ":", "~", " p0 "}} {
		f.Add(spell(odd...))
	}
	f.Add(spell("a", "{", ",", "$HOME", "}", "a"))
	f.Add(spell("a", "{", "{", "$HOME", ",", "b", "}", ",", "b", "}", "{", "1", "..", "0", "}"))
	f.Add(spell("a", "$HOME", "{", ",", "a", "}"))
	f.Add(spell("{", "$", ",", "a", "}", "?"))
	f.Add(spell("{", "a", "}", ",", "b", "}"))
	f.Add(spell("a", "{", "..", "{", "a", ",", "b", "}", "}"))
	f.Add(spell("{", "$", ",", "}", "$?"))
	f.Add(spell("~", "{", ",", "}"))
	f.Add(spell("$'", `\`, "x", "{", "'"))
	f.Add(spell("{", "a", ",", "~", "}", "0"))
	f.Add(spell("{", "$?", ",", "}", " ", "{", "'", "a", "'", ",", "}"))
	f.Add(spell("{", "'", "'", ",", "}"))
	f.Add(spell("*", "*", "*", "*", "n", " ", "{", "?", ",", ".js", ",", "*", "}", "*", "n"))
	bash, p := testenv.Program(f, "bash"), newPolicy(f)
	p.AllowedCommands = []string{"p0", "p3"}
	f.Fuzz(func(t *testing.T, choices []byte) {
		line := "p0 "
		for _, choice := range choices[:min(len(choices), 24)] {
			line += pieces[int(choice)%len(pieces)]
		}
		// A malformed range or class matches nothing here, and sometimes something in bash.
		if _, bracketed, _ := strings.Cut(line, "["); !strings.ContainsAny(bracketed, "-[") {
			compareWithBash(t, bash, p, line)
		}
	})
}
