//go:build linux

package main

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"baihu/internal/llm"
	"baihu/internal/modeltest"
)

// exchange is a message of the owner's, with the model's replies to it.
type exchange struct {
	at      time.Duration
	message string
	replies []modeltest.Reply
}

const stepTime = 10 * time.Second

func prose(random *rand.Rand, words int) string {
	vocabulary := strings.Fields("the a of to and that it is for with on this should would value error first next because change test week plan there which")
	text := make([]string, words)
	for i := range text {
		text[i] = vocabulary[random.IntN(len(vocabulary))]
	}
	return strings.Join(text, " ") + "."
}

// codingTask is 60 steps in real source files: of five, two read a file, two run a command and one edits.
func codingTask(c *contestant) []exchange {
	random := rand.New(rand.NewPCG(1, 1))
	var names []string
	for _, path := range must(filepath.Glob(filepath.Join(goSource(), "net", "*.go"))) {
		if content := string(must(os.ReadFile(path))); len(content) > 2000 && len(content) < 20_000 && strings.Contains(content, "\nfunc ") {
			names = append(names, filepath.Base(path))
			write(filepath.Join(c.workspace, filepath.Base(path)), content)
		}
	}
	task := exchange{message: prose(random, 80)}
	for i := 0; len(task.replies) < 59; i++ {
		first, second := names[4*i], names[4*i+1]
		for _, step := range []llm.ToolCall{
			c.shell("grep -n func " + first + " " + second), c.read(first), c.read(second),
			c.edit(first, "\npackage net", "\n// "+prose(random, 80)+"\npackage net"), c.shell("tail -n 40 " + first),
		} {
			task.replies = append(task.replies, modeltest.Reply{Text: prose(random, 30), Calls: []llm.ToolCall{step}})
		}
	}
	task.replies = append(task.replies[:59], modeltest.Text(prose(random, 150)+answer))
	return []exchange{task}
}

// chatDay is 50 messages in ten sittings over 16 hours, from 20 seconds to 15 minutes apart. Every fifth reads a file.
func chatDay(c *contestant) (day []exchange) {
	random := rand.New(rand.NewPCG(2, 2))
	write(filepath.Join(c.workspace, "notes.txt"), prose(random, 500))
	var starts []time.Duration
	for range 10 {
		starts = append(starts, time.Duration(random.Int64N(int64(16*time.Hour))))
	}
	at := time.Duration(0)
	for _, start := range slices.Sorted(slices.Values(starts)) {
		at = max(at, start)
		for i := range 5 {
			at += time.Duration(20 * math.Pow(45, random.Float64()) * float64(time.Second))
			e := exchange{at, prose(random, 25), []modeltest.Reply{modeltest.Text(prose(random, 90) + answer)}}
			if i == 2 {
				e.replies = slices.Insert(e.replies, 0, modeltest.Calls(c.read("notes.txt")))
			}
			day = append(day, e)
		}
	}
	return day
}

// promptClock is how a peer's system prompt has the time, which the script's clock replaces.
var promptClock = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d \(\w+\)`)

// play runs work through a contestant's gateway, and returns all that it asked of the model.
func play(setUp func(*model) *contestant, protocol modeltest.Protocol, work func(*contestant) []exchange) (requests []billed) {
	var mu sync.Mutex
	var now exchange
	m := &model{protocol: protocol}
	m.Server = modeltest.New(func(r modeltest.Request) modeltest.Reply {
		mu.Lock()
		defer mu.Unlock()
		reply := modeltest.Text(answer)
		if last := r.Last(); last.Role == llm.Tool && (last.Failed || len(last.Text) < 10) {
			panic("a step failed: " + last.Text)
		} else if len(r.Tools) == 0 { // It wants a summary.
			reply.Text = prose(rand.New(rand.NewPCG(3, uint64(len(requests)))), 200)
		} else if len(now.replies) > 0 {
			reply, now.replies = now.replies[0], now.replies[1:]
		}
		output := len(reply.Text)
		for _, call := range reply.Calls {
			output += len(call.Name) + len(call.Arguments)
		}
		clock := time.Time{}.Add(now.at).Format("2006-01-02 15:04 (Monday)")
		at := now.at
		if len(requests) > 0 {
			at = max(at, requests[len(requests)-1].at+stepTime)
		}
		requests = append(requests, billed{promptClock.ReplaceAllLiteral(bytes.Clone(r.Body), []byte(clock)), at, output})
		return reply
	}, modeltest.Options{Unrecorded: true})
	defer m.Close()
	c := setUp(m)
	if c.name == "baihu" { // The billed models take that much, so it gains nothing by compacting early.
		c.run("config", "set", "context_window", "1000000")
	}
	requests = nil
	defer c.start().stop()
	for _, e := range work(c) {
		mu.Lock()
		now = e
		mu.Unlock()
		c.say("day", e.message)
		time.Sleep(50 * time.Millisecond) // A peer summarises after it has answered.
		mu.Lock()
		if len(now.replies) > 0 {
			panic(c.name + " left steps out")
		}
		mu.Unlock()
	}
	return requests
}

func cost(*model) {
	entrants := []func(*model) *contestant{newBaihu}
	heading := "\n| Cost in dollars | baihu |\n| --- | --- |"
	if *peer != "" {
		entrants, heading = append(entrants, newPicoClaw), "\n| Cost in dollars | baihu | PicoClaw | Ratio |\n| --- | --- | --- | --- |"
	}
	fmt.Println(heading)
	for _, work := range []struct {
		name   string
		script func(*contestant) []exchange
	}{{"60-step coding task", codingTask}, {"Day of 50 chat messages", chatDay}} {
		var bills [3][]float64
		for _, entrant := range entrants {
			requests := play(entrant, modeltest.OpenAI, work.script)
			for i, bill := range []float64{billAnthropic(play(entrant, modeltest.Anthropic, work.script)), billOpenAI(requests, 24*time.Hour), billOpenAI(requests, 10*time.Minute)} {
				bills[i] = append(bills[i], bill)
			}
		}
		for i, rules := range []string{"Anthropic", "OpenAI", "OpenAI, if its cache lasts ten minutes"} {
			if fmt.Printf("| %s, %s | %.3f |", work.name, rules, bills[i][0]); len(entrants) > 1 {
				fmt.Printf(" %.3f | %.2f |", bills[i][1], bills[i][0]/bills[i][1])
			}
			fmt.Println()
		}
	}
}
