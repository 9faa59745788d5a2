//go:build release && linux

package release

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

// taskScript has baihu mend a failing test in a new repository in the current folder.
const taskScript = `
	git config --global user.name Owner; git config --global user.email owner@example.com
	echo '{"scripts": {"test": "node test.js"}}' >package.json
	echo 'exports.sum = (a, b) => a - b' >sum.js
	echo "require('assert').equal(require('./sum').sum(2, 3), 5); console.log('all passed')" >test.js
	git init -q; git add .; git commit -qm Start
	baihu --workspace . agent -m 'fix the failing test and commit' </dev/null
	git log -1 --format='%an: %s'; node test.js`

func firstTask() []mt.Reply {
	return []mt.Reply{
		mt.Calls(mt.Call("shell", `{"command":"npm test"}`)),
		mt.Calls(mt.Call("file_search", `{"pattern":"sum = "}`)),
		mt.Calls(mt.Call("file_edit", `{"path":"sum.js","old_text":"a - b","new_text":"a + b"}`)),
		mt.Calls(mt.Call("shell", `{"command":"npm test 2>&1 | tail -20 && git commit -am 'Fix sum'"}`)),
		mt.Text("It is fixed."),
	}
}

func wantTaskDone(t *testing.T, output string, server *mt.Server) {
	t.Helper()
	harness.WantText(t, output, "It is fixed.", "Owner: Fix sum", "all passed")
	requests := server.Requests()
	harness.WantText(t, string(requests[len(requests)-1].Body), "AssertionError", "sum.js:1:", "all passed", "1 file changed")
}

// clone is a clone of what has been committed.
func clone(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "baihu")
	sh(t, `git clone -q "file://$PWD" "$1"`, dir)
	return dir
}

func (c container) asOwner(script string) string {
	c.t.Helper()
	return c.exec("su", "-", "owner", "-c", "set -e; PATH=~/go/bin:/usr/local/go/bin:$PATH\n"+script)
}

func (c container) onboardOwner(server *mt.Server) {
	c.asOwner("echo " + mt.DefaultKey + " | baihu onboard --provider openai --model test-model --allow-private --no-test --api-url " + server.URL)
}

func (c container) doFirstTask() {
	server := mt.Start(c.t, firstTask()...)
	c.onboardOwner(server)
	wantTaskDone(c.t, c.asOwner("mkdir project; cd project"+taskScript), server)
}

func TestGoInstallFromAClone(t *testing.T) {
	mounts := sh(t, `echo -v $(go env GOROOT):/usr/local/go:ro -v $(go env GOMODCACHE)/cache/download:/modules:ro`)
	c := start(t, mounts+" -v "+clone(t)+":/origin:ro", debian(t), "sleep", "infinity")
	c.exec("sh", "-ec", "useradd -m -s /bin/bash owner; cp -r /origin /srv/baihu; chown -R owner /srv/baihu")
	c.asOwner("git clone -q file:///srv/baihu; cd baihu; GOPROXY=file:///modules go install ./cmd/baihu; cd; rm -rf baihu")
	c.doFirstTask()
}

func TestReleaseAndItsPackages(t *testing.T) {
	dir := clone(t)
	sh(t, `cd "$1"; git remote set-url origin git@example.com:owner/baihu.git; goreleaser check; goreleaser release --snapshot --clean`, dir)
	sh(t, `cd "$1"/dist; sha256sum --quiet -c checksums.txt`, dir)
	sums := sh(t, `cat "$1"/dist/checksums.txt`, dir)
	for _, arch := range []string{"amd64", "arm64", "armv7", "riscv64"} {
		harness.WantText(t, sums, "linux_"+arch+".deb", "linux_"+arch+".rpm", "linux_"+arch+".tar.gz.sbom.json")
	}
	harness.WantText(t, sums, "darwin_arm64.tar.gz", "darwin_amd64.tar.gz", "windows_amd64.zip", "windows_arm64.zip")
	harness.WantText(t, sh(t, `cd "$1"/dist; cat *linux_amd64.tar.gz.sbom.json; tar -tf *linux_amd64.tar.gz; rpm -qlp *amd64.rpm`, dir),
		"modernc.org/sqlite", "completions/baihu.ps1", "/usr/bin/baihu", "/usr/share/zsh/site-functions/_baihu",
		"\ndocs/guides/mail.md", "/usr/share/doc/baihu/docs/guides/mail.md", "/usr/share/doc/baihu/CHANGELOG.md")
	t.Log(sh(t, `cd "$1"/dist; du -k --apparent-size baihu_linux_amd64*/baihu *amd64.deb`, dir))
	var release struct{ Version string }
	if metadata, err := os.ReadFile(filepath.Join(dir, "dist", "metadata.json")); err != nil || json.Unmarshal(metadata, &release) != nil {
		t.Fatal("no version: ", err)
	}

	// The root is empty, so it lacks the certificates that the rpm asks for.
	harness.WantText(t, sh(t, `r() { rpm --root "$root" --dbpath /db "$@"; }; root=$2
		r -i --nodeps "$1"/dist/baihu_*_linux_$(go env GOARCH).rpm; r -V --nodeps baihu
		chroot "$root" /usr/bin/baihu version
		r -e baihu; test ! -e "$root"/usr/bin/baihu`, dir, t.TempDir()), release.Version)

	c := start(t, "-v "+dir+"/dist:/dist:ro", debian(t), "sleep", "infinity")
	c.exec("sh", "-ec", "useradd -m -s /bin/bash owner; apt-get install -y /dist/baihu_*_linux_$(dpkg --print-architecture).deb")
	harness.WantText(t, c.asOwner("baihu version; . /usr/share/bash-completion/completions/baihu; complete -p baihu"), release.Version, "__start_baihu")
	c.doFirstTask()
}

