//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"baihu/internal/llm"
	"baihu/internal/modeltest"
)

// search times the file tools' whole steps beside ripgrep's whole process, on Go's own source.
func search(m *model) {
	ripgrep, err := exec.LookPath("rg")
	if err != nil {
		fmt.Println("\nThe search table needs rg.")
		return
	}
	c := newBaihu(m)
	check(exec.Command("cp", "-rL", "--no-preserve=mode", goSource(), c.workspace).Run())
	defer c.start().stop()
	fmt.Println("\n| In Go's source: median ms | baihu | ripgrep | Ratio |\n| --- | --- | --- | --- |")
	for _, row := range []struct{ pattern, glob, want string }{
		{"ErrShortWrite", "", "src/io/io.go"},
		{"(?i)[a-z]+_[0-9]{9}q", "", "no matches"},
		{`(?i)dead ?lock`, "", "src/runtime/proc.go"},
		{`func \w+Timeout\(`, "", "func DialTimeout("},
		{`\b(Mkfifo|Setrlimit|Chroot)\(`, "", "src/syscall/"},
		{`\d{4}-\d\d-\d\d \d\d:\d\d`, "", "src/time/"},
		{"", "*_plan9.go", "src/os/file_plan9.go"},
	} {
		tool, arguments, args := "file_search", map[string]string{"pattern": row.pattern}, []string{"-n", "--hidden", row.pattern, "."}
		if row.glob != "" {
			tool, arguments, args = "file_list", map[string]string{"glob": row.glob}, []string{"--files", "--hidden", "-g", row.glob}
		}
		var ours, theirs []time.Duration
		for range *runs {
			call := modeltest.Call(tool, string(must(json.Marshal(arguments))))
			ours = append(ours, m.timeSteps([]llm.ToolCall{call}, row.want, func() { c.turn(freshName()) })...)
			cmd, started := exec.Command(ripgrep, args...), time.Now()
			cmd.Dir = c.workspace
			output, _ := cmd.Output() // Its status is 1 if nothing matches.
			if theirs = append(theirs, time.Since(started)); row.want != "no matches" {
				expect(string(output), row.want)
			}
		}
		a, b := quantile(milliseconds(ours...), 0.5), quantile(milliseconds(theirs...), 0.5)
		fmt.Printf("| `%s` `%s` | %.3g | %.3g | %.2f |\n", tool, strings.ReplaceAll(row.pattern+row.glob, "|", `\|`), a, b, a/b)
	}
}

func goSource() string {
	return filepath.Join(strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output()))), "src")
}
