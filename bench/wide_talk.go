//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"baihu/internal/llm"
	"baihu/internal/modeltest"
	"baihu/internal/store"
)

// sentence is the ith of many that share common words, and has one word of its own.
func sentence(i int) string {
	words := strings.Fields("garden invoice meeting holiday printer recipe dentist server budget train library kitchen report")
	return fmt.Sprintf("The %s and the %s were discussed under reference ref%dx.", words[i%len(words)], words[i/7%len(words)], i)
}

func sentences(count int) []store.Message {
	messages := make([]store.Message, count)
	for i := range messages {
		messages[i] = store.Message{Message: llm.Message{Role: llm.Assistant, Text: sentence(i)}}
		if i%2 == 0 {
			messages[i].Role, messages[i].Typed = llm.User, len(messages[i].Text)
		}
	}
	return messages
}

// longConversation has, as one that grew by use does, a summary in place of all but its latest messages.
func longConversation(r *rig, size int) {
	const unsummarised, address = 100, "desk@example.com"
	name := telegramConversation
	var early int64
	r.fill(func(db *store.Store) {
		c := must(db.Conversation(name))
		messages := sentences(size)
		messages[0].Text, messages[0].Typed = "Write to "+address, len("Write to "+address)
		check(db.Append(c, llm.Usage{}, messages...))
		early = c.Messages[60].ID
		check(db.Summarise(c, size-unsummarised, "Many things were discussed."))
	})
	resumed := func() {
		if r.model.requestBytes < unsummarised*len(sentence(0)) {
			panic("the model was not shown the conversation")
		}
	}
	r.time("A turn, `agent -m`", flat, func() { r.ask(name); resumed() })
	r.time("Resuming it and a turn, terminal", flat, func() { r.chat(name, "Hello"); resumed() })
	channel := r.connectTelegram()
	defer channel.Close()
	mail := r.serveTools(1)
	defer mail.Close()
	r.configure("[mcp.mail]\nurl = %q\ntools.look_0 = { effect = \"write\", destinations = [\"query\"] }\n", mail.URL)
	r.serving(func() {
		r.time("A turn, Telegram", flat, func() { channel.turn(); resumed() })
		r.time("A turn, webhook", flat, func() { r.turn(name); resumed() })
		r.time("A turn, conversation API with events", flat, func() { consoleTurn(name); resumed() })
		messages := "/api/conversations/" + name + "/messages?parsed=true"
		r.get("The latest page, console", flat, messages, answer)
		r.get("An early page, console", flat, fmt.Sprint(messages, "&before=", early), "ref58x")
		search := func() { expect(request(http.MethodGet, "/api/search?search=garden+ref13x", ""), "ref13x") }
		r.once("The first search, which indexes", linear, search)
		r.time("A search, console", flat, search)
		send := func(want, to string) {
			r.calling(func(string) { r.turn(name) }, want, "mail__look_0", fmt.Sprintf(`{"query":%q}`, to))
		}
		r.time("A turn that sends to an address from the first message", flat, func() { send("found by 0", address) })
		r.time("A turn that is refused an address which nobody typed", flat, func() { send("not an address that the owner typed", "other@example.com") })
		r.time("A turn with `memory_recall`", flat, func() { r.calling(r.turn, "ref13x", "memory_recall", `{"query":"garden ref13x"}`) })
	})
}

func longReply(r *rig, kilobytes int) {
	const section = "## Findings\n\nThe **first** point has `code` and a [link](https://example.com/a), and goes on for a while in plain words.\n\n" +
		"- an item\n- another *item*\n\n| Name | Count |\n| --- | --- |\n| apples | 3 |\n\n```go\nfmt.Println(\"marker\")\n```\n\n"
	count := kilobytes * 1000 / len(section)
	reply := strings.Repeat(section, count)
	whole := func(shown string) {
		if got := strings.Count(shown, "marker"); got != count {
			panic(fmt.Sprintf("%d of %d sections were shown", got, count))
		}
	}
	r.preamble.Store(reply)
	r.time("Terminal", linear, func() { whole(r.chat(freshName(), "Hello")) })
	r.preamble.Store(strings.ReplaceAll(reply, "\n", " ")[len("## "):])
	r.time("Terminal, all on one line", linear, func() { whole(r.chat(freshName(), "Hello")) })
	r.preamble.Store("| Name | Count |\n| --- | --- |\n" + strings.Repeat("| marker | "+strings.Repeat("x ", len(section)/2-7)+"|\n", count) + "\n")
	r.time("Terminal, all in one table", linear, func() { whole(r.chat(freshName(), "Hello")) })
	r.preamble.Store(reply)
	channel := r.connectTelegram()
	defer channel.Close()
	r.serving(func() {
		r.time("Webhook", linear, func() {
			whole(webhook(freshName(), "Hello"))
		})
		r.time("OpenAI streaming", linear, func() { whole(streamCompletion(freshName())) })
		r.time("Conversation API with events", linear, func() { consoleTurn(freshName()) })
		body := string(must(json.Marshal(map[string]string{"text": reply})))
		r.time("Parsing it, console", linear, func() { whole(request(http.MethodPost, "/api/markdown", body)) })
		r.once("Telegram", linear, func() { whole(channel.turn()) })
	})
	for _, protocol := range modeltest.Protocols() {
		write(filepath.Join(r.state(), "config.toml"), "context_window = 2000000\n"+r.model.TOML(protocol))
		r.preamble.Store(reply)
		r.time("Pipe, provider "+string(protocol), linear, func() { whole(r.pipe("", r.message(freshName())...)) })
		r.preamble.Store("")
		r.time("As a call's argument, provider "+string(protocol), linear, func() {
			r.calling(r.ask, fmt.Sprint("wrote ", len(reply)), "file_write", fmt.Sprintf(`{"path":%q,"content":%q}`, freshName(), reply))
		})
	}
}

func longInput(r *rig, kilobytes int) {
	var lines strings.Builder
	for i := 0; lines.Len() < kilobytes*1000; i++ {
		lines.WriteString(sentence(i) + "\n")
	}
	text := strings.TrimSpace(lines.String())

	arrives := func(feature string, send func()) {
		r.time(feature, linear, func() {
			r.asked.Store("")
			send()
			expect(r.asked.Load().(string), text)
		})
	}
	arrives("Pipe", func() { expect(r.pipe(text, r.message(freshName())...), answer) })
	arrives("Pasted in the terminal", func() { r.chat(freshName(), "\x1b[200~"+text+"\x1b[201~") })
	r.serving(func() {
		arrives("Webhook", func() { webhook(freshName(), text) })
		arrives("OpenAI streaming", func() { expect(streamCompletion(text+freshName()), answer) })
	})
}
