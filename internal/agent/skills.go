package agent

import "baihu/internal/gate"

// skillsPrompt names the installed skills.
func skillsPrompt(*gate.Turn) string { return "" }
