package sandbox

import (
	"os"
	"testing"

	"baihu/internal/testenv"
)

// eachWay runs a line in each tier, with and without the supervisor opening every file.
func eachWay(t *testing.T, files map[string]string, line, wanted string) {
	eachTier(t, func(t *testing.T, options Options) {
		s := proved(t, options)
		write(t, options.Paths.Workspace+"/USER.md", "")
		for name, content := range files {
			write(t, options.Paths.Workspace+"/"+name, content)
		}
		want(t, bash(t, s, line), wanted)
		want(t, bash(t, s, line, "USER.md"), wanted)
	})
}

func TestCommandsHaveTheirOwnTmp(t *testing.T) {
	decoy, err := os.CreateTemp("/tmp", "decoy")
	if err != nil {
		t.Fatal(err)
	}
	decoy.Close()
	defer os.Remove(decoy.Name())
	dir := decoy.Name() + ".dir"
	eachWay(t, nil, `set -e; d=`+dir+`; test ! -e `+decoy.Name()+`
		mkdir -p $d/a/b; mkdir -p $d/a/c; cp "$(type -P echo)" $d/a/; $d/a/echo ran >$d/f; mv $d/f $d/g; ln -s $d/g $d/l; chmod 600 $d/g
		mkdir -p $PWD/made/here; rmdir made/here; test -r $d/l; stat -c %a $d/g; (cd $d; cat l; ls); ls $d/a; echo shared >/dev/shm/x; cat /dev/shm/x; rm -r $d /dev/shm/x; test ! -e $d
		cp /bin/sh /tmp/sh; printf '#!/tmp/sh -e\necho $2' >/tmp/script; chmod +x /tmp/script; /tmp/script a interpreted; rm /tmp/sh
		echo mine >`+decoy.Name()+`; rm `+decoy.Name(), "600\nran\na\ng\nl\nb\nc\necho\nshared\ninterpreted\n")
	if content, err := os.ReadFile(decoy.Name()); err != nil || len(content) > 0 {
		t.Errorf("the host's file holds %q: %v", content, err)
	}
}

func TestPythonUsesItsOwnSocketsAndTerminals(t *testing.T) {
	testenv.Program(t, "python3")
	eachWay(t, map[string]string{"p.py": `import multiprocessing, os, pty, socket
if __name__ == "__main__":
    context = multiprocessing.get_context("forkserver")
    with context.Pool(2) as pool, context.Manager() as manager:
        print(manager.list(pool.map(abs, [-1, -2])), flush=True)
    server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    server.bind("\0abstract"); server.listen(); client.connect(server.getsockname()); client.send(b"x")
    print(server.accept()[0].recv(1), flush=True)
    child, screen = pty.fork()
    if child == 0:
        os.execvp("sh", ["sh", "-c", "test -t 0 && printf typed >/dev/tty"])
    print(os.read(screen, 99))
`}, "python3 p.py", "[1, 2]\nb'x'\nb'typed'\n")
}

func TestNodeListensOnItsOwnUnixSocket(t *testing.T) {
	testenv.Program(t, "node")
	eachWay(t, map[string]string{"p.js": `const net = require('net'), path = require('os').tmpdir() + '/node.sock'
const server = net.createServer(c => c.end('served')).listen(path, () =>
	net.connect(path).on('data', data => { console.log(String(data), server.address() == path); server.close() }))
`}, "node p.js", "served true\n")
}

func TestAddressSanitizerPassesGoodCodeAndFindsBad(t *testing.T) {
	testenv.Program(t, "cc")
	eachWay(t, map[string]string{"p.c": `#include <stdlib.h>
#include <string.h>
int main(int argc, char **argv) {
	char *volatile p = malloc(4);
	strcpy(p, argv[1]);
	if (argc == 2) free(p);
	p = 0;
}`}, `set -e; [ -e p ] || cc -g -fsanitize=address -o p p.c; ./p ok
		./p overflow 2>&1 | grep -om1 heap-buffer-overflow; ./p ok leak 2>&1 | grep -o "detected memory leaks"`,
		"heap-buffer-overflow\ndetected memory leaks\n")
}

func TestAChildThatEndsMakesNoFileSeemMissing(t *testing.T) {
	eachWay(t, map[string]string{"check.sh": `for i in $(seq 600); do : & for j in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15; do [ -f check.sh ] || echo missing; done
		case $i in *0) wait; esac; done`},
		"sh check.sh", "")
}

// A collection of the helper's garbage while it starts a program would hang it.
func TestThousandsOfLaunchesNeverHang(t *testing.T) {
	testenv.Program(t, "bash")
	s := proved(t, testOptions(t, Landlock))
	for range 3000 {
		bash(t, s, "echo")
	}
}
