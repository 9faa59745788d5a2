//go:build unix

package policy_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"baihu/internal/policy"
)

// vectors checks lines, one to a row, in which ⏎ stands for a line break.
func vectors(t *testing.T, p policy.Policy, verdict policy.Verdict, rule, advice, lines string) {
	t.Helper()
	for line := range strings.Lines(lines) {
		line = strings.ReplaceAll(strings.TrimSpace(line), "⏎", "\n")
		if d := decide(p, line); d.Verdict != verdict || !strings.Contains(d.Rule, rule) || !strings.Contains(d.Reason, advice) {
			t.Errorf("%.200s\n\tgives %s (%s) %.300s\n\twant %s (%s) with %q", line, d.Verdict, d.Rule, d.Reason, verdict, rule, advice)
		}
	}
}

func TestShellPolicyAllowsOrdinaryWork(t *testing.T) {
	p := newPolicy(t)
	p.AllowedCommands = append(p.AllowedCommands, strings.Fields("sed awk rg node python3 sort cut tr go rm xargs timeout env curl jq test [")...)
	vectors(t, p, policy.Allow, "", "", `ls missing 2>/dev/null
		npm test 2>&1 | tail -20
		npm test -- --grep "../utils" -t '/usr route'
		npm run publish-docs && npm install --save-dev @types/node@^20 || true
		CI=true NODE_ENV=test npm test; echo "exit: $?"
		echo \${HOME}s $PWD{,.bak} $PWD/{a,b}c {$PWD,src}/x "$PWD"{a,b} {a$,b$} a.js{,~}
		echo '$(not run)' "a > b" \$HOME /etc/passwd
		git commit -m "a > b; c && d"
		git commit -am "/etc is not read⏎⏎See ../README"
		git commit -F - <<'EOF'⏎Fix $(it) and ${that}⏎EOF
		git add -A && git -c user.name=x commit --amend --no-edit
		git log v1..v2 ..origin/main HEAD~3 HEAD^ @{u}.. --pretty=format:'%h %s' -- src
		git --no-pager diff --stat main...HEAD -- . ':!package-lock.json'
		git stash show -p stash@{0} && git show HEAD:src/app.js
		git log -S"../../x" --grep=/etc --since="2 weeks ago"
		git -C src add ../a.js out
		git remote add origin git@example.com:a/b.git && git clone https://example.com/a/../b.git
		git grep -n "../utils"
		GIT_PAGER=cat git branch --list 'feature/*'
		grep -rn /api/users src
		grep -rnE "from '\.\./|/usr/bin$" --include='*.js' --exclude-dir={node_modules,dist} .
		grep -A 3 -e /etc -e ../x a.js | grep -v /tmp/
		grep -rn -- ../x src
		find . -path ./node_modules -prune -o -type f \( -name '*.js' -o -path '/etc/*' \) -print
		find src -name '*.js' -exec grep -l /usr/bin {} + | head -n 5
		find . -name '*.js' | xargs grep -n "../utils"
		git ls-files -z | xargs -0 -n 5 -I{} wc -l {}; timeout -k 5 60s env -u X CI=1 npm test
		cd src && cat ../a.js app.js; cd ..; ls -la
		cat a..b 'with space.txt' app/[id]/page.tsx *.js src/{a,b}.js - < a.js
		wc -l src/*.js **/*.js >/dev/null 2>&1 # count
		cargo test --workspace -- --nocapture |& tail -n +2
		npm test \⏎ --silent </dev/null
		sed -n '/usr/,/etc/p' a.js | awk -F/ '/tmp/ {print $1}' | cut -d / -f 1 | sort -t / | tr / _
		npm install a@~1.2 '~:' && git log HEAD~1 --format=~%h # a note
		rg -n '/usr/bin' -g '!*.md' src
		node -e "console.log(require('path').join('a', '../../../b'))"
		python3 -c "print(6 // 3, '/'.join('ab'))"
		python3 - <<'EOF'⏎print("/etc")⏎EOF
		go test ./... -run 'TestA/b' && [ -f a.js ] && rm out
		curl -s -o /dev/null http://localhost:3000/etc/passwd`)
}

func TestA1PolicyReadOnlyRunsAndWritesNothing(t *testing.T) {
	p := newPolicy(t)
	for _, p.Level = range []policy.Level{policy.ReadOnly, "", "Full"} {
		vectors(t, p, policy.Deny, "A1", "can still be read", "ls\ntrue\ncd src")
		if d := p.Write(p.Paths.Workspace+"/a.js", nil, false); d.Verdict != policy.Deny {
			t.Errorf("at %q a write gives %+v", p.Level, d)
		}
	}
}

func TestA2PolicySupervisedAsksAndFullNever(t *testing.T) {
	const publishing = `git push
		git -C src -c a=b push origin main
		git -c alias.p=push p
		ls && npm publish
		npm --tag next pub
		cargo +nightly publish
		find . -exec git push \;`
	p := newPolicy(t)
	vectors(t, p, policy.Ask, "A2", "publishes", publishing)
	vectors(t, p, policy.Ask, "C1", "allowed_commands", "make")
	p.Level = policy.Full
	vectors(t, p, policy.Allow, "", "", publishing)
	vectors(t, p, policy.Deny, "C1", "never asks", "make")
}

