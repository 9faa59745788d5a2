package cli

import (
	"github.com/spf13/cobra"

	"baihu/internal/app"
)

func (s *session) policyCommand() *cobra.Command {
	check := &cobra.Command{Use: "check 'COMMAND'", Short: "Print allow, ask or deny, and the reason; run nothing", Args: oneCommandLine}
	asJSON := jsonFlag(check)
	check.RunE = func(_ *cobra.Command, args []string) error {
		if err := s.followChatIfTyped(); err != nil {
			return err
		}
		a, err := s.openApp()
		if err != nil {
			return err
		}
		decision := a.Turn(app.AtTerminal(), nil, nil).CheckCommand(args[0])
		reason := s.redactor.Redact(decision.Reason)
		if *asJSON {
			return printJSON(map[string]string{"verdict": decision.Verdict.String(), "rule": decision.Rule, "reason": reason})
		}
		s.out.Line("%s (%s) %s", decision.Verdict, decision.Rule, reason)
		return nil
	}
	return group("policy", "Ask the policy about an action", check)
}
