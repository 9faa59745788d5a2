package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"baihu/internal/skill"
)

// listedSkill is a skill with the result of checking its hash.
type listedSkill struct {
	skill.Skill
	State string `json:"state"`
	// Fix says how to complete it.
	Fix string `json:"fix,omitempty"`
}

func (s *session) skillsCommand() *cobra.Command {
	return group("skills", "Manage skills in the Agent Skills format",
		&cobra.Command{
			Use: "install FOLDER|GIT-URL [NAME...]", Short: "Install or update the skills of a source, or those named", Args: cobra.MinimumNArgs(1),
			Example: "  baihu skills install ./my-skill\n  baihu skills install https://github.com/anthropics/skills pdf xlsx",
			RunE: func(command *cobra.Command, args []string) error {
				cfg, err := s.loadConfig()
				if err != nil {
					return err
				}
				ctx, release := stoppable(command.Context(), anyStop...)
				defer release()
				installed, err := skill.Open(cfg.Home).Install(ctx, args[0], args[1:], cfg.Network.Proxy.Reveal())
				if err != nil {
					return err
				}
				for _, one := range installed {
					s.out.Line("Installed %s, pinned at sha256:%s", one.Name, one.Hash)
					if fix := one.Lacks(cfg.Web.Binds); fix != "" {
						s.out.Line("It is incomplete: %s", fix)
					}
				}
				return nil
			},
		},
		listCommand("list", "List the skills, and check each against its hash", "NAME STATE HASH DESCRIPTION", s.listSkills, func(one listedSkill) []any {
			return []any{one.Name, one.State, fmt.Sprintf("%.12s", one.Hash), cmp.Or(one.Fix, fmt.Sprintf("%.70s", one.Description))}
		}),
		&cobra.Command{
			Use: "remove NAME", Short: "Remove a skill", Args: cobra.ExactArgs(1),
			RunE: func(_ *cobra.Command, args []string) error {
				cfg, err := s.loadConfig()
				if err != nil {
					return err
				}
				return skill.Open(cfg.Home).Remove(args[0])
			},
		})
}

func (s *session) listSkills() (listed []listedSkill, _ error) {
	cfg, err := s.loadConfig()
	if err != nil {
		return nil, err
	}
	library := skill.Open(cfg.Home)
	installed, err := library.List()
	for _, one := range installed {
		state, fix := "ok", one.Lacks(cfg.Web.Binds)
		if _, err := library.Verify(one.Name); err != nil {
			state = "changed"
		} else if fix != "" {
			state = "incomplete"
		}
		listed = append(listed, listedSkill{one, state, fix})
	}
	return listed, err
}
