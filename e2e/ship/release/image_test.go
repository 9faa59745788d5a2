//go:build release && linux

package release

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

// build builds a target on stand-ins. That of distroless has its accounts and certificates, and no more.
func build(t *testing.T, target string) string {
	image := "localhost/baihu-test:" + target
	sh(t, `root=$(mktemp -d); trap 'rm -rf $root' EXIT
		chmod 755 $root; mkdir -p $root/etc/ssl/certs $root/home/nonroot; mkdir -m 1777 $root/tmp
		cp /etc/ssl/certs/ca-certificates.crt $root/etc/ssl/certs
		printf 'nobody:x:65534:65534::/nonexistent:/sbin/nologin\nnonroot:x:65532:65532::/home/nonroot:/sbin/nologin\n' >$root/etc/passwd
		podman image exists localhost/baihu-test-base ||
			tar -C $root -c . | podman import -q -c USER=65532 -c WORKDIR=/home/nonroot -c ENV=PATH=/usr/local/bin:/usr/bin:/bin - localhost/baihu-test-base
		podman --runtime runc build --network none --pull=never --format docker --layers=false --ulimit nofile=4096:4096 --ulimit nproc=8192:8192 \
			-v "$(go env GOROOT)":/usr/local/go:ro -v "$(go env GOMODCACHE)":/root/go/pkg/mod:ro -v "$(go env GOCACHE)":/root/.cache/go-build \
			--build-arg GO_BASE=$1 --build-arg TOOLS_BASE=$1 --build-arg BASE=localhost/baihu-test-base --build-arg VERSION=9.9.9 --target $2 -t $3 .`,
		debian(t), target, image)
	t.Cleanup(func() { _, _ = try(`podman rmi "$1"`, image) })
	return image
}

const locked = "--read-only --read-only-tmpfs=false --cap-drop all --security-opt no-new-privileges "

func volume(t *testing.T) string {
	name := sh(t, "podman volume create")
	t.Cleanup(func() { _, _ = try(`podman volume rm -f "$1"`, name) })
	return name
}

func onboard(t *testing.T, flags, image string, server *mt.Server) {
	sh(t, `echo $1 | `+podmanRun+`--rm -i $2 $3 onboard --provider openai --model test-model --api-url $4 --allow-private --no-test`,
		mt.DefaultKey, flags, image, server.URL)
}

func (c container) awaitHealth() {
	c.t.Helper()
	harness.Eventually(c.t, "the health check passes", func() bool { _, err := try(`podman healthcheck run "$1"`, c.id); return err == nil })
}

// post talks to the gateway on the tests' own loopback.
func post(t *testing.T, path, header, value, body string) (reply struct{ Token, Response string }) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://127.0.0.1:8080"+path, strings.NewReader(body))
	request.Header.Set(header, value)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", path, response.Status, err)
	}
	return reply
}

func TestD1Image(t *testing.T) {
	image := build(t, "minimal")
	server := mt.StartScript(t, func(r mt.Request) mt.Reply {
		if r.Last().Role == llm.Tool {
			return mt.Text("Written.")
		}
		return mt.Calls(mt.Call("file_write", `{"path":"note.txt","content":"from the image"}`))
	}, mt.Options{Key: mt.DefaultKey})

	t.Run("keeps its token and history", func(t *testing.T) {
		flags := locked + "-v " + volume(t) + ":/workspace"
		onboard(t, flags, image, server)
		c := start(t, flags, image)
		c.awaitHealth()
		log := sh(t, `podman logs "$1"`, c.id)
		harness.WantText(t, log, "No programs are installed", "listening on http://127.0.0.1:8080")
		_, code, _ := strings.Cut(log, "pairing code: ")
		bearer := "Bearer " + post(t, "/pair", "X-Pairing-Code", code[:6], "").Token
		harness.WantText(t, post(t, "/webhook", "Authorization", bearer, `{"message":"first words","conversation":"c"}`).Response, "Written.")
		harness.WantText(t, sh(t, `podman cp "$1":/workspace/workspace/note.txt - | tar -xO`, c.id), "from the image")
		status := sh(t, `cat /proc/$(podman inspect -f '{{.State.Pid}}' "$1")/status`, c.id)
		harness.WantText(t, status, "Uid:\t65534\t65534", "CapBnd:\t0000000000000000", "Seccomp:\t2")
		harness.WantText(t, c.exec("baihu", "version"), "9.9.9")
		harness.WantText(t, c.exec("baihu", "doctor", "--offline", "--json"), `"ok":true`, `"tier":"landlock"`)
		archive := t.TempDir() + "/backup"
		sh(t, `podman exec "$1" baihu backup - >"$2"`, c.id, archive)
		if status := sh(t, `podman stop "$1" &>/dev/null; podman inspect -f '{{.State.ExitCode}}' "$1"`, c.id); status != "0" {
			t.Errorf("it stops with %s", status)
		}

		restored := locked + "-v " + volume(t) + ":/workspace"
		sh(t, podmanRun+`--rm -i $1 $2 restore - <"$3"`, restored, image, archive)
		for _, flags := range []string{flags, restored} {
			c = start(t, flags+" -e BAIHU_ALLOW_PUBLIC_BIND=true", image, "daemon", "--host", "0.0.0.0")
			c.awaitHealth()
			post(t, "/webhook", "Authorization", bearer, `{"message":"again","conversation":"c"}`)
			requests := server.Requests()
			last := string(requests[len(requests)-1].Body)
			if harness.WantText(t, last, "first words"); strings.Contains(last, `"name":"shell"`) {
				t.Error("the shell is offered")
			}
			t.Log(sh(t, `grep -E 'VmRSS|VmHWM' /proc/$(podman inspect -f '{{.State.Pid}}' "$1")/status; podman stop "$1" &>/dev/null`, c.id))
		}
	})
	t.Run("adds only the binary", func(t *testing.T) {
		found := sh(t, `cd "$(podman image mount "$1")"; find . -type f -perm /6111; cd /; podman image unmount "$1" >/dev/null`, image)
		if found != "./usr/local/bin/baihu" {
			t.Errorf("it can run:\n%s", found)
		}
	})
	t.Run("says how to mend an unwritable volume", func(t *testing.T) {
		foreign := t.TempDir()
		for flags, fix := range map[string]string{
			"-v " + foreign + ":/workspace": "sudo chown -R 65534:65534", "-v " + volume(t) + ":/workspace:ro": "mount a writable volume",
		} {
			output, err := try(podmanRun+`--rm --timeout 60 $1 $2`, locked+flags, image)
			if harness.WantText(t, output, fix); err == nil {
				t.Error("it exits with 0")
			}
		}
	})
}

func TestToolsImageConfinesCommandsUnderTheDefaultSeccompProfile(t *testing.T) {
	image := build(t, "tools")
	server := mt.Start(t, firstTask()...)
	flags := locked + "-v " + volume(t) + ":/workspace"
	onboard(t, flags, image, server)
	c := start(t, flags, image)
	c.awaitHealth()
	harness.WantText(t, c.exec("baihu", "doctor", "--offline", "--json"), `"ok":true`, `"tier":"landlock"`)
	wantTaskDone(t, c.exec("sh", "-ec", "mkdir -p $HOME; cd /workspace/workspace;"+taskScript), server)
	if found := c.exec("sh", "-c", "find /usr -perm /6000 -type f"); found != "" {
		t.Errorf("these change their user: %s", found)
	}
}
