package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/store"
	"baihu/internal/terminal"
	"baihu/internal/workspace"
)

// folderArgument takes the DIR of `baihu DIR`. Any other word is a mistyped command.
func (s *session) folderArgument(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	switch info, err := os.Stat(args[0]); {
	case err == nil && info.IsDir() && (len(args) > 1 || s.options.Workspace != ""):
		return errors.New("give one folder, and a message with -m")
	case err == nil && info.IsDir():
		s.options.Workspace = args[0]
		return nil
	case strings.ContainsAny(args[0], `/\.`):
		return fmt.Errorf("%q is not a folder", args[0])
	}
	command.SuggestionsMinimumDistance = 2
	if similar := command.SuggestionsFor(args[0]); len(similar) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(similar, " or "))
	}
	return fmt.Errorf("unknown command %q", args[0])
}

func (s *session) workspaceIsChosen() bool {
	return s.options.Workspace != "" || os.Getenv("BAIHU_WORKSPACE") != ""
}

// repositoryAround returns the top of the git work tree that a folder lies in, or "".
func repositoryAround(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return ""
}

// offerRepository asks once for each repository whether a chat that starts in it should work there.
func (s *session) offerRepository(ctx context.Context) error {
	here, _ := os.Getwd()
	top := repositoryAround(here)
	if s.workspaceIsChosen() {
		return nil
	} else if top == "" {
		return s.followChatIfTyped()
	}
	cfg, err := s.loadConfig()
	if err != nil || cfg.WorkspaceDir == here {
		return err
	}
	layout := app.Layout(cfg)
	layout.Workspace = top
	if _, unfit := policy.NewPaths(layout, workspace.HostFiles{}); unfit != nil { // Such as a home whose dotfiles are in git.
		return nil
	}
	db, err := s.openStore()
	if err != nil {
		return err
	}
	key := store.MarkKey{Kind: "work in repository", Name: top}
	answer, err := db.Mark(key)
	if err == nil && answer == "" {
		if answer, err = s.input.Ask(ctx, "Work in "+here+", and from now on wherever baihu starts in this repository? [Y/n] "); err != nil {
			return err
		}
		answer = map[bool]string{true: "yes", false: "no"}[isYesByDefault(answer)]
		err = db.SetMark(key, answer)
	}
	if answer == "yes" {
		s.options.Workspace = here
		s.forgetConfig()
	}
	return err
}

// latestHere is the terminal's last conversation in the chosen workspace, and that folder. With none chosen, it looks
// in the current folder, and then in its repository or else the configured workspace. The name is "" if there is none.
func (s *session) latestHere() (name, folder string, _ error) {
	cfg, err := s.loadConfig()
	if err != nil {
		return "", "", err
	}
	db, err := s.openStore()
	if err != nil {
		return "", "", err
	}
	folders := []string{cfg.WorkspaceDir}
	if here, _ := os.Getwd(); !s.workspaceIsChosen() {
		if folders = []string{here, repositoryAround(here)}; folders[1] == "" {
			folders[1] = cfg.WorkspaceDir
		}
	}
	for _, folder := range folders {
		if name, err := db.LatestAtTerminal(folder, workspace.HostFiles{}.Resolve(folder)); name != "" || err != nil {
			return name, folder, err
		}
	}
	return "", folders[0], nil
}

func (s *session) latestConversation() (string, error) {
	name, folder, err := s.latestHere()
	if err == nil && name == "" {
		err = hint.With(fmt.Errorf("no conversation has been held in %s", folder), "baihu conversations lists them all, and --conversation resumes one")
	}
	return name, err
}

// followChat moves to the folder that --continue would resume, if there is one.
func (s *session) followChat() (moved bool, _ error) {
	name, folder, err := s.latestHere()
	if moved = err == nil && name != "" && folder != s.config.WorkspaceDir; moved {
		s.options.Workspace = folder
		s.forgetConfig()
	}
	return moved, err
}

// followChatIfTyped is for a command whose scripts count on the configured workspace.
func (s *session) followChatIfTyped() error {
	if !s.isTyped() {
		return nil
	}
	moved, err := s.followChat()
	if moved {
		s.notify("workspace " + s.options.Workspace + ", where you have chatted (a script needs --workspace)")
	}
	return err
}

// isTyped reports whether a person gave the command at a prompt. A script that they start there has the terminal too.
func (s *session) isTyped() bool { return s.progress.IsTerminal() && terminal.IsOwnJob() }

// whereChatted has a command and its subcommands follow the chat.
func (s *session) whereChatted(command *cobra.Command) *cobra.Command {
	for _, subcommand := range command.Commands() {
		s.whereChatted(subcommand)
	}
	if run := command.RunE; !command.HasSubCommands() {
		command.RunE = func(command *cobra.Command, args []string) error {
			if _, err := s.followChat(); err != nil {
				return err
			}
			return run(command, args)
		}
	}
	return command
}
