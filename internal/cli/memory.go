package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"baihu/internal/config"
	"baihu/internal/memory"
	"baihu/internal/store"
	"baihu/internal/terminal"
)

func (s *session) memoryCommand() *cobra.Command {
	return group("memory", "Add, search, export and erase long-term notes",
		s.memoryAddCommand(), s.memorySearchCommand(), s.memoryListCommand(), s.memoryForgetCommand(), s.memoryRestoreCommand(),
		listWithArguments("history ID|KEY", "List the versions of a note", "VERSION SAVED BY STATE CONVERSATION TEXT", cobra.ExactArgs(1),
			func(args []string) ([]store.Note, error) {
				note, err := s.findNote(args[0])
				if err != nil {
					return nil, err
				}
				return s.store.NoteHistory(note.ID)
			},
			func(n store.Note) []any {
				return []any{n.Version, n.Time.Format(timeLayout), n.Author, n.State, cmp.Or(n.Conversation, "-"), n.Text}
			}),
		s.memoryConversationsCommand(), s.memoryExportCommand())
}

// plainMemory needs no configuration, so that a broken one keeps nobody from their notes.
func (s *session) plainMemory() (memory.Memory, error) {
	db, err := s.openStore()
	return memory.Memory{Store: db}, err
}

func (s *session) findNote(name string) (store.Note, error) {
	m, err := s.plainMemory()
	if err != nil {
		return store.Note{}, err
	}
	return m.Find(name)
}

const noteHeading = "ID SAVED OF BY KEY TEXT"

func noteRow(n store.Note) []any {
	return []any{n.ID, n.Time.Format(timeLayout), cmp.Or(n.Audience, config.Owner), n.Author, cmp.Or(n.Key, "-"), n.Text}
}

func (s *session) memoryAddCommand() *cobra.Command {
	command := &cobra.Command{Use: "add TEXT", Short: "Save a note, or with - one for each line of the input", Args: cobra.MinimumNArgs(1)}
	key := command.Flags().String("key", "", "a `name` for the note; saving under it again replaces the note")
	command.RunE = func(command *cobra.Command, args []string) error {
		_, configErr := s.loadConfig()
		m, err := s.plainMemory()
		if err := cmp.Or(configErr, err); err != nil {
			return err
		}
		texts := []string{strings.Join(args, " ")}
		if !utf8.ValidString(*key + " " + texts[0]) {
			return notUTF8("the note")
		}
		if texts[0] == "-" {
			piped, err := s.readPiped()
			if err != nil {
				return err
			}
			texts = strings.Split(piped, "\n")
		}
		var notes []store.Note
		for _, text := range texts {
			if len(texts) > 1 && strings.TrimSpace(text) == "" {
				continue
			}
			note, err := m.Clean(store.Note{Key: s.redactor.Redact(*key), Text: s.redactor.Redact(text), Author: store.ByOwner})
			if err != nil {
				return err
			}
			notes = append(notes, note)
		}
		if len(notes) > 1 && *key != "" {
			return errors.New("a key names one note, and the input has several lines")
		}
		if err := s.administer(command.Context(), "memory", fmt.Sprintf("add %d note(s)", len(notes))); err != nil {
			return err
		}
		if err := m.Save(notes); err != nil {
			return err
		}
		if len(notes) == 1 {
			s.out.Line("Saved as note %d.", notes[0].ID)
		} else {
			s.out.Line("Saved %d notes.", len(notes))
		}
		return nil
	}
	return command
}

func (s *session) memorySearchCommand() *cobra.Command {
	var limit uint16
	command := listWithArguments("search QUERY", "Search the notes", noteHeading, cobra.MinimumNArgs(1), func(args []string) ([]store.Note, error) {
		a, err := s.openApp()
		if err != nil {
			return nil, err
		}
		m, ctx := a.Memory, context.Background()
		if err := m.EmbedAll(ctx); err != nil {
			s.warn("searching by keyword only: " + err.Error())
			m.Embedder = nil
		}
		return m.Search(ctx, memory.Query{Text: s.redactor.Redact(strings.Join(args, " ")), Limit: int(limit), Warn: func(text string) { s.warn(text) }})
	}, noteRow)
	command.Flags().Uint16VarP(&limit, "limit", "n", 10, "how many to show")
	return command
}

