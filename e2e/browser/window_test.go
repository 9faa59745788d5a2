//go:build linux

package browser

import (
	"bufio"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/testenv"
)

func TestSigningInByHandIsKept(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "Xvfb")
	o := newOwner(t, setup{pages: map[string]string{
		"club.example/in": `<script>document.cookie = "id=7"; localStorage.token = "t"; fetch("/done")</script>`,
		"club.example/":   `<script>document.write("as " + document.cookie + "/" + localStorage.token)</script>`,
	}})
	o.Run("browser", "login", "club.example").Want(1, "no screen", "--username")
	screen := exec.Command("Xvfb", "-displayfd", "1", "-nolisten", "tcp")
	numbers, err := screen.StdoutPipe()
	if err != nil || screen.Start() != nil {
		t.Fatal("Xvfb did not start")
	}
	t.Cleanup(func() { _ = screen.Process.Signal(syscall.SIGTERM); _ = screen.Wait() })
	number, _ := bufio.NewReader(numbers).ReadString('\n')
	o.Env = append(o.Env, "DISPLAY=:"+strings.TrimSpace(number))
	p := o.Terminal("browser", "login", "http://club.example/in")
	p.Expect("press Enter")
	harness.Eventually(t, "the page has run", func() bool { return strings.Contains(o.sent(), "/done") })
	if p.Type("\r"); p.Wait() != 0 {
		t.Fatal(p.Text())
	}
	o.Run("browser", "allow", "club.example").Want(0)
	o.say("who am I?", open("http://club.example/", "as id=7/t"))
}
