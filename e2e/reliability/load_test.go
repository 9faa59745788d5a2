//go:build linux

package reliability

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"baihu/e2e/channels"
	"baihu/internal/inbox"
)

// load is the mixed work that goes on while baihu is being killed.
type load struct {
	site
	chats  []channels.Chat
	token  string
	client http.Client
	// stopping lets each user finish what they have begun.
	stopping atomic.Bool
	users    sync.WaitGroup
	lives    atomic.Int64

	// address is "" while no daemon runs, so that nothing dials a port that has been given up.
	addressMu sync.RWMutex
	address   string

	mu sync.Mutex
	// counts are the figures of the run, and promised the IDs of what baihu has taken on, by kind.
	counts   map[string]int
	promised map[string][]string
}

func (l *load) count(what string, n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts[what] += n
}

func (l *load) promise(kind, id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.promised[kind] = append(l.promised[kind], id)
}

func (l *load) setAddress(address string) {
	l.addressMu.Lock()
	defer l.addressMu.Unlock()
	l.address = address
}

func (l *load) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	l.addressMu.RLock()
	defer l.addressMu.RUnlock()
	if l.address == "" {
		return nil, errors.New("no daemon runs")
	}
	return new(net.Dialer).DialContext(ctx, network, l.address)
}

func (l *load) start() {
	l.client.Transport = &http.Transport{DialContext: l.dial}
	users := []func(*rand.Rand, int){l.useGateway("a"), l.useGateway("b"), l.useCommands}
	for _, chat := range l.chats {
		chat.Through(&l.client)
		users = append(users, l.useChat(chat))
	}
	for i, use := range users {
		l.users.Go(func() {
			random := rand.New(rand.NewPCG(*seed, uint64(i)))
			for n := 1; !l.stopping.Load() && l.T.Context().Err() == nil; n++ {
				use(random, n)
			}
		})
	}
	l.T.Cleanup(l.users.Wait)
}

// until has no deadline of its own, since it spans any number of crashes.
func (l *load) until(done func() bool) {
	for !done() && l.T.Context().Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// request repeats a request until it has a whole answer.
func (l *load) request(method, path, key, body string) (turn inbox.Turn) {
	l.until(func() bool {
		request, _ := http.NewRequestWithContext(l.T.Context(), method, "http://localhost"+path, strings.NewReader(body))
		request.Header = http.Header{"Authorization": {"Bearer " + l.token}, "Idempotency-Key": {key}, "Content-Type": {"application/json"}}
		response, err := l.client.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		if response.StatusCode >= http.StatusBadRequest {
			l.T.Errorf("%s %s got %s", method, path, response.Status)
		}
		return json.NewDecoder(response.Body).Decode(&turn) == nil
	})
	return turn
}

func (l *load) useGateway(name string) func(*rand.Rand, int) {
	return func(random *rand.Rand, n int) {
		id, verb := fmt.Sprint(name, n), pick(random, "say", "read", "write", "write", "act")
		turn := l.request("POST", fmt.Sprintf("/api/conversations/%s%d/messages", name, n/10), id, fmt.Sprintf(`{"text":"do %s %s"}`, verb, id))
		l.promise("message", "do "+verb+" "+id)
		l.until(func() bool {
			turn = l.request("GET", fmt.Sprint("/api/turns/", turn.ID), "", "")
			return turn.State == inbox.Done
		})
		if r := turn.Result; r != nil && r.Failure == nil && !strings.HasPrefix(r.Response, "done "+id+".") {
			l.T.Errorf("%s was answered with %q", id, r.Response)
		}
	}
}

func (l *load) useChat(chat channels.Chat) func(*rand.Rand, int) {
	return func(random *rand.Rand, n int) {
		const notice = "⚠️"
		id, life, notices := fmt.Sprint(chat.Name, n), l.lives.Load(), strings.Count(chat.Shown(), notice)
		verb, numbered := pick(random, "say", "act", "ask", "help", "share", "steer"), map[int]string{}
		if verb == "steer" {
			numbered[2*n], verb = "do act "+id+"first", "act"
		}
		numbered[2*n+1] = "do " + verb + " " + id
		say := func() {
			for _, number := range slices.Sorted(maps.Keys(numbered)) {
				chat.Say(number, numbered[number])
			}
		}
		say()
		for _, text := range numbered {
			l.promise("message", text)
		}
		waited := 0
		l.until(func() bool {
			// Discord sends nothing again to a new session, so there the user does.
			if chat.Name == "discord" && (l.lives.Load() != life || l.stopping.Load()) {
				life = l.lives.Load()
				say()
			}
			if waited++; verb == "ask" && waited%15 == 0 {
				chat.Approve()
			}
			shown := chat.Shown()
			return strings.Contains(shown, "done "+id+".") || strings.Count(shown, notice) > notices
		})
		time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond)
	}
}

// useCommands runs one of the owner's commands, and may kill that too.
func (l *load) useCommands(random *rand.Rand, n int) {
	id := fmt.Sprint("cli", n)
	soon := []string{"cron", "add", "--at", "1s", "--to"}
	command := pick(random, []struct {
		promises string
		args     []string
	}{
		{"", []string{"config", "set", "agent.max_steps", fmt.Sprint(100 + n%100)}},
		{"", []string{"secret", "set", "transcription.api_key", "a-credential-" + id}},
		{"", []string{"secret", "rotate"}},
		{"", []string{"undo", "--force"}},
		{"", []string{"undo", "--force", "--redo"}},
		{"", []string{"agent", "-m", "do " + pick(random, "write ", "act ") + id}},
		{"note", []string{"memory", "add", id}},
		{"reminder", append(soon, l.chats[0].To, "--reminder", "done "+id+".")},
		{"run", append(soon, "none", "--command", "sh act.sh "+id)},
		{"run", append(soon, "none", "--task", "do act "+id)},
	}...)
	var output bytes.Buffer
	cmd := l.Command(command.args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	if cmd.Start() != nil {
		return // The test has ended.
	}
	if random.IntN(2) == 0 {
		defer time.AfterFunc(time.Duration(random.Int64N(int64(100*time.Millisecond))), func() { _ = cmd.Process.Kill() }).Stop()
	}
	_ = cmd.Wait()
	switch status := cmd.ProcessState.ExitCode(); {
	case status < 0:
		l.count("kills of a command", 1)
	case status == 0:
		l.count("finished: "+strings.Join(command.args[:2], " "), 1)
		l.promise(command.promises, id)
	case command.args[0] != "undo" || !strings.Contains(output.String(), "a turn is changing") && !strings.Contains(output.String(), "could be taken back"):
		l.T.Errorf("baihu %q failed:\n%s", command.args, &output)
	}
	time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
}
