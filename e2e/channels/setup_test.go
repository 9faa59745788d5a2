//go:build unix

package channels

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
	"baihu/internal/testenv"
)

func (w *world) configFile() string {
	content, _ := os.ReadFile(filepath.Join(w.user.State, "config.toml"))
	return string(content)
}

// enrol answers `baihu channel add` on a terminal, and sends the code.
func (w *world) enrol(from string, keep bool) {
	adding := w.user.Terminal("channel", "add", w.name)
	for _, credential := range w.credentials {
		if adding.Expect(credential[0], "): "); !keep {
			adding.Type(credential[1])
		}
		adding.Type("\r")
	}
	code := adding.Line("code: ")
	if w.name == "whatsapp" && w.daemon == nil {
		w.gateway.Store(new(adding.Line("listening on ")))
	} else if w.name != "whatsapp" {
		adding.Expect("connected as")
	}
	w.send(inbound{from: w.other, text: "AAAAAAAAAA"})
	if w.hasGroups {
		w.send(inbound{from: w.other, text: code, group: true, mention: true})
	}
	in := w.send(inbound{from: from, text: strings.ToLower(code)})
	adding.Expect(from + map[bool]string{true: " is now the owner", false: " can now use baihu"}[from == w.owner])
	w.want(adding.Wait(), 0, "the status")
	w.await("That is the code")
	w.want(strings.Contains(adding.Text(), w.token()), false, "the token was shown")
	if w.daemon != nil {
		w.deliver(in)
		w.send(inbound{from: w.other, text: code})
	}
}

func TestChannelAddLearnsTheOwner(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		w.user.Configure("# mine\ngateway.port = 0\n" + w.bare() + "[agent]\nmax_steps = 7\n")
		w.user.Pipe("wrong-token\n"+phoneID+"\nwrong-token\n", "channel", "add", w.name).Want(1, "nothing was stored")
		w.user.Run("channel", "add", w.name).Want(1, "docs/channels/"+w.name+".md")
		w.want(strings.Contains(w.configFile(), "token ="), false, "a token that failed was stored")

		w.enrol(w.owner, false)
		harness.WantText(t, w.configFile(), w.credentials[0][0]+` = "enc2:`, w.allowlist+" = "+list(w.owner))
		w.start()
		w.user.Run("channel", "doctor").Want(0, w.name+": ok")
		second := w.owner[:len(w.owner)-1] + "7"
		w.enrol(second, true)
		w.awaitState(list(w.owner, second))
		w.send(inbound{from: second, text: "me too"})
		w.await("echo: me too")
		w.want(len(w.model.Requests()), 1, "model calls")

		w.user.Run("channel", "remove", w.name).Want(0)
		harness.WantText(t, w.configFile(), "# mine", "[agent]\nmax_steps = 7")
		w.want(strings.Contains(w.configFile(), w.name), false, "the section is left")
		w.user.Run("channel", "list").Want(0, "There are none")
	})
}

func TestDoctorNamesScopesAndIntents(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newSlack)
	w.service.(*slack).scopes = "chat:write, files:write"
	w.configure("", w.owner)
	w.user.Run("channel", "doctor").Want(1, "im:history", "app_mentions:read", "files:read", "reactions:write")
	w = newWorld(t, newDiscord)
	w.configure("guild_id = 42\n", w.owner)
	w.user.Run("channel", "doctor").Want(1, "Message Content intent", "oauth2/authorize")
}

func TestTelegramAgainstAnIndependentEmulator(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.replies.Store("write", mt.Calls(guarded("a", "approved")))
	emulator := exec.CommandContext(t.Context(), testenv.Program(t, "node"), "testdata/emulator.cjs", w.token(), w.owner)
	emulator.Env = append(os.Environ(), "NODE_PATH="+filepath.Join(testenv.NodePackages(t), "node_modules"))
	var complaints bytes.Buffer
	emulator.Stderr = &complaints
	output, err := emulator.StdoutPipe()
	if err != nil || emulator.Start() != nil {
		t.Fatal("node does not start")
	}
	address := make([]byte, 64)
	if n, _ := output.Read(address); n > 0 {
		w.private = []string{strings.TrimSpace(string(address[:n]))}
		w.configure("", w.owner)
		w.user.Run("config", "set", "channels_config.telegram.api_url", "http://"+w.private[0]).Want(0)
		w.start()
	}
	if err := emulator.Wait(); err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	w.want(w.user.Read("a/.envrc"), "approved", "the file")
}
