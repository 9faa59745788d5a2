package agent

import (
	"strings"

	"baihu/internal/skill"
)

// skillsPrompt names the installed skills.
func skillsPrompt(installed []skill.Skill) string {
	if len(installed) == 0 {
		return ""
	}
	var prompt strings.Builder
	prompt.WriteString("\n\nThe owner installed these skills. When one fits the task, read it first with skill_read.")
	for _, s := range installed {
		prompt.WriteString("\n- " + s.Name + ": " + s.Description)
	}
	return prompt.String()
}
