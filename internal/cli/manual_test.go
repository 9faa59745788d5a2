package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"
)

// manualPages returns the text of each page by its path.
func manualPages(t *testing.T) map[string]string {
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		found, _ := filepath.Glob("../../" + pattern)
		for _, page := range found {
			text, err := os.ReadFile(page)
			if err != nil {
				t.Fatal(err)
			}
			pages[page] = string(text)
		}
	}
	return pages
}

func TestTheManualsLinksResolve(t *testing.T) {
	link, heading, dropped := regexp.MustCompile(`\]\(([^):]+)\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	var links int
	for page, text := range manualPages(t) {
		for _, found := range link.FindAllStringSubmatch(text, -1) {
			links++
			file, anchor, _ := strings.Cut(found[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			_, err := os.Stat(target)
			content, _ := os.ReadFile(target) // It may be a folder.
			if err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(string(content), -1), func(title []string) bool {
				return anchor == strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
			}) {
				t.Errorf("%s: nothing is at %s", page, found[1])
			}
		}
	}
	if links < 100 {
		t.Errorf("only %d links were found", links)
	}
}

func TestTheManualsCommandsParse(t *testing.T) {
	block, inline := regexp.MustCompile("(?s)```sh\n(.*?)```"), regexp.MustCompile("`baihu ([^`]+)`")
	var whole, partial int
	for page, text := range manualPages(t) {
		for _, script := range block.FindAllStringSubmatch(text, -1) {
			for _, args := range callsOfBaihu(t, script[1]) {
				whole++
				if err := parseWhole(args); err != nil {
					t.Errorf("%s: baihu %s: %v", page, strings.Join(args, " "), err)
				}
			}
		}
		for _, mention := range inline.FindAllStringSubmatch(text, -1) {
			partial++
			if err := checkNames(strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(mention[1]))); err != nil {
				t.Errorf("%s: %s: %v", page, mention[0], err)
			}
		}
	}
	if whole < 50 || partial < 50 {
		t.Errorf("only %d commands and %d mentions were found", whole, partial)
	}
}

// callsOfBaihu returns the arguments of each call in a script, with their quotes.
func callsOfBaihu(t *testing.T, script string) (calls [][]string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Fatalf("%v in:\n%s", err, script)
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "baihu" {
			var args []string
			for _, word := range call.Args[1:] {
				args = append(args, script[word.Pos().Offset():word.End().Offset()])
			}
			calls = append(calls, args)
		}
		return true
	})
	return calls
}

func findCommand(args []string) (*cobra.Command, []string, error) {
	root := newSession().rootCommand(nil)
	root.InitDefaultCompletionCmd()
	return root.Find(args)
}

func parseWhole(args []string) error {
	command, rest, err := findCommand(args)
	if err == nil {
		err = command.ParseFlags(rest)
	}
	if err == nil {
		err = command.ValidateArgs(command.Flags().Args())
	}
	return err
}

// checkNames is for a mention, which may leave arguments out and have placeholders in capitals.
func checkNames(words []string) error {
	words = slices.DeleteFunc(words, func(word string) bool { return word == "--help" || word == "COMMAND" || word == "SHELL" })
	command, rest, err := findCommand(words)
	if err != nil {
		return err
	}
	if command.HasSubCommands() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") && rest[0] != "DIR" && rest[0] != "." {
		return fmt.Errorf("there is no command %s", rest[0])
	}
	for _, word := range rest {
		long, isLong := strings.CutPrefix(word, "--")
		isShort := len(word) == 2 && word[0] == '-' && !isLong
		if isLong && long != "" && command.Flag(long) == nil || isShort && command.Flags().ShorthandLookup(word[1:]) == nil {
			return fmt.Errorf("there is no flag %s", word)
		}
	}
	return nil
}

func TestCommandsAreListedUnderTheirNames(t *testing.T) {
	for name, command := range newSession().commands() {
		if command().Name() != name {
			t.Errorf("%s is listed as %s", command().Name(), name)
		}
	}
}
