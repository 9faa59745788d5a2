//go:build linux

package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	encoding "encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"baihu/internal/audit"
	"baihu/internal/llm"
	"baihu/internal/memory"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// extendAudit chains records on in one transaction, since the log would take minutes to lock and sync for
// each. `audit verify` proves that they are what it would have written.
func extendAudit(home string, count int) {
	db := must(sql.Open("sqlite", store.Path(home)))
	defer db.Close()
	var id int64
	var previous []byte
	check(db.QueryRow("SELECT id, mac FROM audit ORDER BY id DESC LIMIT 1").Scan(&id, &previous))
	mac := hmac.New(sha256.New, must(os.ReadFile(audit.AnchorPath(home)))[:sha256.Size])
	tx := must(db.Begin())
	insert := must(tx.Prepare("INSERT INTO audit (id, time, turn, conversation, sender, tool, target, outcome, rule, reason, tokens, micro_usd, mac) " +
		"VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, ?)"))
	for i, now := 0, time.Now().UnixMilli(); i < count; i++ {
		id++
		texts := []string{fmt.Sprint("turn", i/5), fmt.Sprint("talk", i/100), "terminal", "file_read", fmt.Sprintf("notes/ref%dx.txt", i), "allowed", "F1", "the path is allowed"}
		message := must(encoding.Append(nil, encoding.BigEndian, []int64{id, now, 0, 0}))
		for _, text := range append([]string{string(previous)}, texts...) {
			message = append(encoding.BigEndian.AppendUint32(message, uint32(len(text))), text...)
		}
		mac.Reset()
		mac.Write(message)
		previous = mac.Sum(nil)
		must(insert.Exec(id, now, texts[0], texts[1], texts[2], texts[3], texts[4], texts[5], texts[6], texts[7], previous))
	}
	check(tx.Commit())
}

func longAudit(r *rig, size int) {
	write(filepath.Join(r.workspace, "notes.txt"), sentence(7))
	read := func(turn func(string)) { r.calling(turn, "ref7x", "file_read", `{"path":"notes.txt"}`) }
	read(r.ask)
	extendAudit(r.state(), size)
	r.time("One more action, `agent -m`", flat, func() { read(r.ask) })
	r.time("`audit`", flat, func() { r.cli(fmt.Sprintf("ref%dx", size-1), "audit") })
	r.time("`audit --turn`, an old one", flat, func() { r.cli("ref7x", "audit", "--turn", "turn1") })
	r.time("`audit --conversation`, an old one", flat, func() { r.cli("ref107x", "audit", "--conversation", "talk1") })
	r.time("`audit --outcome refused`, of which there are none", flat, func() { r.cli("[]", "audit", "--outcome", "refused", "--json") })
	r.time("`audit --tool`, one never used", flat, func() { r.cli("[]", "audit", "--tool", "web_search", "--json") })
	r.time("`audit --search`", linear, func() { r.cli("ref7x", "audit", "--search", "ref7x") })
	r.time("`audit verify`", linear, func() { r.cli("is intact", "audit", "verify") })
	r.time("`status`", flat, func() { r.cli(r.workspace, "status") })
	r.serving(func() {
		r.time("One more action, webhook", flat, func() { read(r.turn) })
		r.get("An old page, console", flat, "/api/audit?before=200", "ref170x")
		r.get("The status, console", flat, "/api/status", r.workspace)
	})
}

func manyNotes(r *rig, size int) {
	r.fill(func(db *store.Store) {
		notes := make([]store.Note, size)
		for i := range notes {
			notes[i] = store.Note{Text: sentence(i), Author: store.ByOwner}
		}
		check(memory.Memory{Store: db}.Save(notes))
	})
	const question = "What was said of the garden under ref13x?"
	r.time("A turn with recall, `agent -m`", flat, func() {
		r.cli(answer, "agent", "-m", question, "--conversation", freshName())
		expect(r.asked.Load().(string), sentence(13))
	})
	r.time("`memory search`", flat, func() { r.cli("ref13x", "memory", "search", "garden ref13x") })
	r.time("`memory search`, common words only", flat, func() { r.cli("garden", "memory", "search", "garden invoice discussed") })
	r.time("`memory add`", flat, func() { r.cli("Saved", "memory", "add", "A fact about "+freshName()) })
	r.time("`memory list`, of them all", linear, func() { r.cli("A fact", "memory", "list") })
	r.time("`memory export`", linear, func() { r.cli("ref13x", "memory", "export") })
	r.once("`memory forget`, which reads the whole database", linear, func() { r.cli("Erased", "memory", "forget", "100") })
	r.serving(func() {
		r.time("A turn with `memory_store`, webhook", flat, func() {
			r.calling(r.turn, "saved as", "memory_store", fmt.Sprintf(`{"content":"A fact about %s"}`, freshName()))
		})
		r.get("A search, console", flat, "/api/notes?search=garden+ref13x", "ref13x")
	})
}

