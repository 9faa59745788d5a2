//go:build unix

package channels

import (
	"os"
	"strings"
	"testing"

	mt "baihu/internal/modeltest"
)

func TestNoticesReachTheOwnerOnceAndNobodyElse(t *testing.T) {
	const blind, broken = "cannot see pictures", "MCP server gone"
	gif := []byte("GIF89a\x01\x00\x01\x00\x80\x00\x00\x00\x00\x00\xff\xff\xff,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x01L\x00;")
	eachService(t, func(_ *testing.T, w *world) {
		w.replies.Store("look\n\n[attached file, saved as attachments/a.gif (34 bytes)]", mt.Reply{Status: 400, Error: "unknown variant image_url"})
		w.configure("[mcp.gone]\ncommand = ['no-such-program']\n", "*", w.owner)
		w.start()
		w.send(inbound{from: w.other, text: "a guest"})
		w.await("echo: a guest")
		// What a group's turn finds out waits for the owner's own chat.
		picture := inbound{text: "look", file: &attachment{name: "a.gif", data: gif}, group: w.hasGroups, mention: w.hasGroups, thread: w.hasGroups}
		w.send(picture)
		if w.await("A picture was left out"); w.hasGroups {
			w.want(strings.Count(w.shown(), "no-such-program")+strings.Count(w.shown(), blind), 0, "notices in the group")
		}
		w.settle()
		for range 2 { // Each start tries the server again.
			w.daemon.Signal(os.Interrupt)
			w.start()
			w.settle()
		}
		w.want(strings.Count(w.shown(), blind), 1, "notices of the picture")
		w.want(strings.Count(w.shown(), broken), 1, "notices of the server")
		w.want(strings.Contains(w.shown(), "unknown variant"), !w.hasGroups, "the service's words")
	})
}

func TestOnlyTheOwnerSeesWhatATurnWaitsFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	busy := func(text string) {
		replies := mt.Replies(mt.Reply{Status: 503, Error: "busy with " + text, RetryAfter: "3"}, mt.Text("at last, "+text))
		w.replies.Store(text, func() mt.Reply { return replies(mt.Request{}) })
	}
	busy("theirs")
	busy("mine")
	w.run("*", w.owner)
	w.send(inbound{from: w.other, text: "theirs"})
	w.say("mine")
	w.await("busy with mine")
	w.want(strings.Contains(w.shown(), "busy with theirs"), false, "a guest's notice")
	w.await("at last, theirs")
}
