// Package tunnel runs the owner's tunnel program, pointed at the gateway on loopback.
package tunnel

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"baihu/internal/backoff"
	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/safetext"
	"baihu/internal/secret"
)

const (
	// startTimeout is how long a program has to say that it is connected.
	startTimeout   = time.Minute
	healthInterval = 15 * time.Second
	// maxUnhealthy is how many health checks in a row may fail.
	maxUnhealthy = 3
)

// Options describe a tunnel.
type Options struct {
	Config config.Tunnel
	Port   int
	// Dir is where the program runs.
	Dir string
	// LookPath finds a program by its bare name, or returns "".
	LookPath func(string) string
	Client   *http.Client
	Redactor *secret.Redactor
	// Up is called when the tunnel carries requests, and again if it learns its public host name.
	Up func(host string)
	// Stuck hears what the program is waiting for the owner to do.
	Stuck func(error)
}

// Run runs the tunnel until it fails or ctx ends.
func Run(ctx context.Context, o Options) error {
	p, err := programFor(o.Config, o.Port)
	if err != nil {
		return err
	}
	path := p.args[0]
	if !strings.ContainsAny(path, `/\`) {
		if path = o.LookPath(path); path == "" {
			return hint.With(fmt.Errorf("%s is not on the search path", p.args[0]), "install it, or set tunnel.provider to none")
		}
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	cmd := exec.CommandContext(ctx, path, p.args[1:]...)
	cmd.Dir = o.Dir
	// It gets its own token, and none of baihu's other secrets (S6).
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(pair string) bool { return o.Redactor.Redact(pair) != pair }), p.env...)
	output, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr = writer, writer
	// The kernel ties a child's life to the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	killAll := tieToParent(cmd)
	err = cmd.Start()
	if writer.Close(); err != nil {
		return err
	}
	overdue := time.AfterFunc(startTimeout, func() { fail(fmt.Errorf("%s did not connect within %s", p.args[0], startTimeout)) })
	defer overdue.Stop()
	lastWords := make(chan string, 1)
	go func() {
		lastWords <- p.watch(output, func(host string) { overdue.Stop(); o.Up(host) }, func(link string) {
			overdue.Stop()
			o.Stuck(hint.With(fmt.Errorf("%s is not enabled for this tailnet yet", strings.Join(p.args[:2], " ")), "open %s to enable it", link))
		})
	}()
	if health := o.Config.Custom.HealthURL; health != "" && o.Config.Provider == "custom" {
		go func() { fail(checkHealth(ctx, o.Client, health)) }()
	}
	_ = cmd.Wait() // Any exit is a failure.
	killAll()
	_ = output.SetReadDeadline(time.Now().Add(time.Second))
	said := o.Redactor.Redact(safetext.Strip(<-lastWords))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%s ended (%v): %s", p.args[0], cmd.ProcessState, strings.ToValidUTF8(said[max(0, len(said)-keptBytes):], ""))
}

// A cause can take several lines: ngrok ends with its code, a link and an empty line.
const keptLines, keptBytes = 6, 800

// watch reads the program's output to its end, and returns the last few lines.
func (p program) watch(output io.Reader, up func(host string), waitsFor func(link string)) string {
	var kept []string
	host, connected := p.host, p.connected == ""
	if connected {
		up(host)
	}
	lines := bufio.NewScanner(output)
	for lines.Scan() {
		last := lines.Text()
		said := strings.TrimSpace(strings.TrimPrefix(last, "ERROR:"))
		if said == "" {
			continue
		}
		kept = append(kept[max(0, len(kept)+1-keptLines):], said)
		if p.asksConsent && !connected && strings.HasPrefix(said, "https://") {
			waitsFor(safetext.Strip(said))
			continue
		}
		news := !connected && strings.Contains(last, p.connected)
		if connected = connected || news; host == "" && p.address != "" && strings.Contains(last, p.address) {
			host = publicHost(last, p.address)
			news = news || host != ""
		}
		if news && connected {
			up(host)
		}
	}
	_, _ = io.Copy(io.Discard, output) // After an over-long line, the program must still not block.
	return strings.Join(kept, "\n")
}

// publicHost returns the host of a URL in line, by preference one that itself holds marker.
func publicHost(line, marker string) (host string) {
	for word := range strings.FieldsFuncSeq(safetext.Strip(line), func(r rune) bool { return strings.ContainsRune(" \t\"'=|,<>()", r) }) {
		address, err := url.Parse(word)
		if err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Hostname() == "127.0.0.1" || address.Hostname() == "localhost" {
			continue
		}
		if host == "" || strings.Contains(word, marker) {
			host = strings.ToLower(address.Hostname())
		}
	}
	return host
}

func checkHealth(ctx context.Context, client *http.Client, address string) error {
	for failures := 0; backoff.Sleep(ctx, healthInterval); {
		err := getOK(ctx, client, address)
		if failures++; err == nil {
			failures = 0
		} else if failures >= maxUnhealthy {
			return fmt.Errorf("tunnel.custom.health_url failed %d times: %w", failures, err)
		}
	}
	return nil
}

func getOK(ctx context.Context, client *http.Client, address string) error {
	ctx, cancel := context.WithTimeout(ctx, healthInterval)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	if response.Body.Close(); response.StatusCode >= http.StatusBadRequest {
		return errors.New(response.Status)
	}
	return nil
}