func TestA4PolicyGrantsAreNarrow(t *testing.T) {
	p := newPolicy(t)
	granted := decide(p, "make && git push origin topic").Needs
	p.Granted = func(g policy.Grant) bool { return slices.Contains(granted, g) }
	vectors(t, p, policy.Allow, "", "", "make test\ngit push origin topic")
	vectors(t, p, policy.Ask, "", "", "cmake\ngit push origin main\ngit push -f origin topic\ncd src && git push origin topic")
	vectors(t, p, policy.Deny, "C5", "", "make -f ../x")
}

func TestC1ShellPolicyRunsOnlyApprovedPrograms(t *testing.T) {
	p := newPolicy(t)
	p.Level = policy.Full
	vectors(t, p, policy.Deny, "C1", "allowed_commands", "rm x\n'rm' x\nr\\m x\n{rm,x}\nGit status\ngitk\nfind . -exec rm {} +\nfind . -exec find . -execdir rm {} \\;")
	p.AllowedCommands = append(p.AllowedCommands, "xargs", "timeout", "env", "nice")
	vectors(t, p, policy.Deny, "C1", "rm is not", "ls | xargs -n 1 rm\ntimeout -s KILL 5 rm x\nenv CI=1 nice -n5 -- rm x")
	vectors(t, p, policy.Deny, "", "", "env LD_PRELOAD=x ls\nxargs -a ../x ls\ntimeout 5 cat ../x\n"+strings.Repeat("nice ", 20_000)+"ls")
	p.AllowedCommands = []string{"*"}
	vectors(t, p, policy.Allow, "", "", "rm x")
	if d := p.Unconfined(decide(p, "rm x"), "there is no sandbox"); d.Verdict != policy.Deny {
		t.Errorf("* works without a sandbox: %+v", d)
	}
}

func TestC2ShellPolicyRefusesSubstitutionAndWriting(t *testing.T) {
	p := newPolicy(t)
	p.Level = policy.Full
	vectors(t, p, policy.Deny, "C2", "single quotes", "echo `pwd`\necho $(pwd)\necho \"a $(pwd)\"\necho ${HOME}\necho $((1))\nTZ=$(pwd) ls\ncat <<E⏎$(pwd)⏎E\ncat < $(pwd)")
	vectors(t, p, policy.Deny, "C2", "git commit -F -", `git commit -m "$(cat <<'EOF'⏎Fix⏎EOF⏎)"`)
	vectors(t, p, policy.Deny, "C2", "file_write", "ls > x\nls >> x\nls 2>x\nls &>x\nls >|x\nls >&x\nls <>x\n>x\nls >/dev/null/../x\ncat > x <<E⏎E")
	vectors(t, p, policy.Deny, "C1", "rm is not", "ls && rm x\nls || rm x\nls; rm x\nls | rm x\nls⏎rm x\nrm x; ls\nLANG=C rm -rf x\nFOO=bar rm -rf x")
}

func TestC3ShellPolicyRefusesOtherSyntaxAndSaysWhatWorks(t *testing.T) {
	p := newPolicy(t)
	for advice, lines := range map[string]string{
		"foreground": "npm start &\nls & ls", "leave them out": "(cd src && ls)\nls || { ls; }", "find -exec": "for f in *; do ls; done\nwhile true; do ls; done",
		"join plain commands": "cat <(ls)\nf() { ls; }\nif true; then ls; fi\n[[ -f x ]]\nls !(a)\neval ls\nset -e; ls\nsource x\nls || exit 1\ncoproc ls",
		"without it":          "time npm test", "--version": "command -v node", "before the command": "export CI=1", "write the value out": "X=1; ls",
		"single quotes": "echo $USER\necho \"costs $5\"", "not valid": "echo 'open", "use <<": "cat <<-E⏎E", "in quotes": "DEBUG={a,b} ls", "one directory": "cd -",
		"partly quoted": "cat <<E'O'F⏎$PWD⏎EOF", "write the byte": `echo $'\ca'` + "\n" + `echo $'\x{41}'`,
		"variable's name": "echo $PWD{a,b}\necho {$PWD,a}b", "two ways": "echo {a},b}\necho {..{a,b}}", "write the path out": "echo ~{,}\necho {a,~}",
	} {
		vectors(t, p, policy.Deny, "C3", advice, lines)
	}
}

func TestC3ShellPolicyBoundsExpansion(t *testing.T) {
	p := newPolicy(t)
	long := strings.Repeat("x", 100_000)
	for _, line := range []string{"echo {1..999999999}", "echo " + strings.Repeat("{a,b}", 40), "echo {1..9000}" + long, "TZ={1..9000}" + long + " ls", "echo " + long + long,
		"echo " + strings.Repeat(strings.Repeat("{,}", 14)+" ", 2000)} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		vectors(t, p, policy.Deny, "C3", "", line)
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 600<<20 {
			t.Errorf("%.40s took %d MiB", line, (after.TotalAlloc-before.TotalAlloc)>>20)
		}
	}
}

