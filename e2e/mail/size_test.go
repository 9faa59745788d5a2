//go:build linux

package mail

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"baihu/e2e/harness"
)

// filled is an owner with so many unread messages, of which only the oldest is from rare@.
func filled(t testing.TB, count int) (*owner, *tap) {
	between := newTap(t)
	o := newOwner(t, "")
	o.deliver("rare@example.net", "The first", "\nx")
	for i := range count - 1 {
		o.deliver(fmt.Sprintf("sender%d@example.net", i%100), fmt.Sprint("Number ", i), "\n"+strings.Repeat("Some words of an ordinary message.\n", 30))
	}
	return o.addMail(o.address, "--imap", "imap://"+between.address), between
}

func TestListingDownloadsNoMailbox(t *testing.T) {
	o, between := filled(t, 1200)
	o.do(call("mail_search", "query", "is:unread"), `"Number 1198"`, `"Number 1179"`, "continue with offset 20")
	o.do(call("mail_search", "offset", 20, "limit", 1), `"Number 1178"`)
	o.do(call("mail_search", "query", "from:rare in:all"), "The first")
	if sent := between.bytes.Load(); sent > 100e3 {
		t.Errorf("it took %d bytes of a mailbox of 1.4 MB", sent)
	}
}

// BenchmarkSearch compares a turn's CPU time, which leaves out the server's work, at 5,000 and 50,000 messages.
func BenchmarkSearch(b *testing.B) {
	small, smallTap := filled(b, 5_000)
	large, largeTap := filled(b, 50_000)
	for _, query := range []string{"", "is:unread", "from:sender7@", "from:rare"} {
		b.Run(query, func(b *testing.B) {
			var cpu [2]time.Duration
			var bytes [2]int64
			for b.Loop() {
				for i, o := range []*owner{small, large} {
					o.plan(just(call("mail_search", "query", query)))
					turn := o.Command("agent", "-m", "go")
					if err := turn.Run(); err != nil {
						b.Fatal(err)
					}
					harness.WantText(b, results(o.lastRequest()), "id: ")
					cpu[i] += turn.ProcessState.UserTime() + turn.ProcessState.SystemTime()
					bytes[i] = []*tap{smallTap, largeTap}[i].bytes.Swap(0)
				}
			}
			b.ReportMetric(float64(cpu[1])/float64(cpu[0]), "cpu-ratio")
			b.ReportMetric(float64(bytes[1])/float64(bytes[0]), "bytes-ratio")
			b.ReportMetric(float64(bytes[1]), "bytes")
		})
	}
}
