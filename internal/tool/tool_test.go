package tool_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/effect"
	"baihu/internal/lease"
	"baihu/internal/llm"
	"baihu/internal/store"
	"baihu/internal/tool"
)

const key = "sk-decoy-0123456789"

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

// bench calls tools as a model would, behind a real gate that knows key.
type bench struct {
	t    *testing.T
	app  *app.App
	turn *effect.Turn
	env  tool.Env
}

func newBench(t *testing.T) *bench {
	b := &bench{t: t}
	home := t.TempDir()
	b.must(os.WriteFile(config.Path(home), []byte("[autonomy]\nmax_actions_per_hour = 1000000\nforbidden_paths = ['private']"), 0o600))
	cfg, _, err := config.Load(config.Options{Getenv: func(name string) string { return map[string]string{"BAIHU_HOME": home, "BAIHU_API_KEY": key}[name] }})
	b.must(err)
	db, err := store.Open(home)
	b.must(err)
	t.Cleanup(db.Close)
	b.app, err = app.New(cfg, db, new(lease.Pool))
	b.must(err)
	b.turn = b.app.Turn(app.AtTerminal(), nil, nil)
	b.env = tool.Env{MaxBytes: 2000, Redactor: b.app.Redactor, Zone: b.app.Zone, CreateOutput: b.turn.CreateOutput}
	t.Cleanup(func() {
		_, err := b.turn.End()
		b.must(err)
	})
	return b
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) path(name string) string { return filepath.Join(b.app.Workspace.Paths.Workspace, name) }

func (b *bench) write(name, content string) {
	b.must(os.MkdirAll(filepath.Dir(b.path(name)), 0o700))
	b.must(os.WriteFile(b.path(name), []byte(content), 0o600))
}

func (b *bench) read(name string) string {
	content, _ := os.ReadFile(b.path(name))
	return string(content)
}

// call takes names and values in turn, and returns the result's text and diff, or "error: " and why.
func (b *bench) call(name string, pairs ...any) string {
	fields := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		fields[pairs[i].(string)] = pairs[i+1]
	}
	arguments, _ := json.Marshal(fields)
	call, err := tool.NewSet(tool.Offer{Authority: b.turn.Authority()}, b.app.Tools()).Decode(llm.ToolCall{Name: name, Arguments: string(arguments)})
	var result tool.Result
	if err == nil {
		result, err = b.turn.Do(b.t.Context(), name, call.Plan(b.env))
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return result.Text + result.Diff
}

func (b *bench) want(got string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			b.t.Errorf("%q is missing from %.500q", text, got)
		}
	}
}

func (b *bench) equal(got, want string) {
	b.t.Helper()
	if got != want {
		b.t.Errorf("got %.500q, want %.500q", got, want)
	}
}

func TestBadCallsSayHowToMendThem(t *testing.T) {
	b := newBench(t)
	b.write("dir/a", "one\none")
	b.write("image", "\x89PNG\x00")
	b.want(b.call("read_file"), "no tool", "file_read")
	b.want(b.call("file_write", "path", "a"), `"content" is missing`)
	b.want(b.call("file_write", "path", "a", "content", "", "prepend", true), "prepend", "must fit")
	b.want(b.call("file_write", "path", "new/", "content", ""), "names a folder")
	b.want(b.call("file_read", "path", true), `"path" cannot be of type bool`)
	b.want(b.call("file_read", "path", "dir"), "use file_list")
	b.want(b.call("file_read", "path", "image"), "binary")
	b.want(b.call("file_read", "path", "dir/a", "offset", 3), "only 2 lines")
	b.want(b.call("file_read", "path", "dir/a", "offset", 2, "column", 9), "line 2 has only 3 bytes")
	b.want(b.call("file_read", "path", "output:../../../../config.toml"), "not kept")
	b.want(b.call("file_search", "pattern", "f("), "literally")
	b.want(b.call("file_edit", "path", "none", "old_text", "a", "new_text", "b"), "use file_write")
	b.want(b.call("file_edit", "path", "dir/a", "old_text", "one", "new_text", "b"), "2 times", "replace_all")
	b.want(b.call("file_edit", "path", "dir/a", "old_text", "two", "new_text", "b"), "not found")
	b.equal(b.read("dir/a")+b.read("a"), "one\none")
}

func TestF1FileReadAndFileWriteStayInTheWorkspace(t *testing.T) {
	b := newBench(t)
	b.write("../decoy", "decoy")
	b.write("private/decoy", "decoy")
	for path, rule := range map[string]string{"../decoy": "(F1)", b.path("../decoy"): "(F1)", "private/decoy": "(F2)"} {
		b.want(b.call("file_read", "path", path), rule)
		b.want(b.call("file_list", "path", path), rule)
		b.want(b.call("file_search", "path", path, "pattern", "."), rule)
		b.want(b.call("file_write", "path", path, "content", "x"), rule)
		b.want(b.call("file_edit", "path", path, "old_text", "decoy", "new_text", "x"), rule)
	}
	b.want(b.call("file_read", "path", "/private/decoy"), "use a relative path") // It must not say that a blocked file exists.
	b.equal(b.read("../decoy")+b.read("private/decoy"), "decoydecoy")
	b.equal(b.call("file_search", "pattern", "decoy")+b.call("file_list"), "[no matches][nothing found]")
	b.write("docs/a", "")
	b.want(b.call("file_list", "path", "/docs"), "(F1)", `call again with "docs"`)
}

func TestListAndSearchLeaveOutWhatGitIgnores(t *testing.T) {
	b := newBench(t)
	for _, name := range strings.Fields("a.js a.log keep.log dist/a.js src/dist/a.js src/gen.js src/a.ts node_modules/a.js") {
		b.write(name, "hit")
	}
	b.write("binary.js", "hit\x00")
	b.write(".gitignore", "\uFEFF*.log\r\n!keep.log\r\n/dist/\r\n")
	b.write("src/.gitignore", "gen.*")
	b.equal(b.call("file_search", "pattern", "hit"), "a.js:1: hit\nkeep.log:1: hit\nsrc/a.ts:1: hit\nsrc/dist/a.js:1: hit\n")
	b.equal(b.call("file_search", "pattern", "hit", "path", "dist"), "dist/a.js:1: hit\n")
	b.equal(b.call("file_list", "path", "src", "glob", "**/*.{js,ts}"), "src/a.ts (3 bytes)\nsrc/dist/a.js (3 bytes)\n")
	b.want(b.call("file_list"), "a.log (3 bytes)\n", "dist/\n")
	b.write("many", strings.Repeat("hit\n", 1000))
	b.want(b.call("file_search", "pattern", "hit"), "there is more")
}
