//go:build linux

package browser

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/testenv"
)

const shop = `<title>Shop</title><h1>Shop</h1><div id=app></div>
<script>setTimeout(async () => app.innerHTML = await (await fetch("/stock")).text(), 10)</script>
<form action=/order method=post><label>Name <input name=name></label><input type=date name=day aria-label=Day>
<select name=size aria-label=Size><option>Small<option>Large</select>
<label><input type=checkbox name=gift style="display:none">Gift wrap</label><button>Order</button></form>
<div contenteditable aria-label=Note oninput="echo.textContent = 'noted ' + this.textContent"></div><p id=echo></p>
<p hidden>unseen</p><details><summary>More</summary>folded</details>
<style>.menu a { display: none } .menu:hover a { display: inline }</style><div class=menu><button>Menu</button><a href=/help>Hidden help</a></div>
<x-card></x-card><script>document.querySelector("x-card").attachShadow({mode: "open"}).innerHTML = '<span style="cursor:pointer" onclick="this.textContent = 42">Shadow</span>'</script>
<button onclick="if (confirm('Sure?')) echo.textContent = 'deleted'">Delete</button>
<a href=/help target=_blank>Help</a> <a href=/report.pdf>Report</a>
<button onclick="Object.assign(document.createElement('a'), {href: window.URL.createObjectURL(new Blob(['a,b'])), download: '../.envrc'}).click()">Export</button>
<div style="height:3000px"></div><iframe src="http://pay.example/"></iframe>
<script>onscroll = () => scrollY > 2000 && (echo.textContent = "far down")</script>`

func TestEveryActionWorks(t *testing.T) {
	inBothTiers(t, func(t *testing.T, tier string) {
		report := testenv.PDF(testenv.Line(50, 700, "Sales"))
		o := newOwner(t, setup{tier: tier, pages: map[string]string{
			"shop.example/": shop, "shop.example/stock": "<table><tr><th>Item<th>Price<tr><td>茶<td>3</table>", "shop.example/order": "Thanks", "shop.example/help": "<h2>Help page</h2>",
			"pay.example/": `<div style="height:400px"></div><button onclick="this.textContent = 'Paid'">Pay</button>`,
		}, handler: func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, report) }})
		o.Run("browser", "allow", "shop.example").Want(0, "type and act on shop.example")
		results := o.say("buy tea at http://shop.example/",
			open("http://shop.example/", "# Shop\nItem | Price\n茶 | 3\n"),
			do("scroll", "", "bottom", "far down"), click("Pay", "button: Paid]"),
			do("type", "Note", "hello", "noted hello"), click("More", "+ folded"), click("Shadow", "42"),
			do("hover", "Menu", "", "Hidden help"),
			click("Delete", `asked "Sure?", which was cancelled`), do("click", "Delete", "ok", "+ deleted"),
			click("Help", "(this one)\n\n## Help page"), with("tab", "", "ref", 1, "# Shop"), with("tab", "", "ref", 2, "Help page"), do("close", "", "", "# Shop"),
			do("download", "Report", "", "as downloads/report.pdf"),
			click("Export", "the action download with no ref"), with("download", "", "path", "out/table.csv", "saved 3 bytes"),
			do("type", "Name", "Zoë", "Name=Zoë"), do("type", "Day", "soon", "2030-12-31"), do("type", "Day", "2030-01-02", "Day=2030-01-02"),
			do("select", "Size", "Huge", "Small|Large"), do("select", "Size", "large", "Size=Large"), click("Gift wrap", "(checked)"),
			do("screenshot", "", "", "has not changed"),
			do("press", "Name", "Enter", "Thanks"), click("Order", "there is no ref"), do("back", "", "", "# Shop"), do("wait", "", "Price", "Shop"))
		harness.WantText(t, o.sent(), "POST shop.example/order name=Zo%C3%AB&day=2030-01-02&size=Large&gift=on")
		wantNone(t, results[0].Text, "unseen", "folded", "Hidden help")
		if pictures := results[22].Images; len(pictures) != 1 || len(pictures[0].Data) < 1000 {
			t.Errorf("the screenshot gave %d pictures", len(pictures))
		}
		if o.Read("downloads/report.pdf") != report || o.Read("out/table.csv") != "a,b" {
			t.Error("a download is not what the site gave")
		}
		for line := range strings.Lines(o.sent()) {
			if !strings.Contains(line, ".example/") {
				t.Errorf("the browser sent this of its own accord: %s", line)
			}
		}
		if left, _ := filepath.Glob(filepath.Join(o.State, "state", "browser", "*")); len(left) > 0 {
			t.Errorf("the profile is left: %s", left)
		}
	})
}

