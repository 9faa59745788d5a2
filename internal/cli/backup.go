package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"baihu/internal/backup"
	"baihu/internal/config"
	"baihu/internal/daemon"
	"baihu/internal/hint"
	"baihu/internal/inbox"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

func (s *session) backupCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "backup [FILE]", Short: "Save the settings, the key and the state in one archive", Args: cobra.MaximumNArgs(1),
		Long: "Save the settings, the key, the database, the skills and the default workspace in one archive, also while the daemon runs.\n" +
			"FILE is baihu-DATE.tar.gz unless given, and - is the standard output. A folder gets a file of the usual name.",
	}
	noWorkspace := command.Flags().Bool("no-workspace", false, "leave the workspace's files out")
	command.RunE = func(command *cobra.Command, args []string) error {
		file := "baihu-" + time.Now().Format("20060102-150405") + ".tar.gz"
		if len(args) > 0 && args[0] != "-" && workspace.IsDir(args[0]+"/.") {
			file = filepath.Join(args[0], file)
		} else if len(args) > 0 {
			file = args[0]
		} else if here, _ := os.Getwd(); s.isTyped() && repositoryAround(here) != "" { // There it would soon be committed, or read by the agent.
			home, _ := os.UserHomeDir()
			file = filepath.Join(home, file)
		}
		if file == "-" && s.out.IsTerminal() {
			return hint.With(errors.New("the archive would be written to the terminal"), "redirect it to a file; with docker exec, leave -t out")
		}
		if err := requireState(); err != nil {
			return err
		}
		a, err := s.openApp()
		if err != nil {
			return err
		}
		paths := a.Workspace.Paths
		included := backup.WorkspaceName(paths)
		if *noWorkspace {
			included = ""
		} else if included == "" {
			s.notify(fmt.Sprintf("The workspace is outside %s, and is left out: %s", paths.BaihuHome, paths.Workspace))
		}
		workspaces, err := a.Store.Workspaces()
		if err != nil {
			return err
		}
		for i := range workspaces {
			workspaces[i] = cmp.Or(workspace.HostFiles{}.Resolve(workspaces[i]), workspaces[i])
		}
		ctx, release := stoppable(command.Context(), anyStop...)
		defer release()
		write := func(to io.Writer) error {
			return backup.Write(ctx, to, paths.BaihuHome, a.Store, included, func(text string) { s.warn(text) })
		}
		if file == "-" {
			err = write(os.Stdout)
		} else if err = backup.Save(file, paths, workspaces, write); err == nil {
			s.out.Line("%s", file)
		}
		if err == nil {
			s.progress.Line("The backup holds the key to your credentials, and every conversation. Keep it as you would a password.")
		}
		return err
	}
	return command
}

// requireState keeps a backup under the wrong user or BAIHU_HOME from seeming a success.
func requireState() error {
	home, err := config.HomeDir(os.Getenv)
	if err != nil {
		return err
	}
	for _, path := range []string{config.Path(home), store.Path(home)} {
		if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
			return nil
		}
	}
	return hint.With(fmt.Errorf("there is nothing to back up in %s", home), "run it as baihu's owner, or set BAIHU_HOME")
}

func (s *session) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use: "restore FILE", Short: "Fill an empty home from a backup; - is the standard input", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			home, err := config.HomeDir(os.Getenv)
			if err != nil {
				return err
			}
			archive, err := backup.Open(args[0])
			if err != nil {
				return err
			}
			defer archive.Close()
			restored, err := backup.Restore(archive, home, ownDaemon{})
			if err == nil {
				s.reportRestored(home, restored)
			}
			return err
		},
	}
}

type ownDaemon struct{}

func (ownDaemon) Runs(db *store.Store) bool {
	parts, _ := daemon.Parts(db)
	return parts != nil
}

func (ownDaemon) Interrupted(reason string) []byte {
	result, _ := json.Marshal(inbox.Result{Failure: &inbox.Failure{Code: inbox.Interrupted, Message: reason}})
	return result
}

func (s *session) reportRestored(home string, r backup.Restored) {
	s.out.Line("Restored the backup of %s into %s.", r.Created.Local().Format(timeLayout), home)
	if len(r.Findings) == 0 {
		s.out.Line("The audit chain is valid, with %d record(s).", r.Records)
	}
	for _, finding := range r.Findings {
		s.warn("the audit chain in the backup is broken: " + finding)
	}
	if p := r.Pending; p.Messages+p.Replies > 0 {
		s.out.Line("Given up, since they may have been dealt with after the backup: %d unanswered message(s) and %d unsent reply(s).", p.Messages, p.Replies)
	}
	if r.Pending.Overdue > 0 {
		s.out.Line("%d schedule(s) have come due since the backup, and may have run. They run once when the daemon starts, "+
			"unless you remove them first: baihu cron list", r.Pending.Overdue)
	}
	if r.Workspace == "" {
		s.out.Line("The backup has no workspace.")
	}
	cfg, err := s.loadConfig()
	if err != nil {
		s.warn(err.Error())
	} else if files := filepath.Join(home, r.Workspace); r.Workspace != "" && files != cfg.WorkspaceDir {
		s.warn(fmt.Sprintf("the workspace's files are in %s, but the workspace in force is %s", files, cfg.WorkspaceDir))
	}
	s.out.Line("Tokens and grants that were revoked after the backup are valid again: baihu pair list, baihu grants list")
}
