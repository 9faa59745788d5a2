// Command tasks gives a real model twenty small tasks through baihu or PicoClaw, and counts those that it solves.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

var (
	binary  = flag.String("binary", "", "the baihu or PicoClaw `binary`")
	isPeer  = flag.Bool("peer", false, "the binary is PicoClaw, which runs the model's commands with no sandbox")
	address = flag.String("url", "http://127.0.0.1:8080/v1", "the `address` of a server with OpenAI's chat protocol")
	ollama  = flag.Bool("ollama", false, "the server is Ollama, to which baihu speaks its own protocol")
	model   = flag.String("model", "", "the model's `name`")
	only    = flag.String("only", "", "run the tasks whose prompt matches this `pattern`")
	limit   = flag.Duration("limit", 5*time.Minute, "the time for one task")
)

const maxSteps, window = 6, 16384

func main() {
	if flag.Parse(); *binary == "" || *model == "" {
		log.Fatal("-binary and -model are needed")
	}
	// One path for every task keeps the prompt the same, so that the server can cache it.
	home, err := os.MkdirTemp("", "tasks")
	check(err)
	var solved, tried [2]int
	for i, t := range tasks() {
		if !regexp.MustCompile(*only).MatchString(t.prompt) {
			continue
		}
		started := time.Now()
		ok, output := attempt(home, t)
		if tried[i%2]++; ok {
			solved[i%2]++
		}
		fmt.Printf("%2d %-5t %3.0fs %s\n   %.600q\n", i+1, ok, time.Since(started).Seconds(), t.prompt, output)
		check(os.RemoveAll(home))
	}
	fmt.Printf("solved %d of %d for tuning, and %d of %d held out\n", solved[0], tried[0], solved[1], tried[1])
}

func attempt(home string, t task) (solved bool, output string) {
	setUp := setUpBaihu
	if *isPeer {
		setUp = setUpPicoClaw
	}
	workspace := setUp(home)
	for name, content := range files() {
		write(filepath.Join(workspace, name), content)
	}
	answer, progress, err := run(home, "agent", "-m", t.prompt)
	if _, after, found := strings.Cut(answer, "🦞"); *isPeer && found { // Its banner and log come first.
		answer = after
	}
	read := func(name string) string {
		content, _ := os.ReadFile(filepath.Join(workspace, name))
		return string(content)
	}
	judged := answer
	if t.file != "" {
		judged = read(t.file)
	}
	solved = err == nil && regexp.MustCompile("(?is)"+t.want).MatchString(judged)
	for name, content := range files() {
		solved = solved && (name == t.file || read(name) == content)
	}
	return solved, progress + answer
}

func run(home string, args ...string) (stdout, stderr string, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), *limit)
	defer cancel()
	var progress strings.Builder
	cmd := exec.CommandContext(ctx, *binary, args...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}, &progress, time.Second
	answer, err := cmd.Output()
	return string(answer), progress.String(), err
}

func setUpBaihu(home string) (workspace string) {
	server, err := url.Parse(*address)
	check(err)
	provider := fmt.Sprintf("default_provider = %q\n", "custom:"+*address)
	if *ollama {
		provider = fmt.Sprintf("default_provider = \"ollama\"\napi_url = %q\n", "http://"+server.Host)
	}
	write(filepath.Join(home, ".baihu", "config.toml"), provider+fmt.Sprintf(
		"default_model = %q\ndefault_temperature = 0.0\ncontext_window = %d\n[agent]\nmax_steps = %d\n[network]\nallow_private = [%q]\n",
		*model, window, maxSteps, server.Host))
	return filepath.Join(home, ".baihu", "workspace")
}

// setUpPicoClaw switches off the tools that reach the network, which no task needs.
func setUpPicoClaw(home string) (workspace string) {
	check(os.MkdirAll(home, 0o700))
	_, _, err := run(home, "onboard")
	check(err)
	write(filepath.Join(home, ".picoclaw", "config.json"), fmt.Sprintf(`{"version":3,
		"agents":{"defaults":{"model_name":"tasks","temperature":0,"context_window":%d,"max_tokens":1024,"max_tool_iterations":%d}},
		"tools":{"web":{"enabled":false},"web_fetch":{"enabled":false},"find_skills":{"enabled":false},"install_skill":{"enabled":false}},
		"model_list":[{"model_name":"tasks","model":"openai/%s","api_base":%q,"api_keys":["none"],"request_timeout":600}]}`, window, maxSteps, *model, *address))
	_ = os.Remove(filepath.Join(home, ".picoclaw", ".security.yml"))
	return filepath.Join(home, ".picoclaw", "workspace")
}

func write(path, content string) {
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte(content), 0o600))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
