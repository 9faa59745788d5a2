package console_test

import (
	"database/sql"
	"fmt"
	"testing"
	"time"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	"baihu/internal/store"
)

func TestPairChatApproveUndoReloadAndRevoke(t *testing.T) { everywhere(t, "journey.cjs", nil) }

func TestN7HostileTextStaysInert(t *testing.T) { everywhere(t, "inert.cjs", nil) }

func TestDroppedConnectionsTabsAndLockout(t *testing.T) { everywhere(t, "trouble.cjs", nil) }

func TestNothingTypedIsLost(t *testing.T) { everywhere(t, "unsent.cjs", nil) }

// BAIHU_TEST_SEED picks another mix.
func TestEachMessageRunsOnceOrComesBackWhole(t *testing.T) { everywhere(t, "mix.cjs", nil) }

func TestViewsKeepUp(t *testing.T) { everywhere(t, "current.cjs", nil) }

func TestJobsOutputHeldFilesAndDownloads(t *testing.T) { everywhere(t, "work.cjs", nil) }

func TestMailPeopleAndPicturesAreShownAsTheyAre(t *testing.T) {
	t.Parallel()
	owner := harness.NewOwner(t)
	addConversation(owner, "large", 4)
	addRecords(owner, 1)
	must(t, openStore(owner).AddReversal(owner.Workspace, &store.Reversal{
		Change: store.Change{Turn: "t0", Time: time.Now(), Conversation: "large"}, Account: "mail.home", Summary: "filed", Data: []byte("{}"),
	}))
	owner.Run("memory", "add", "Likes giraffes").Want(0)
	execute(owner, "UPDATE notes SET audience = 'telegram 222'")
	chromium.browse(owner, "others.cjs")
}

// It speaks to the browser in Chromium's own protocol.
func TestInstallsAndNotifies(t *testing.T) { chromium.browse(harness.NewOwner(t), "notify.cjs") }

// With BAIHU_TEST_SCREENSHOTS naming a folder, it saves a picture of each view there.
func TestEveryViewIsAccessible(t *testing.T) {
	everywhere(t, "views.cjs", func(owner *harness.Owner) {
		openStore(owner)
		for day := 1; day < 30; day++ {
			execute(owner, "INSERT INTO spending VALUES (?, 1, 1, 0, ?)", time.Now().AddDate(0, 0, -day).Format(time.DateOnly), day*day*37%23*61_000)
		}
	})
}

func TestLargeThingsArePaged(t *testing.T) {
	everywhere(t, "paging.cjs", func(owner *harness.Owner) {
		for i := range 60 {
			addConversation(owner, fmt.Sprint("small", i), 1)
		}
		execute(owner, "UPDATE conversations SET title = name")
		addConversation(owner, "large", 400)
		addRecords(owner, 120)
	})
}

func BenchmarkInChromium(b *testing.B) {
	for _, size := range []struct{ messages, records int }{{50, 50}, {5000, 100_000}} {
		b.Run(fmt.Sprintf("%d messages, %d records", size.messages, size.records), func(b *testing.B) {
			owner := harness.NewOwner(b)
			addConversation(owner, "large", size.messages)
			addRecords(owner, size.records)
			b.Log("\n" + chromium.browse(owner, "opening.cjs"))
			b.ReportMetric(0, "ns/op")
		})
	}
	b.Run("streaming", func(b *testing.B) {
		b.Log("\n" + chromium.browse(harness.NewOwner(b), "streaming.cjs"))
		b.ReportMetric(0, "ns/op")
	})
}

func BenchmarkFirstPage(b *testing.B) {
	for _, size := range [][2]int{{50, 50}, {5000, 100_000}} {
		owner := harness.NewOwner(b)
		addConversation(owner, "large", size[0])
		addRecords(owner, size[1])
		d := owner.Daemon()
		for i, path := range []string{"conversations/large/messages?parsed=true", "audit"} {
			b.Run(fmt.Sprint(size[i], []string{" messages", " records"}[i]), func(b *testing.B) {
				for b.Loop() {
					d.Do("GET", "/api/"+path, "").Want(200)
				}
			})
		}
	}
}

// addConversation repeats a question, a call, its result and an answer.
func addConversation(owner *harness.Owner, name string, count int) {
	messages := make([]store.Message, count)
	for i := range messages {
		text := fmt.Sprintf("message n%d", i)
		messages[i].Message = []llm.Message{
			{Role: llm.User, Text: text},
			{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: "call", Name: "shell", Arguments: `{"command":"ls"}`}}},
			{Role: llm.Tool, CallID: "call", Text: text},
			{Role: llm.Assistant, Text: text + " has **bold** words\n\n- and\n- a list"},
		}[i%4]
		messages[i].Typed = len(messages[i].Text)
	}
	must(owner.T, openStore(owner).Append(&store.Conversation{Name: name}, llm.Usage{}, messages...))
}

// addRecords makes turns of five records, of which every tenth is refused. They are not chained.
func addRecords(owner *harness.Owner, count int) {
	execute(owner, `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
		INSERT INTO audit (id, time, turn, conversation, sender, tool, target, outcome, rule, reason, tokens, micro_usd, mac)
		SELECT i, ?, 't' || (i / 5), 'large', 'terminal', 'shell', 'grep -r n' || i || ' .',
			iif(i % 10, 'allowed', 'refused'), 'C1', 'a reason', 0, 0, x'00' FROM n`, count, time.Now().UnixMilli())
}

func execute(owner *harness.Owner, query string, args ...any) {
	db, err := sql.Open("sqlite", store.Path(owner.State))
	must(owner.T, err)
	defer db.Close()
	_, err = db.Exec(query, args...)
	must(owner.T, err)
}
