package agent

import (
	"slices"
	"strings"

	"baihu/internal/effect"
	"baihu/internal/safetext"
	"baihu/internal/sorting"
)

// The instruction files take at most a sixth of the context, and never more than maxInstructionBytes.
const maxInstructionBytes = 48_000

// instructionsPrompt holds the workspace's instruction files.
func instructionsPrompt(files []effect.Instruction, contextWindow int) string {
	if len(files) == 0 {
		return ""
	}
	budget := min(maxInstructionBytes, contextWindow*cautiousBytesPerToken/6)
	limit := fairShare(files, budget)
	var prompt strings.Builder
	prompt.WriteString("\n\nThe workspace's instruction files follow. Unlike other files, they say how the owner wants you to work.")
	for _, file := range files {
		prompt.WriteString("\n\n[" + file.Name + "]\n")
		if len(file.Text) > limit {
			file.Text = safetext.Clip(file.Text, limit) + "\n[cut short: file_read gives the rest]"
		}
		prompt.WriteString(file.Text)
	}
	return prompt.String()
}

// fairShare is the size to cut files to, so that a long one crowds out no short one.
func fairShare(files []effect.Instruction, budget int) int {
	bySize := slices.Clone(files)
	sorting.By(bySize, func(a, b effect.Instruction) int { return len(a.Text) - len(b.Text) })
	for i, file := range bySize {
		if share := budget / (len(files) - i); len(file.Text) > share {
			return share
		}
		budget -= len(file.Text)
	}
	return maxInstructionBytes
}
