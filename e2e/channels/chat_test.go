//go:build unix

package channels

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

func TestN7MarkupIsConvertedAndPingsNobody(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		w.replies.Store("format", mt.Text("**bold** and [text](https://example.com/a_b) ![pic](https://example.com/p.png)\n\n"+
			"@everyone <!channel> <@U012AB3CD> @someone [you](tg://user?id=1) <b>1 & 2</b> me@example.com"))
		w.run(w.owner)
		w.say("format")
		reply := w.await("bold")
		harness.WantText(t, reply.raw, map[string]string{
			"telegram": `<b>bold</b> and <a href="https://example.com/a_b">text</a>`, "discord": "**bold** and [text](<https://example.com/a_b>)",
			"slack": "*bold* and <https://example.com/a_b|text>", "whatsapp": "*bold* and text (https://example.com/a_b)",
		}[w.name])
		harness.WantText(t, reply.text, "<!channel>", "<b>1 & 2</b> me@example.com")
	})
}

// longReply has a block of code across several cuts, and characters of two UTF-16 units.
func longReply(lines int) (text string, want []string) {
	for i := range lines {
		want = append(want, fmt.Sprintf("if a < %d && b { say(\"😀😀 漢字 number\") }", i))
	}
	return "Start.\n\n```go\n" + strings.Join(want, "\n") + "\n```\n\nThe end.", want
}

func (w *world) wantEachOnce(lines []string) {
	w.t.Helper()
	w.await("The end.")
	rest := w.shown()
	for _, line := range lines {
		w.want(strings.Count(w.shown(), line), 1, "copies of "+line)
		_, after, found := strings.Cut(rest, line)
		w.want(found, true, "the order at "+line)
		rest = after
	}
}

func TestALongReplyIsSplitAndWaitsOutARateLimit(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		text, lines := longReply(400)
		w.replies.Store("long", mt.Text(text))
		w.limitAt.Store(2)
		w.run(w.owner)
		w.say("long")
		w.wantEachOnce(lines)
		w.want(w.attempted.Load(), int64(len(w.all())+1), "attempts")
	})
}

func TestCommands(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		w.replies.Store("hang", mt.Reply{Hang: true})
		w.run(w.owner)
		w.say("/help")
		harness.WantText(t, w.await("my commands").text, "stop", "new", "status", "cost")
		w.say("/stop")
		w.await("Nothing is running")
		w.settle()
		w.say("/cost")
		harness.WantText(t, w.await("This conversation:").text, "Today", "$5.00")

		w.say("hang")
		w.say("waiting")
		harness.Eventually(t, "the model is asked", func() bool { return len(w.asked("hang")) > 0 })
		w.say("!status")
		harness.WantText(t, w.await("Level: supervised").text, mt.DefaultModel, "1 waiting")
		w.say("/new")
		w.say("afresh")
		w.await("echo: afresh")
		w.want(len(w.asked("afresh")[0].Messages), 1, "messages after /new")
		w.send(inbound{file: &attachment{name: "never-arrives.txt"}})
		w.say("waiting behind a download")
		harness.Eventually(t, "the download hangs", func() bool { return w.downloads.Load() > 0 })
		w.say("/stop")
		w.awaitShown("Stopped.", 2)
		w.say("/etc/hosts is no command")
		w.await("echo: /etc/hosts")
		w.want(len(w.asked("waiting")), 0, "answers to what was dropped")
	})
}

func TestProgressIsOneMessageThatGoesAway(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		w.user.Write("one.txt", "first")
		w.user.Write("two.txt", "second")
		after := func(release chan struct{}, reply mt.Reply) func() mt.Reply {
			return func() mt.Reply {
				select {
				case <-release:
				case <-t.Context().Done():
				}
				return reply
			}
		}
		second, last := make(chan struct{}), make(chan struct{})
		w.replies.Store("work", mt.Calls(call("file_read", object{"path": "one.txt"})))
		w.replies.Store("first", after(second, mt.Calls(call("file_read", object{"path": "two.txt"}))))
		w.replies.Store("second", after(last, mt.Text("Finished.")))
		w.run(w.owner)
		w.say("work")
		harness.Eventually(t, "typing is shown", func() bool { return w.typing.Load() > 0 })
		if w.edits {
			w.await("file_read one.txt")
		}
		if close(second); w.edits {
			w.want(w.await("file_read two.txt").id, "1", "the progress message")
			w.crash()
			w.start()
		}
		close(last)
		w.await("Finished.")
		harness.Eventually(t, "only the answer is left", func() bool {
			left := 0
			for _, m := range w.all() {
				if !m.deleted {
					left++
				}
			}
			return left == 1
		})
	})
}