func TestABadPageFailsAlone(t *testing.T) {
	t.Parallel()
	o := newOwner(t, setup{pages: map[string]string{
		"good.example/":      `<input aria-label=Kept value=draft><a href="http://bad.example/hang" target=_blank>Hang</a><a href="http://bad.example/crash" target=_blank>Crash</a>`,
		"bad.example/hang":   `<button onclick="for (;;);">Spin</button>`,
		"bad.example/crash":  `<button onclick="for (const all = [];;) all.push(new Array(1e7).fill(0.5))">Grow</button>`,
		"good.example/nag":   `<script>for (let i = 0; i < 50; i++) alert("hi"); prompt("Name?"); onbeforeunload = () => "stay"</script>survived <button>Touch</button>`,
		"good.example/cover": `<button>Under</button><div style="position:fixed;inset:0">We use cookies</div>`,
	}})
	o.say("see http://good.example/ http://bad.example/hang http://bad.example/crash http://good.example/nag http://good.example/cover",
		open("http://good.example/nag", "survived\u0020["), click("Touch", ""),
		open("http://good.example/cover", "Under"), click("Under", "covered by something else, which may have to be closed first: We use cookies"),
		open("http://good.example/", "draft"), click("Hang", "Spin"), click("Spin", "stopped answering"), read("Kept=draft"),
		click("Crash", "Grow"), click("Grow", "its tab was closed"), read("Kept=draft"))
}

func TestAJobsPortOpensWithApproval(t *testing.T) {
	testenv.Program(t, "python3")
	inBothTiers(t, func(t *testing.T, tier string) {
		o := newOwner(t, setup{tier: tier, settings: "[autonomy]\nallowed_commands = [\"python3\"]\n", pages: map[string]string{
			"other.example/": `<img src="http://job.localhost:8123/stolen" onerror="document.title = 'kept out'">`,
		}})
		o.Write("index.html", "<h1>My app</h1><a href=next.html>Next</a>")
		o.Write("next.html", "second page")
		serve := step{"shell", "", map[string]any{"command": "python3 -u -m http.server 8123 --bind 127.0.0.1", "background": true}, ""}
		say := o.chat()
		say("look at my app", []string{"page of a background job", "n", "http.server 8123", "y"},
			serve, step{"job", "", map[string]any{"action": "output", "id": 1}, ""},
			open("http://localhost:8123/", "refused (N8)"), open("localhost:8123", "# My app"), click("Next", "second page"), open("http://localhost:8124/", "refused (N2)"))
		results := say("now http://other.example/", nil, open("http://other.example/", "job.localhost:8123 was not made"), step{"job", "", map[string]any{"action": "output", "id": 1}, "next.html"})
		wantNone(t, results[1].Text, "stolen")
	})
}

func TestKilledBaihuLeavesNoProfileForLong(t *testing.T) {
	o := newOwner(t, setup{pages: map[string]string{"a.example/": "here"}})
	lost := filepath.Join(o.State, "state", "browser", "lost", "home", "Cookies")
	harness.WriteFile(t, lost, "x", 0o600)
	o.say("http://a.example/", open("http://a.example/", "here"))
	if _, err := os.Stat(lost); err == nil {
		t.Error("it is still there")
	}
}

// Each run has a conversation of its own, so its browser could only crowd out one that a person is using.
func TestAScheduledRunsBrowserEndsWithIt(t *testing.T) {
	o := newOwner(t, setup{pages: map[string]string{"a.example/": "here"}})
	o.UnpairedDaemon()
	o.run(func() {
		o.Run("cron", "add", "--at", "1s", "--task", "Look at http://a.example/").Want(0)
		harness.Eventually(t, "it has run", func() bool { return strings.Contains(o.Run("cron", "runs").Stdout, "Done.") })
	}, open("http://a.example/", "here"))
	harness.Eventually(t, "no profile is left", func() bool {
		profiles, _ := filepath.Glob(filepath.Join(o.State, "state", "browser", "*", "home"))
		return len(profiles) == 0
	})
}
