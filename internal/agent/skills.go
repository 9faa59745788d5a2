package agent

import (
	"strings"

	"baihu/internal/gate"
)

// skillsPrompt names the installed skills.
func skillsPrompt(g *gate.Turn) string {
	installed, err := g.Skills.List()
	if err != nil {
		g.Caller().Notify("no skill can be used: " + err.Error())
	}
	if len(installed) == 0 {
		return ""
	}
	var prompt strings.Builder
	prompt.WriteString("\n\nThe owner installed these skills. When one fits the task, read it first with skill_read.")
	for _, s := range installed {
		prompt.WriteString("\n- " + s.Name + ": " + s.Description)
	}
	return g.Redactor.Redact(prompt.String())
}