var png = []byte("\x89PNG\r\n\x1a\n picture")

func TestAttachments(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		w.user.Write("attachments/notes.txt", "mine")
		w.run(w.owner)
		w.send(inbound{text: "look", file: &attachment{name: "a.png", data: png}})
		w.say("and then")
		w.await("echo: and then")
		history := w.asked("and then")[0].Messages
		w.want(len(history), 3, "messages in order")
		harness.WantText(t, string(w.asked("look")[0].Body), "data:image/png;base64,iVBORw0KGgogcGljdHVyZQ==")

		for name, saved := range map[string]string{"../../notes.txt": "notes-2.txt", ".envrc": "envrc", "mise.toml": "mise.toml.txt", "-rf $(x).sh": "rf___x_.sh"} {
			w.send(inbound{file: &attachment{name: name, data: []byte(name)}})
			w.await("attachments/" + saved)
			w.want(w.user.Read("attachments/"+saved), name, "the saved file")
		}
		w.want(w.user.Read("attachments/notes.txt"), "mine", "the file that was there")

		downloads := w.downloads.Load()
		w.send(inbound{file: &attachment{name: "big.zip", size: 21 << 20}})
		w.await("too large")
		w.send(inbound{sticker: true})
		w.await("cannot read that kind")
		w.want(w.downloads.Load(), downloads, "downloads")
		w.send(inbound{file: &attachment{name: "fits.zip", data: make([]byte, 64)}})
		w.await("fits.zip")

		w.user.Run("config", "set", "autonomy.level", "readonly").Want(0)
		w.send(inbound{file: &attachment{name: "late.txt", data: []byte("x")}})
		w.await("readonly")
		w.want(w.user.Read("attachments/late.txt"), "", "a file saved at readonly")
	})
}

func TestVoiceNotesOutliveWhisper1(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		transcriber := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if _, file, err := r.FormFile("file"); err != nil || file.Size > 2 {
				answer(out, http.StatusOK, object{"error": "failed to read audio data"})
				return
			}
			answer(out, http.StatusOK, object{"text": "heard by " + r.FormValue("model")})
		}))
		t.Cleanup(transcriber.Close)
		w.private = []string{transcriber.Listener.Addr().String()}
		w.configure(fmt.Sprintf("[transcription]\napi_url = %q\n", transcriber.URL), w.owner)
		w.start()
		w.send(inbound{file: &attachment{name: "voice.ogg", data: []byte("me"), voice: true}})
		w.await("heard by gpt-transcribe")
		w.send(inbound{file: &attachment{name: "voice.ogg", data: []byte("noise"), voice: true}})
		w.await("failed to read audio data")
	})
}

func TestALargePictureIsShownScaled(t *testing.T) {
	var photo bytes.Buffer
	_ = jpeg.Encode(&photo, image.NewGray(image.Rect(0, 0, 3000, 30)), nil)
	photo.Write(make([]byte, 4<<20))
	eachService(t, func(_ *testing.T, w *world) {
		w.run(w.owner)
		w.send(inbound{text: "look", file: &attachment{name: "a.jpg", data: photo.Bytes()}})
		w.await("attachments/a.jpg")
		header, _ := jpeg.DecodeConfig(bytes.NewReader(w.asked("look")[0].Last().Images[0].Data))
		w.want(header.Width, 2000, "the width")
	})
}