func TestServiceUnderSystemd(t *testing.T) {
	c := start(t, "--systemd always --cap-add SYS_ADMIN --security-opt seccomp=unconfined -v "+harness.Binary+":/usr/local/bin/baihu:ro", debian(t), "/sbin/init")
	harness.Eventually(t, "systemd has started", func() bool { _, err := try(`podman exec "$1" loginctl`, c.id); return err == nil })
	// As on a real machine, there is a /proc with nothing mounted over it. The namespaces tier needs one.
	c.exec("sh", "-ec", "useradd -m -s /bin/bash owner; mkdir /mnt/proc; mount -t proc proc /mnt/proc")
	server := mt.StartScript(t, func(r mt.Request) mt.Reply {
		if last := r.Last(); last.Role == "tool" {
			return mt.Text(last.Text)
		}
		return mt.Calls(mt.Call("shell", `{"command":"npm test"}`))
	}, mt.Options{})
	c.onboardOwner(server)
	c.asOwner(`mkdir -p .baihu/workspace; cd .baihu/workspace
		echo '{"scripts": {"test": "echo in the $((6*7))nd; touch ../escaped; node -p 1+1 >two && chmod 600 two && cat two"}}' >package.json`)
	var bearer string
	wantBothTiers := func(t *testing.T) {
		t.Helper()
		for tier, refusal := range map[string]string{"namespaces": "Read-only file system", "landlock": "Permission denied"} {
			c.asOwner("baihu config set sandbox.tier " + tier)
			answer := post(t, "/webhook", "Authorization", bearer, `{"message":"test"}`).Response
			if harness.WantText(t, answer, "in the 42nd", refusal, "\n2"); strings.Contains(answer, "exit status") {
				t.Errorf("%s: %s", tier, answer)
			}
		}
	}

	harness.WantText(t, c.asOwner("baihu service install"), "The service is running", "sudo loginctl enable-linger")
	c.exec("loginctl", "enable-linger", "owner")
	if again := c.asOwner("baihu service install"); strings.Contains(again, "linger") {
		t.Error(again)
	}
	bearer = "Bearer " + post(t, "/pair", "X-Pairing-Code", c.asOwner("baihu pair new | tr -dc 0-9"), "").Token
	wantBothTiers(t)
	harness.WantText(t, c.asOwner(`systemd-analyze --user verify .config/systemd/user/baihu.service
		grep -E 'NoNewPrivs|Seccomp:' /proc/$(systemctl --user show -P MainPID baihu)/status
		systemctl --user kill -s KILL baihu; until [ $(systemctl --user show -P NRestarts baihu) = 1 ] && baihu health; do sleep 0.2; done
		baihu service stop; ! baihu service status; baihu service start; baihu service status`),
		"NoNewPrivs:\t1", "Seccomp:\t2", `its state is "dead"`, "The service is running")
	harness.WantText(t, c.asOwner(`baihu service uninstall; ! baihu health; find .config -name 'baihu*'; baihu secret list`), "no daemon is running\napi_key")

	c.asOwner("baihu service print --system >unit")
	c.exec("sh", "-ec", "cp ~owner/unit /etc/systemd/system/baihu.service; systemctl enable --now baihu")
	c.asOwner("until baihu health; do sleep 0.2; done")
	wantBothTiers(t)
	harness.WantText(t, c.asOwner("! baihu service install"), "running already")
}
