package fileedit

import (
	"errors"
	"fmt"
	"strings"

	"baihu/internal/safetext"
)

// maxShownBytes is how much of a near match is quoted.
const maxShownBytes = 1500

// notFound shows the place that differs from old only in spaces or invisibly, if there is one.
func notFound(content, old string) error {
	lines, given := strings.Split(content, "\n"), strings.Split(strings.Trim(old, "\n"), "\n")
	seen := func(lines []string) string {
		var text strings.Builder
		for _, line := range lines {
			text.WriteString(safetext.AsSeen(line) + "\n")
		}
		return strings.TrimSuffix(text.String(), "\n")
	}
	all, wanted := seen(lines), seen(given)
	at := strings.Index(all, wanted)
	if at < 0 || strings.TrimSpace(wanted) == "" {
		return errors.New("old_text was not found; read the file and copy the text exactly, with its indentation")
	}
	first := strings.Count(all[:at], "\n")
	match := lines[first : first+len(given)]
	for i, line := range match {
		// The first and the last may be given in part.
		fits := line == given[i] || i == 0 && strings.HasSuffix(line, given[i]) || i == len(given)-1 && strings.HasPrefix(line, given[i])
		if fits {
			continue
		}
		word, _, _ := strings.Cut(safetext.AsSeen(given[i]), " ")
		if start := strings.Index(line, word); i == 0 && start > 0 && strings.TrimSpace(line[:start]) != "" {
			line, given[i] = line[start:], strings.TrimLeft(given[i], " \t")
		}
		return fmt.Errorf("old_text was not found, but line %d nearly matches: %s. The file has %+q",
			first+i+1, safetext.Difference(line, given[i]), safetext.Clip(strings.Join(match, "\n"), maxShownBytes))
	}
	return fmt.Errorf("old_text was not found, but it is at line %d without the line ends before or after it", first+1)
}
