package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/autorun"
	"baihu/internal/hint"
	"baihu/internal/safetext"
)

func (s *session) heldCommand() *cobra.Command {
	list := listCommand("list", "List what is held in this workspace", "ID PATH SINCE FROM TURN STATE", s.listHeld, func(h autorun.Held) []any {
		state := "taken out"
		if h.Instruction {
			state = "in place, not obeyed"
		}
		return []any{h.ID, h.Path, h.Time.Format(timeLayout), h.From, h.Turn, state}
	})
	show := &cobra.Command{
		Use: "show [ID|PATH]...", Short: "Show what restoring would change",
		RunE: func(_ *cobra.Command, args []string) error { return s.showHeld(args) },
	}
	return group("held", "See and restore the hooks and instructions that commands left", list, show,
		s.releaseCommand("restore", "Let what is held take effect", true), s.releaseCommand("discard", "Give up what is held", false))
}

func (s *session) listHeld() ([]autorun.Held, error) {
	a, err := s.openApp()
	if err != nil {
		return nil, err
	}
	return a.Changes.Guard.Held()
}

// pickHeld returns all if there are no names. A path stands for its latest version.
func (s *session) pickHeld(names []string) ([]autorun.Held, error) {
	all, err := s.listHeld()
	if err != nil || len(names) == 0 {
		return all, err
	}
	slices.Reverse(all)
	var picked []autorun.Held
	for _, name := range names {
		i := slices.IndexFunc(all, func(h autorun.Held) bool { return strconv.Itoa(h.ID) == name || h.Path == name })
		if i < 0 {
			return nil, hint.With(fmt.Errorf("nothing is held as %q in this workspace", name), "baihu held list shows the IDs, and --workspace names another workspace")
		}
		if !slices.Contains(picked, all[i]) {
			picked = append(picked, all[i])
		}
	}
	return picked, nil
}

func (s *session) showHeld(names []string) error {
	held, err := s.pickHeld(names)
	for _, h := range held {
		diff, err := s.app.Changes.Guard.Diff(h, s.redactor.Redact)
		if err != nil {
			diff = err.Error()
		}
		s.out.Line("%d: %s", h.ID, safetext.Escape(h.Path))
		s.out.WholeDiff(diff)
	}
	return err
}

func (s *session) releaseCommand(verb, short string, restore bool) *cobra.Command {
	command := &cobra.Command{Use: verb + " [ID|PATH]...", Short: short}
	all, force := command.Flags().Bool("all", false, verb+" everything that is held"), new(bool)
	if restore {
		command.Flags().BoolVar(force, "force", false, "overwrite a file that has changed since")
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if *all == (len(args) > 0) {
			return hint.With(errors.New("name what to "+verb+", or give --all"), "baihu held list shows what is held")
		}
		held, err := s.pickHeld(args)
		for i := 0; i < len(held) && err == nil && restore && !*force; i++ {
			err = s.app.Changes.Guard.Conflict(held[i])
		}
		if err != nil || len(held) == 0 {
			return err
		}
		turn := s.app.Turn(app.AtTerminal(), nil, s.notify)
		if err := errors.Join(turn.Release(command.Context(), held, restore), end(turn)); err != nil {
			return err
		}
		for _, h := range held {
			s.out.Line("%s: %s", map[bool]string{true: "restored", false: "discarded"}[restore], safetext.Escape(h.Path))
		}
		return nil
	}
	return command
}
