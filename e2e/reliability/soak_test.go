//go:build linux

package reliability

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"baihu/e2e/harness"
)

// usage is what a daemon holds.
type usage struct{ privateKiB, goroutines, descriptors int }

func numberAfter(text, label string) (number int) {
	_, after, _ := strings.Cut(text, label)
	_, _ = fmt.Sscan(after, &number)
	return number
}

func measure(d *harness.Daemon) usage {
	process := fmt.Sprint("/proc/", d.Cmd.Process.Pid)
	status, _ := os.ReadFile(process + "/status")
	descriptors, _ := os.ReadDir(process + "/fd")
	return usage{numberAfter(string(status), "RssAnon:"), numberAfter(d.Do("GET", "/metrics", "").Want(200).Body, "\ngo_goroutines "), len(descriptors)}
}

func TestSoak(t *testing.T) {
	t.Parallel()
	const rounds, clients = 10, 8
	conversations, turnsEach := size(40, 1000), size(2, 10)
	s := newSite(t)
	d := s.Daemon()
	d.Do("POST", "/webhook", order("first", "act", "first")).Want(200, "done first.")
	// Each client may have connections open, to the gateway and from there to the model.
	const slack = 4 * clients
	var first usage
	started := time.Now()
	for round := range rounds {
		var working sync.WaitGroup
		for client := range clients {
			working.Go(func() {
				random := rand.New(rand.NewPCG(*seed, uint64(round*clients+client)))
				for n := client; n < conversations*turnsEach && !t.Failed(); n += clients {
					verb, id := "say", fmt.Sprint(round, "-", n)
					switch roll := random.IntN(200); {
					case roll == 0:
						verb = "write"
					case roll == 1:
						verb = "act"
					case roll < 20:
						verb = "read"
					}
					r := d.Do("POST", "/webhook", order(fmt.Sprint("c", n%conversations), verb, id))
					if r.Status != http.StatusOK || !strings.Contains(r.Body, "done "+id+".") {
						t.Errorf("turn %s got %d %s", id, r.Status, r.Body)
					}
				}
			})
		}
		working.Wait()
		now := measure(d)
		t.Logf("%6d turns in %4.0f s: %+v", (round+1)*conversations*turnsEach, time.Since(started).Seconds(), now)
		if round == 0 {
			first = now
		}
		if now.privateKiB == 0 || now.goroutines == 0 || now.descriptors == 0 ||
			now.privateKiB > first.privateKiB+16<<10 || now.goroutines > first.goroutines+slack || now.descriptors > first.descriptors+slack {
			t.Fatalf("the daemon held %+v after the first round, and now holds %+v", first, now)
		}
	}
	s.wantSound()
}
