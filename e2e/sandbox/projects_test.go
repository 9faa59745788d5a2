//go:build linux

package sandbox

import (
	"strings"
	"testing"

	"baihu/internal/testenv"
)

// linkWorkTree makes the workspace a linked work tree of a repository in the owner's home.
func (b *box) linkWorkTree() *box {
	testenv.Program(b.T, "git")
	b.writeHome(".gitconfig", "[user]\nname = Owner\nemail = owner@example.com\n")
	b.shell("set -e; git init -q ~/main; git -C ~/main commit -q --allow-empty -m first; git -C ~/main worktree add -q -b side $PWD").Want(0)
	return b
}

// projects are run as their own scripts would run them. Go and Rust have tests of their own.
var projects = map[string]struct {
	program      string
	files        map[string]string
	script, want string
}{
	"python": {"python3", map[string]string{"test_p.py": `import multiprocessing, os, unittest
class P(unittest.TestCase):
    def test(self):
        with multiprocessing.get_context("forkserver").Manager() as manager:
            self.assertEqual(list(manager.list([1])), [1])
        self.assertTrue(os.isatty(os.openpty()[1]))
`}, "python3 -m venv /tmp/env; /tmp/env/bin/pip --version; python3 -m venv --without-pip .venv; .venv/bin/python -m unittest", "Ran 1 test"},
	"node": {"node", map[string]string{"node_modules/tool/cli.js": `#!/usr/bin/env node
require('http').createServer((_, r) => r.end('served')).listen(3000, async () => {
	console.log(await (await fetch('http://localhost:3000')).text()); process.exit()
})`}, "chmod +x node_modules/tool/cli.js; mkdir node_modules/.bin; ln -s ../tool/cli.js node_modules/.bin/tool; $PWD/node_modules/.bin/tool", "served"},
	"maven": {"mvn", map[string]string{
		"mvnw":    "#!/bin/sh\nexec mvn \"$@\"",
		"pom.xml": "<project><modelVersion>4.0.0</modelVersion><groupId>org</groupId><artifactId>p</artifactId><version>1</version></project>",
	}, "chmod +x mvnw; ./mvnw -B --offline validate", "BUILD SUCCESS"},
	"c": {"cc", map[string]string{"p.c": "#include <stdio.h>\nint main(void) { puts(\"clean\"); }"}, "cc -fsanitize=address -o /tmp/p p.c; /tmp/p", "clean"},
}

func TestProjectsRunAsTheyAre(t *testing.T) {
	for name, project := range projects {
		t.Run(name, func(t *testing.T) {
			testenv.Program(t, "bash")
			testenv.Program(t, project.program)
			eachTier(t, func(_ *testing.T, b *box) {
				for name, content := range project.files {
					b.Write(name, content)
				}
				b.Write("run.sh", project.script)
				b.exec("bash -e run.sh").Want(0, project.want)
			})
		})
	}
}

func TestGitCommitsInALinkedWorkTree(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.linkWorkTree().Write("a", "a")
		if result := b.exec("git add a && git commit -qm second && git status -s").Want(0); strings.TrimSpace(result.Stdout+result.Stderr) != "" {
			t.Errorf("got %+v", result)
		}
		b.shell("git -C ~/main fsck && git -C ~/main log --format=%s side").Want(0, "second\nfirst")
	})
}
