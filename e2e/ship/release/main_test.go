//go:build release && linux

// Package release tests the images, the packages, the service and the manifests with the real tools.
// CONTRIBUTING.md says what it needs. A missing tool is a failure.
package release

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/sandbox"
)

const isolated = "BAIHU_TEST_ISOLATED"

// TestMain moves into a network that has only loopback, which the containers then share.
func TestMain(m *testing.M) {
	if os.Getenv(isolated) != "" {
		if err := sandbox.RaiseLoopback(); err != nil {
			panic(err)
		}
		harness.Main(m)
		return
	}
	self := exec.Command(os.Args[0], os.Args[1:]...)
	self.Env, self.Stdout, self.Stderr = append(os.Environ(), isolated+"=1", "GOPROXY=off", "CGO_ENABLED=0"), os.Stdout, os.Stderr
	self.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if err := self.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "the release tests, which must run as root:", err)
		os.Exit(1)
	}
}

const checkout = "../../.."

// try runs a shell script in the checkout. Its arguments are $1 and so on.
func try(script string, args ...string) (string, error) {
	cmd := exec.CommandContext(context.Background(), "bash", append([]string{"-euo", "pipefail", "-c", script, "script"}, args...)...)
	cmd.Dir = checkout
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func sh(t *testing.T, script string, args ...string) string {
	t.Helper()
	output, err := try(script, args...)
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", script, args, err, output)
	}
	return output
}

// debian returns the name of an image made of the Debian system in BAIHU_TEST_ROOTFS and this machine's Node.
func debian(t *testing.T) string {
	const name = "localhost/baihu-test-debian"
	sh(t, `podman image exists $1 && exit
		prefix=$(dirname "$(dirname "$(realpath "$(command -v node)")")")
		root=$(mktemp -d); trap 'rm -rf $root' EXIT
		cp -a "${BAIHU_TEST_ROOTFS:?see CONTRIBUTING.md}/." $root
		mkdir -p $root/usr/local/lib/node_modules
		cp $prefix/bin/node $root/usr/local/bin && cp -r $prefix/lib/node_modules/npm $root/usr/local/lib/node_modules
		ln -s ../lib/node_modules/npm/bin/npm-cli.js $root/usr/local/bin/npm
		: >$root/etc/apt/sources.list
		tar -C $root -c . | podman import -q -c ENV=PATH=/usr/local/go/bin:/usr/local/bin:/usr/sbin:/usr/bin - $1`, name)
	return name
}

// container is one that podman runs on the tests' loopback.
type container struct {
	t  *testing.T
	id string
}

const podmanRun = "podman --runtime runc run --network host --ulimit nofile=1024:1024 --ulimit nproc=8192:8192 "

func start(t *testing.T, flags string, args ...string) container {
	t.Helper()
	file := filepath.Join(t.TempDir(), "id")
	t.Cleanup(func() { _, _ = try(`podman rm -f -v -t 0 "$(cat "$1")"`, file) })
	sh(t, podmanRun+`-d --cidfile "$@"`, append(append([]string{file}, strings.Fields(flags)...), args...)...)
	return container{t, sh(t, `cat "$1"`, file)}
}

func (c container) exec(args ...string) string {
	c.t.Helper()
	return sh(c.t, `podman exec "$@"`, append([]string{c.id}, args...)...)
}

func TestWorkflowsAndComposeFileAreValid(t *testing.T) {
	sh(t, "actionlint")
	harness.WantText(t, sh(t, "docker-compose -f deploy/compose.yaml config"), "read_only: true", "- ALL", "host_ip: 127.0.0.1", "target: minimal")
}
