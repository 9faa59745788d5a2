//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// writeNew has the model give a file content that it has not had before.
func (r *rig) writeNew(turn func(string)) {
	r.calling(turn, "wrote", "file_write", fmt.Sprintf(`{"path":"draft.txt","content":"draft %s\n"}`, freshName()))
}

// settle lets files grow old enough for their times to be trusted, as a real workspace's are.
func settle() { time.Sleep(2 * time.Second) }

// nthFile spreads a workspace's files over two levels of folders.
func nthFile(i int) string {
	const filesPerFolder = 50
	return fmt.Sprintf("part%d/unit%d/file%d.txt", i/filesPerFolder%20, i/filesPerFolder, i)
}

func largeWorkspace(r *rig, size int) {
	wanted := nthFile(7)
	for i := range size {
		write(filepath.Join(r.workspace, nthFile(i)), strings.Repeat(sentence(i)+"\n", 10))
	}
	write(filepath.Join(r.workspace, ".gitignore"), "*.log\n*.tmp\n/build/\ndist/\n.env\ncoverage/\n*.o\n__pycache__/\n")
	r.cli("", "config", "set", "autonomy.allowed_commands", `["cat", "ls", "touch"]`)
	settle()
	read, search := fmt.Sprintf(`{"path":%q}`, wanted), `{"pattern":"ref7x"}`
	r.time("A read turn, `agent -m`", flat, func() { r.calling(r.ask, "ref7x", "file_read", read) })
	r.once("The first write turn, which lists every folder", linear, func() { r.writeNew(r.ask) })
	r.time("A `file_write` turn with its checkpoints, `agent -m`", flat, func() { r.writeNew(r.ask) })
	r.time("`diff`", flat, func() { r.cli("+draft", "diff") })
	r.once("`undo`", flat, func() {
		draft := filepath.Join(r.workspace, "draft.txt")
		before := string(must(os.ReadFile(draft)))
		if r.cli("", "undo"); string(must(os.ReadFile(draft))) == before {
			panic("nothing was undone")
		}
	})
	r.serving(func() {
		turn := func(feature string, needs growth, want, tool, arguments string) {
			r.time(feature, needs, func() { r.calling(r.turn, want, tool, arguments) })
		}
		turn("A read turn, webhook", flat, "ref7x", "file_read", read)
		var touched string
		touch := func() {
			name := freshName()
			r.calling(r.turn, name, "shell", fmt.Sprintf(`{"command":"touch %s && ls %[1]s"}`, name))
			touched = filepath.Join(r.workspace, name)
			must(os.Stat(touched))
		}
		r.once("The first command that may change any file, which stores them all", linear, touch)
		r.time("A later turn with such a command", flat, touch)
		r.once("`undo` of that", flat, func() {
			r.cli("", "undo")
			if _, err := os.Stat(touched); err == nil {
				panic("nothing was undone")
			}
		})
		// Any earlier, these would begin the first copy, and be charged for it.
		turn("A turn with a command that only reads", flat, "ref7x", "shell", fmt.Sprintf(`{"command":"cat %s"}`, wanted))
		r.time("A `file_write` turn with its checkpoints, webhook", flat, func() { r.writeNew(r.turn) })
		turn("`file_list` of a folder", flat, wanted, "file_list", `{"path":"part0/unit0"}`)
		turn("`file_list` with a glob", linear, wanted, "file_list", `{"glob":"file7.*"}`)
		turn("`file_search`", linear, wanted, "file_search", search)
		r.get("The changes, console", flat, "/api/changes", `"files":1`)
	})
	r.servingMCP(func(call func(want, tool, arguments string)) {
		r.time("`file_read`, `mcp serve`", flat, func() { call("ref7x", "file_read", read) })
		r.time("`file_write`, `mcp serve`", flat, func() { call("wrote", "file_write", fmt.Sprintf(`{"path":"draft.txt","content":%q}`, freshName())) })
	})
}

func largeFile(r *rig, megabytes int) {
	var block strings.Builder
	for i := 0; block.Len() < 1e6; i++ {
		block.WriteString(sentence(i) + "\n")
	}
	file := must(os.Create(filepath.Join(r.workspace, "large.txt")))
	for range megabytes {
		must(file.WriteString(block.String()))
	}
	must(file.WriteString("Zebra crossing 42\n"))
	check(file.Close())
	settle()
	last := megabytes*strings.Count(block.String(), "\n") + 1
	r.serving(func() {
		turn := func(feature string, needs growth, want, tool, arguments string) {
			r.time(feature, needs, func() { r.calling(r.turn, want, tool, arguments) })
		}
		turn("The first page", flat, "ref0x", "file_read", `{"path":"large.txt"}`)
		turn("The last page", linear, "Zebra", "file_read", fmt.Sprintf(`{"path":"large.txt","offset":%d}`, last-10))
		found := fmt.Sprint("large.txt:", last, ": Zebra")
		turn("`file_search` for a word", linear, found, "file_search", `{"pattern":"crossing"}`)
		turn("`file_search`, ignoring case", linear, found, "file_search", `{"pattern":"(?i)zebra"}`)
		turn("`file_search` for either of two patterns", linear, found, "file_search", `{"pattern":"\\w+ crossing \\d+|Lion"}`)
		r.time("A `file_write` turn beside it", flat, func() { r.writeNew(r.turn) })
	})
}

func largeChanges(r *rig, kilobytes int) {
	var content strings.Builder
	for i := 0; content.Len() < kilobytes*1000; i++ {
		content.WriteString(sentence(i) + "\n")
	}
	path := filepath.Join(r.workspace, "long.txt")
	r.serving(func() {
		edit := func(feature, arguments string) {
			r.time(feature, linear, func() {
				write(path, content.String())
				r.calling(r.turn, "replaced", "file_edit", arguments)
				expect(string(must(os.ReadFile(path))), "edited")
			})
		}
		edit("`file_edit` of one line", `{"path":"long.txt","old_text":"ref7x","new_text":"edited"}`)
		edit("`file_edit` of every seventh line", `{"path":"long.txt","old_text":"garden","new_text":"edited","replace_all":true}`)
		r.time("`diff` of that", linear, func() { r.cli("+The edited", "diff") })
		r.time("A command that prints it all", linear, func() { r.calling(r.turn, "ref0x", "shell", `{"command":"cat long.txt"}`) })
	})
}