func TestC4ShellPolicyRefusesPathsAndCodeLoadingVariables(t *testing.T) {
	p := newPolicy(t)
	p.AllowedCommands = []string{"*"}
	vectors(t, p, policy.Deny, "C4", "bare name", "./git status\nsrc/git\n/usr/bin/git\n~/git\nfind . -exec ./git \\;")
	vectors(t, p, policy.Deny, "C4", "leave it out", "PATH=. git\nLD_PRELOAD=x ls\nNODE_OPTIONS=-rx npm t\nGIT_SSH_COMMAND=x git\nnpm_config_script_shell=x npm t\nPAGER=x git\nCI=1 BASH_ENV=x ls")
	vectors(t, p, policy.Ask, "C4", "FOO", "FOO=bar ls")
}

func TestC5ShellPolicyChecksFileOperands(t *testing.T) {
	p := newPolicy(t)
	vectors(t, p, policy.Deny, "C5", "", `cat /etc/passwd
		cat -- ../work-2/decoy
		cat ~/.ssh/decoy
		cat $HOME/.ssh/decoy
		cat out/decoy
		cat o?t
		cat {a.js,../x}
		cat hush
		grep -r x priv*
		ls /
		tail -n 1 abs/decoy
		cd src && cat ../../x
		grep x /etc/passwd
		grep -e x ../x
		grep -f../x a.js
		grep -rf ../x
		grep --file=../x a.js
		find / -name x
		find . -exec cat ../x \;
		git -C .. status
		git --git-dir=../x log
		git diff --no-index a.js /etc/passwd
		git commit -F ../x
		git clone file:///etc
		npm install --prefix ..
		npm test -- ../x
		cargo build --manifest-path=../x`)
	vectors(t, p, policy.Deny, "F", "", "cat < /etc/passwd\ncat < out/decoy\ncd ..\ncd out\ncd private")
	vectors(t, p, policy.Deny, "F1", `use the relative path "src"`, "cd "+p.Paths.Workspace+"/src && ls\nls $PWD/src")
}

func TestShellPolicyQuotedTextIsOnlyText(t *testing.T) {
	p := newPolicy(t)
	text := rapid.StringOf(rapid.RuneFrom([]rune("a/.~$`(){}[]*?'\"\\;&|<>#!=, \t\né\x1b")))
	rapid.Check(t, func(t *rapid.T) {
		args := append([]string{"echo"}, rapid.SliceOfN(text, 0, 4).Draw(t, "args")...)
		script, err := policy.Parse(policy.Quote(args))
		if err != nil {
			t.Fatal(err)
		}
		if step, d := p.Step(script[0], policy.Shell{Dir: p.Paths.Workspace}); d.Verdict != policy.Allow || !slices.Equal(step.Invocations[0].Args, args) {
			t.Fatalf("%q reads back as %+v, %+v", args, step, d)
		}
	})
}

func TestShellPolicyChainIsAsStrictAsItsStrictestPart(t *testing.T) {
	p := newPolicy(t)
	part := rapid.SampledFrom([]string{"ls", "true", "echo ';'", "git status", "make", "git push", "X=1 ls", "cat ../x", "./ls", "ls >x"})
	rapid.Check(t, func(t *rapid.T) {
		line, want := "pwd", policy.Allow
		for _, next := range rapid.SliceOfN(part, 1, 5).Draw(t, "parts") {
			line += rapid.SampledFrom([]string{"&&", "||", ";", "|", "\n"}).Draw(t, "operator") + next
			want = min(want, decide(p, next).Verdict)
		}
		if got := decide(p, line); got.Verdict != want {
			t.Fatalf("%s gives %+v, want %s", line, got, want)
		}
	})
}

func FuzzShellPolicy(f *testing.F) {
	p := newPolicy(f)
	p.Level, p.AllowedCommands = policy.Full, []string{"echo", "cat", "git", "find"}
	for _, seed := range []string{"cd src && cat a{1..3} *.js | echo \"$HOME\" $'\\x41' 2>&1", "! TZ=a\\ b git -C x log <<E\n$?\nE", "find . -exec cat {} + < a.js"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if decide(p, line).Verdict != policy.Allow {
			return
		}
		script, _ := policy.Parse(line)
		shell := policy.Shell{Dir: p.Paths.Workspace}
		for _, pipeline := range script {
			step, _ := p.Step(pipeline, shell)
			shell.Dir = step.Dir
			for _, inv := range step.Invocations {
				_, builtin := inv.Builtin()
				if !builtin && !slices.Contains(p.AllowedCommands, inv.Args[0]) || strings.Contains(strings.Join(inv.Args, ""), "\x00") ||
					!p.Paths.Contains(p.Paths.Workspace, step.Dir) || inv.Stdin != "" && !p.Paths.Contains(p.Paths.Workspace, inv.Stdin) {
					t.Fatalf("%q is allowed, and runs %+v in %s", line, inv, step.Dir)
				}
			}
		}
	})
}