func TestN6OnlyTheOwnersOwnVoiceIsTheirWords(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		transcriber := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			file, _, err := r.FormFile("file")
			if err != nil || r.URL.Path != "/v1/audio/transcriptions" || r.FormValue("model") != "whisper-1" || r.Header.Get("Authorization") != "Bearer voice-key-123" {
				answer(out, http.StatusBadRequest, nil)
				return
			}
			sound, _ := io.ReadAll(file)
			answer(out, http.StatusOK, object{"text": "heard " + string(sound)})
		}))
		t.Cleanup(transcriber.Close)
		w.private = []string{transcriber.Listener.Addr().String()}
		w.configure(fmt.Sprintf("[transcription]\napi_url = %q\napi_key = \"voice-key-123\"\n", transcriber.URL), w.owner)
		w.start()
		w.send(inbound{file: &attachment{name: "voice.ogg", data: []byte("me"), voice: true}})
		w.send(inbound{file: &attachment{name: "voice.ogg", data: []byte("them"), voice: true}, forwarded: true})
		w.await("heard them")
		w.want(w.typed(), "heard me|", "the owner's words")
	})
}

func TestSendFile(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		content := "a,b\r\n\x00\xff"
		w.user.Write("out/report.csv", content)
		w.user.Write("leak.txt", "token="+w.token())
		harness.WriteFile(t, w.user.Home+"/decoy.txt", "decoy", 0o600)
		for _, path := range []string{"out/report.csv", "leak.txt", "../../decoy.txt", "big.bin"} {
			w.replies.Store(path, mt.Calls(call("send_file", object{"path": path, "caption": "the **figures**"})))
		}
		w.run(w.owner)
		in := w.say("out/report.csv")
		w.await("on its way")
		sent := w.await("report.csv")
		w.want(string(sent.file), content, "the file")
		w.want(sent.chat, w.chatOf(in), "its chat")
		w.await("figures")
		w.say("leak.txt")
		w.await("holds one of baihu's credentials")
		w.user.Run("audit", "--outcome", "refused").Want(0, "leak.txt", "S6")
		w.say("../../decoy.txt")
		w.await("F1")
		for _, m := range w.all() {
			w.want(m.file == nil || bytes.Equal(m.file, sent.file), true, "no other file is sent")
		}
		if w.name == "discord" {
			w.user.Write("big.bin", strings.Repeat("x", 10<<20+1))
			w.say("big.bin")
			w.await("big.bin could not be sent")
			w.awaitState(`"undelivered":1`)
		}
	})
}

func TestATelegramAlbumIsOneMessage(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	for _, caption := range []string{"compare", "", ""} {
		w.send(inbound{text: caption, file: &attachment{name: "a.png", data: png}})
	}
	w.run(w.owner)
	w.await("echo: compare")
	w.want(strings.Count(string(w.asked("compare")[0].Body), "data:image/png"), 3, "pictures")
}

func TestStatusShowsWhatIsInForceAfterAFaultyEdit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.configure("[autonomy]\nlevel = 'full'\n", w.owner)
	w.start()
	mistyped := strings.NewReplacer(`default_provider = "`, `default_provider = "x`, mt.DefaultModel, "never-asked").Replace(w.bare()) + w.settings(w.owner)
	for i, level := range []string{"readonly", "full"} {
		w.user.Configure(mistyped + "[autonomy]\nlevel = '" + level + "'\n")
		w.say("/status")
		w.awaitShown("Level: readonly", i+1)
	}
	harness.WantText(t, w.shown(), mt.DefaultModel, "has a fault")
	w.replies.Store("write", mt.Calls(call("file_write", object{"path": "a.txt", "content": "x"})))
	w.say("write")
	harness.WantText(t, w.await("result: ").text, "readonly")
}

func TestFileGoesOutWhileTheTurnGoesOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.user.Write("early.txt", "early")
	w.replies.Store("send it", mt.Calls(call("send_file", object{"path": "early.txt"})))
	w.replies.Store("early.txt (5 bytes) is on its way to the chat", mt.Reply{Hang: true})
	w.run(w.owner)
	w.say("send it")
	harness.Eventually(t, "the file has come", func() bool {
		return slices.ContainsFunc(w.all(), func(m posted) bool { return string(m.file) == "early" })
	})
}