func (s *session) memoryConversationsCommand() *cobra.Command {
	var limit uint16
	command := listWithArguments("conversations QUERY", "Search past conversations", "CONVERSATION TIME FROM TEXT", cobra.MinimumNArgs(1),
		func(args []string) ([]store.Passage, error) {
			m, err := s.plainMemory()
			if err != nil {
				return nil, err
			}
			return m.SearchConversations(context.Background(), strings.Join(args, " "), nil, int(limit))
		},
		func(p store.Passage) []any { return []any{p.Conversation, p.Time.Format(timeLayout), p.Role, p.Text} })
	command.Flags().Uint16VarP(&limit, "limit", "n", 10, "how many to show")
	return command
}

func (s *session) memoryListCommand() *cobra.Command {
	var forgotten bool
	command := listCommand("list", "List the notes, the newest first", noteHeading, fromStore(s, func(db *store.Store) ([]store.Note, error) {
		state := store.Current
		if forgotten {
			state = store.Forgotten
		}
		return db.Notes(state, math.MaxInt64, math.MaxInt)
	}), noteRow)
	command.Flags().BoolVar(&forgotten, "forgotten", false, "list those that the model has forgotten instead")
	return command
}

func (s *session) memoryExportCommand() *cobra.Command {
	command := &cobra.Command{Use: "export", Short: "Print every version of every note as JSON", Args: cobra.NoArgs}
	jsonFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		notes, err := fromStore(s, (*store.Store).EveryVersion)()
		if err != nil {
			return err
		}
		return printJSON(notes)
	}
	return command
}

func (s *session) memoryRestoreCommand() *cobra.Command {
	command := &cobra.Command{Use: "restore ID|KEY", Short: "Bring back a note that the model forgot or replaced", Args: cobra.ExactArgs(1)}
	version := command.Flags().Int64("version", 0, "the `number` that history shows, instead of the latest")
	command.RunE = func(command *cobra.Command, args []string) error {
		note, err := s.findNote(args[0])
		if err == nil {
			err = s.administer(command.Context(), "memory", fmt.Sprint("restore note ", note.ID))
		}
		if err != nil {
			return err
		}
		return memory.Memory{Store: s.store}.Restore(note.ID, *version)
	}
	return command
}

func (s *session) memoryForgetCommand() *cobra.Command {
	command := &cobra.Command{Use: "forget ID|KEY...", Short: "Erase notes for good, with their versions and copies"}
	all := command.Flags().Bool("all", false, "erase every note")
	conversation := command.Flags().String("conversation", "", "erase the conversation of this `name`")
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 == *all && (*all || *conversation == "") {
			return errors.New("give the IDs or keys of notes, or --all, or --conversation")
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		m, err := s.plainMemory()
		var notes []store.Note
		if err == nil && *all {
			notes, err = m.Store.EveryVersion()
		}
		for i := 0; i < len(args) && err == nil; i++ {
			notes = append(notes, store.Note{})
			notes[i], err = m.Find(args[i])
		}
		if err == nil && *conversation != "" {
			err = s.eraseConversation(command.Context(), *conversation)
		}
		if err == nil { // What is erased was often typed here, in whatever words.
			err = terminal.ClearHistory(historyPath(m.Store.Home()))
		}
		if err != nil || len(notes) == 0 {
			return err
		}
		ids := make([]int64, len(notes))
		for i, note := range notes {
			ids[i] = note.ID
		}
		if err := s.administer(command.Context(), "memory", fmt.Sprintf("erase notes %.200s", fmt.Sprint(slices.Compact(slices.Clone(ids))))); err != nil {
			return err
		}
		if err := m.Erase(ids); err != nil {
			return err
		}
		if s.out.Line("Erased."); len(notes) == 1 && notes[0].Conversation != "" && notes[0].Conversation != *conversation {
			s.progress.Notice("The conversation that it came from may say it in other words: baihu memory forget --conversation %q", notes[0].Conversation)
		}
		return nil
	}
	return command
}
