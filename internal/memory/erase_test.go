package memory

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"baihu/internal/llm"
	"baihu/internal/store"
)

func wantNoTrace(t *testing.T, home, word string) {
	t.Helper()
	for _, path := range must(filepath.Glob(store.Path(home) + "*")) {
		if count := strings.Count(string(must(os.ReadFile(path))), word); count > 0 {
			t.Fatalf("%s holds %q %d times", filepath.Base(path), word, count)
		}
	}
}

func say(t *testing.T, m Memory, conversation string, texts ...string) {
	messages := make([]store.Message, len(texts))
	for i, text := range texts {
		messages[i].Message = llm.Message{Role: llm.User, Text: text}
	}
	if err := m.Store.Append(must(m.Store.Conversation(conversation)), llm.Usage{}, messages...); err != nil {
		t.Error(err)
	}
}

func noFiles() error { return nil }

// Rows of every size, moved and deleted, leave copies in free pages, within pages and at the ends of overflow chains.
func TestErasingAWornDatabaseLeavesNoTraceAndAllElseIntact(t *testing.T) {
	home, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	const secret = "the safe opens with qqzyxwv"
	m := open(t, home, secret)
	save(t, m, corpus(1, 3000)...)
	say(t, m, "other", corpus(4, 3000)...)
	var kept []string
	for i, text := range corpus(2, 600) {
		copies := 1 + random.IntN(1<<random.IntN(10))
		kept = append(kept, fmt.Sprintf("number%d %s", i, strings.Repeat(text+" ", 1+copies/4)))
		say(t, m, "kept", kept[i])
		say(t, m, "quoting", strings.Repeat(secret+" ", copies))
		say(t, m, "erased", strings.Repeat("jjponmlk ", copies)+text)
	}
	must(m.indexMessages(t.Context()))

	var beside sync.WaitGroup
	beside.Go(func() {
		for _, text := range corpus(3, 300) {
			say(t, m, "beside", text)
		}
	})
	check(t, m.Erase([]int64{1}))
	beside.Wait()
	wantNoTrace(t, home, "zyxwv")
	must(m.EraseConversation("erased", noFiles))
	wantNoTrace(t, home, "ponmlk")

	check(t, m.Store.CheckIntegrity())
	for i, message := range must(m.Store.Conversation("kept")).Messages {
		// The index is asked directly, since a search would first fill an emptied one, and hold up its turn.
		if message.Text != kept[i] || len(must(m.Store.Match(store.MessageWords, fmt.Sprint("number", i), 2))) != 1 {
			t.Fatalf("message %d has changed, or is not indexed", i)
		}
	}
	if len(must(m.Store.Conversation("beside")).Messages) != 300 {
		t.Error("a message that was stored meanwhile is lost")
	}
}

func TestErasingAgainAndAgainLeavesNoTraceInTheIndex(t *testing.T) {
	home := t.TempDir()
	m := open(t, home)
	save(t, m, corpus(1, 3000)...)
	for round := range 24 {
		switch round {
		case 3: // A batch larger than the index brings all of that to one level.
			save(t, m, corpus(2, 6000)...)
		case 20:
			var all []int64
			for _, note := range must(m.Store.EveryVersion()) {
				all = append(all, note.ID)
			}
			check(t, m.Erase(all))
		}
		notes := []store.Note{{Key: "k", Text: "opens with qqzyxwv"}, {Key: "k", Text: "opens with jjzyxwv"}}
		check(t, m.Save(notes))
		check(t, m.Erase([]int64{notes[0].ID}))
		wantNoTrace(t, home, "zyxwv")
	}
	check(t, m.Store.CheckIntegrity())
}

func TestErasingReachesTheIndexOfDeletedMessages(t *testing.T) {
	home := t.TempDir()
	const secret = "the safe opens with qqzyxwv"
	m := open(t, home, secret)
	say(t, m, "kept", corpus(1, 3000)...)
	say(t, m, "heartbeat-1", secret+" jjstale")
	say(t, m, "heartbeat-2", "quiet")
	must(m.indexMessages(t.Context()))
	// Earlier releases dropped old heartbeats like this, and left their words in the index.
	db := must(sql.Open("sqlite", store.Path(home)+"?_pragma=foreign_keys(1)"))
	must(db.Exec("DELETE FROM conversations WHERE name = 'heartbeat-1'"))
	check(t, db.Close())
	check(t, m.Erase([]int64{1}))
	wantNoTrace(t, home, "zyxwv")

	// The next message takes the ID of a deleted one, and none of its words.
	must(m.EraseConversation("heartbeat-2", noFiles))
	say(t, m, "kept", "jjfresh")
	for word, want := range map[string]int{"jjfresh": 1, "jjstale": 0} {
		if found := must(m.SearchConversations(t.Context(), word, nil, 5)); len(found) != want {
			t.Errorf("%s finds %+v", word, found)
		}
	}
}
