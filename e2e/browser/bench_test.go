//go:build linux

package browser

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"baihu/internal/browser"
	mt "baihu/internal/modeltest"
)

// BenchmarkBesidePlaywright takes the same steps through Django's admin site with both. BAIHU_TEST_PLAYWRIGHT names the
// cli.js of @playwright/mcp. baihu's time is that between two requests to the model, so it includes the gate and the record.
// Both keep one browser throughout, and a first round fills their caches.
func BenchmarkBesidePlaywright(b *testing.B) {
	cli := os.Getenv("BAIHU_TEST_PLAYWRIGHT")
	if cli == "" {
		b.Skip("needs BAIHU_TEST_PLAYWRIGHT")
	}
	address := startDjango(b)
	site, o := "http://"+address+"/admin/", newOwner(b, setup{allowed: []string{address}, settings: "[agent]\nmax_steps = 500\n[autonomy]\nmax_actions_per_hour = 10000\n"})
	o.Run("browser", "allow", site).Want(0)
	signIn := []step{open(site, ""), do("type", "Username", "admin", ""), do("type", "Password", password, ""), click("Log in", "Site administration")}
	round := []step{
		open(site, ""), click("Users", ""), do("type", "Search", "adm", ""), open(site+"auth/user/1/change/", ""), do("type", "First name", "A", ""),
		click("Staff status", ""), open(site+"auth/group/add/", ""), click("Change password", ""),
	}
	playwright, daemon := startPlaywright(b, cli), o.Daemon()
	turn := func() { daemon.Do("POST", "/webhook", `{"message": "go", "conversation": "a"}`).Want(http.StatusOK) }
	o.run(turn, slices.Concat(signIn, round)...)
	for _, s := range slices.Concat(signIn, round) {
		playwright(s)
	}
	ours, theirs := map[string][]time.Duration{}, map[string][]time.Duration{}
	var ourBytes, theirBytes, ourControls, theirControls int
	for b.Loop() {
		first := len(o.model.Requests())
		results := o.run(turn, round...)
		requests := slices.DeleteFunc(o.model.Requests()[first:], func(r mt.Request) bool { return len(r.Tools) == 0 })
		for i, s := range round {
			took, snapshot := playwright(s)
			ours[s.action], theirs[s.action] = append(ours[s.action], requests[i+1].Time.Sub(requests[i].Time)), append(theirs[s.action], took)
			if s.action != "type" && s.on != "Staff status" { // After those, baihu gives only what has changed.
				ourBytes, theirBytes = ourBytes+len(results[i].Text), theirBytes+len(snapshot)
				ourControls += len(regexp.MustCompile(`\[\d+ `).FindAllString(results[i].Text, -1))
				theirControls += len(regexp.MustCompile(`- '?(link|button|textbox|searchbox|checkbox|radio|combobox|listbox)\b.*\[ref=`).FindAllString(snapshot, -1))
			}
		}
	}
	median := func(all []time.Duration) time.Duration {
		slices.Sort(all)
		return all[len(all)/2].Round(time.Millisecond)
	}
	for action := range ours {
		b.Logf("%s: %v against %v", action, median(ours[action]), median(theirs[action]))
	}
	b.Logf("outlines: %d bytes and %d controls against %d and %d", ourBytes/b.N, ourControls/b.N, theirBytes/b.N, theirControls/b.N)
	b.ReportMetric(0, "ns/op")
}

func startPlaywright(b *testing.B, cli string) func(step) (time.Duration, string) {
	nowhere := httptest.NewServer(http.NotFoundHandler())
	b.Cleanup(nowhere.Close)
	server := exec.Command("node", cli, "--headless", "--isolated", "--no-sandbox", "--executable-path", browser.Find(""),
		"--viewport-size", "1280x900", "--proxy-server", nowhere.URL, "--proxy-bypass", "127.0.0.1")
	server.Dir = b.TempDir()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(b.Context(), &mcp.CommandTransport{Command: server}, nil)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { session.Close() })
	call := func(name string, arguments map[string]any) string {
		result, err := session.CallTool(b.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
		if err != nil || result.IsError {
			b.Fatalf("%s %v: %v %v", name, arguments, err, result.Content[0])
		}
		return result.Content[0].(*mcp.TextContent).Text
	}
	var snapshot string
	return func(s step) (time.Duration, string) {
		arguments := maps.Clone(s.args)
		if ref := regexp.MustCompile(`(?:link|button|textbox|searchbox|checkbox) "` + s.on + `.*?\[ref=(\w+)`).FindStringSubmatch(snapshot); s.on != "" && ref != nil {
			arguments = map[string]any{"target": ref[1]}
			maps.Copy(arguments, s.args)
		}
		started := time.Now()
		call("browser_"+strings.Replace(s.action, "open", "navigate", 1), arguments)
		snapshot = call("browser_snapshot", map[string]any{})
		return time.Since(started), snapshot
	}
}
