package channels

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

// BenchmarkReply times a message from the stand-in to the last part of its reply. Each is the first of
// its conversation, and the model answers at once.
func BenchmarkReply(b *testing.B) {
	paragraph := "Some **bold** words, `code` and a [link](https://example.com/page) in a sentence of ordinary length.\n\n"
	for _, s := range stands {
		for _, size := range []int{0, 100_000, 1_000_000} {
			b.Run(fmt.Sprintf("%s/%dKB", s.name, size/1000), func(b *testing.B) {
				w := newWorld(b, s.start)
				w.replies.Store("go", mt.Text(strings.Repeat(paragraph, size/len(paragraph))+"The end."))
				w.configure("\n[autonomy]\nmax_tokens_per_day = 2000000000\n", w.owner)
				w.start()
				exchange := func(text, last string) {
					w.mu.Lock()
					w.messages = nil
					w.mu.Unlock()
					w.say(text)
					for sent := w.all(); len(sent) == 0 || !strings.HasSuffix(sent[len(sent)-1].text, last); sent = w.all() {
						select {
						case <-w.accepted:
						case <-time.After(harness.Patience):
							b.Fatalf("the reply does not end in %q: %.300s", last, w.shown())
						}
					}
				}
				var times []time.Duration
				for b.Loop() {
					exchange("/new", "conversation.")
					started := time.Now()
					exchange("go", "The end.")
					times = append(times, time.Since(started))
				}
				slices.Sort(times)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
				b.ReportMetric(times[0].Seconds()*1000, "best-ms")
				b.ReportMetric(float64(len(w.all())), "parts")
			})
		}
	}
}

// BenchmarkIdleMemory reports a daemon's memory two seconds after its channels have connected.
func BenchmarkIdleMemory(b *testing.B) {
	for _, names := range []string{"none", "telegram", "discord", "slack", "whatsapp", "telegram+discord+slack+whatsapp"} {
		b.Run(names, func(b *testing.B) {
			var resident, private []float64
			for b.Loop() {
				daemon := idleDaemon(b, names)
				time.Sleep(2 * time.Second)
				status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", daemon.Cmd.Process.Pid))
				resident, private = append(resident, mebibytes(status, "VmRSS:")), append(private, mebibytes(status, "RssAnon:"))
				daemon.Signal(os.Interrupt)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(slices.Sorted(slices.Values(resident))[len(resident)/2], "resident-MiB")
			b.ReportMetric(slices.Sorted(slices.Values(private))[len(private)/2], "private-MiB")
		})
	}
}

func idleDaemon(b *testing.B, names string) *harness.Daemon {
	var addresses []string
	var sections string
	for _, s := range stands {
		if strings.Contains(names, s.name) {
			stand := s.start(b).base()
			addresses, sections = append(addresses, stand.server.Listener.Addr().String()), sections+stand.section()+stand.settings(stand.owner)
		}
	}
	daemon := harness.NewOwner(b).Configure("network.allow_private = " + list(addresses...) + "\n" + sections).UnpairedDaemon()
	harness.Eventually(b, "all are connected", func() bool {
		return strings.Count(daemon.Text(), `"detail":"connected as`)+strings.Count(daemon.Text(), `"detail":"taking deliveries`) == len(addresses)
	})
	return daemon
}

func mebibytes(status []byte, field string) (kibibytes float64) {
	_, after, _ := strings.Cut(string(status), field)
	_, _ = fmt.Sscan(after, &kibibytes)
	return kibibytes / 1024
}
