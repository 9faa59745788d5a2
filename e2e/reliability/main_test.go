//go:build linux

// Package reliability kills, starves and wears out the binary. docs/testing.md has the commands.
package reliability

import (
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"baihu/e2e/channels"
	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

var (
	long = flag.Bool("long", false, "run the crashes and the soak at full size")
	seed = flag.Uint64("seed", 1, "the seed of every random choice")
)

func TestMain(m *testing.M) { harness.Main(m) }

func size(quick, full int) int {
	if *long {
		return full
	}
	return quick
}

// roomy keeps the budgets out of the way. It follows a model's configuration.
const roomy = `[autonomy]
allowed_commands = ["sh"]
max_actions_per_hour = 1000000
max_tokens_per_day = 2000000000
`

// ledger has a line for each time that an action has run. Undo leaves its folder alone.
const ledger = "node_modules/ledger"

// obey is a model that does what the last line of the form "do VERB ID" says, and then answers "done ID.".
func obey(r mt.Request) mt.Reply {
	var verb, id string
	for _, message := range r.Messages {
		if at := strings.LastIndex(message.Text, "do "); at >= 0 && message.Role == llm.User {
			_, _ = fmt.Sscanf(message.Text[at:], "do %s %s", &verb, &id)
		}
	}
	call := func(tool string, arguments map[string]string) mt.Reply {
		encoded, _ := json.Marshal(arguments)
		return mt.Calls(mt.Call(tool, string(encoded)))
	}
	switch {
	case r.Last().Role == llm.Tool:
		return mt.Text("done " + id + ". " + r.Last().Text[:min(len(r.Last().Text), 600)])
	case verb == "act":
		return call("shell", map[string]string{"command": "sh act.sh " + id})
	case verb == "ask":
		return call("shell", map[string]string{"command": "env sh act.sh " + id})
	case verb == "help":
		return mt.Calls(mt.Call("delegate", fmt.Sprintf(`{"task":"do act %shelper","background":true}`, id)))
	case verb == "share":
		return call("delegate", map[string]string{"task": "do act " + id + "helper"})
	case verb == "write":
		return call("file_write", map[string]string{"path": "files/" + id[len(id)-1:], "content": contentOf(id)})
	case verb == "read":
		return call("file_read", map[string]string{"path": "act.sh"})
	}
	return mt.Text("done " + id + ".")
}

// contentOf is a file in which a missing or mixed part shows.
func contentOf(id string) string { return strings.Repeat(id+"\n", 1000) }

// site is an owner whose model obeys.
type site struct {
	*harness.Owner
	model *mt.Server
}

func newSite(t *testing.T) site { return settle(harness.NewOwner(t), obey) }

func settle(owner *harness.Owner, script mt.Script) site {
	s := site{owner, mt.StartScript(owner.T, script, mt.Options{Key: mt.DefaultKey, Unrecorded: true})}
	s.Configure(s.model.TOML(mt.OpenAI) + roomy)
	s.Write("act.sh", "echo $1 >>"+ledger+"\n")
	s.Write(ledger, "")
	return s
}

func order(conversation, verb, id string) string {
	return fmt.Sprintf(`{"conversation":%q,"message":"do %s %s"}`, conversation, verb, id)
}

// query returns the first column of a statement's rows.
func query(t testing.TB, path, statement string) (values []string) {
	t.Helper()
	db, err := sql.Open("sqlite", path+"?_busy_timeout=60000")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	rows, err := db.Query(statement)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	for rows.Next() {
		var value string
		if err := rows.Scan(&value); err != nil {
			t.Fatal(err)
		}
		values = append(values, value)
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return values
}

// connect adds a channel for each name, and must come before any other change to the configuration.
func (s site) connect(names ...string) (chats []channels.Chat) {
	private, sections := strconv.Quote(s.model.Address()), ""
	for _, name := range names {
		chat := channels.NewChat(s.T, name)
		chats, private, sections = append(chats, chat), private+", "+strconv.Quote(chat.Address), sections+chat.TOML
	}
	s.Configure("context_window = 2000000\n" + strings.Replace(s.model.TOML(mt.OpenAI), strconv.Quote(s.model.Address()), private, 1) + roomy + sections)
	return chats
}

func awaitShown(t testing.TB, chat channels.Chat, text string) {
	t.Helper()
	harness.Eventually(t, chat.Name+" shows "+text, func() bool { return strings.Contains(chat.Shown(), text) })
}