// inParallel lets the store share transactions between many small writes.
func inParallel(count int, add func(i int)) {
	const writers = 200
	var group sync.WaitGroup
	for first := range writers {
		group.Go(func() {
			for i := first; i < count; i += writers {
				add(i)
			}
		})
	}
	group.Wait()
}

func manyConversations(r *rig, size int) {
	r.fill(func(db *store.Store) {
		inParallel(size, func(i int) {
			check(db.Append(&store.Conversation{Name: fmt.Sprint("talk", i)}, llm.Usage{Input: 10, Output: 2}, sentences(4)...))
		})
	})
	r.time("A new one, `agent -m`", flat, func() { r.ask(freshName()) })
	r.time("A new one, terminal", flat, func() { r.chat(freshName(), "Hello") })
	r.time("`status`", flat, func() { r.cli(r.workspace, "status") })
	r.time("`backup`", linear, func() {
		path := filepath.Join(r.home, freshName())
		r.cli(path, "backup", path)
	})
	channel := r.connectTelegram()
	defer channel.Close()
	r.serving(func() {
		r.time("A new one, webhook", flat, func() { r.turn(freshName()) })
		r.time("A new one, OpenAI streaming", flat, func() { expect(streamCompletion(freshName()), answer) })
		r.time("A turn, Telegram", flat, func() { channel.turn() })
		r.time("A turn that sets a reminder", flat, r.remind)
		r.get("The list, console", flat, "/api/conversations", `"title":"Hello"`)
		r.get("The spending, console", flat, "/api/spending", "input_tokens")
		r.get("`/metrics`", flat, "/metrics", "baihu_")
	})
}

func (r *rig) remind() {
	r.calling(r.turn, "added schedule", "schedule", `{"action":"add","kind":"reminder","text":"Water the plants","at":"5h"}`)
}

func manyStanding(r *rig, size int) {
	r.fill(func(db *store.Store) {
		grants := slices.Repeat([]policy.Grant{{Kind: policy.RunProgram, Subject: "uname"}}, size)
		for i := 1; i < size; i++ {
			grants[i].Subject = fmt.Sprint("program", i)
		}
		check(db.AddGrants(r.workspace, grants))
		inParallel(size, func(i int) {
			check(db.AddJob(&store.Job{
				Kind: store.Reminder, Text: sentence(i), Cron: "0 9 * * *", Zone: "UTC", Author: store.ByOwner,
				Due: time.Now().Add(time.Hour), Planned: time.Now(),
			}, size, nil))
		})
	})
	r.time("`policy check` of a granted program", flat, func() { r.cli("allow", "policy", "check", "uname") })
	r.time("`grants list`", linear, func() { r.cli("program7", "grants", "list") })
	r.time("`cron list`", linear, func() { r.cli("ref7x", "cron", "list") })
	r.time("`cron snooze`", flat, func() { r.cli("snoozed", "cron", "snooze", "7", "2h") })
	r.time("Starting and stopping the daemon", flat, func() {
		s := r.start()
		s.stop()
		r.count(s.Cmd)
	})
	r.serving(func() {
		r.time("A turn that runs a granted program", flat, func() { r.calling(r.turn, "Linux", "shell", `{"command":"uname"}`) })
		r.time("A turn that sets a reminder", flat, r.remind)
		r.time("A turn with a helper", flat, func() { r.calling(r.turn, answer, "delegate", `{"task":"Hello"}`) })
		r.get("The grants, console", linear, "/api/grants", "program7")
		r.get("The schedules, console", linear, "/api/schedules", "ref7x")
	})
}
