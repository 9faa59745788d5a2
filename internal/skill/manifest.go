package skill

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"baihu/internal/safetext"
)

// Manifest is the file that makes a folder a skill.
const Manifest = "SKILL.md"

const (
	maxNameRunes = 64
	// maxDescriptionRunes is above the format's 1024, which published skills exceed.
	maxDescriptionRunes = 1536
	maxHeaderBytes      = 64 << 10
)

func parseManifest(content []byte) (Skill, error) {
	text, _, err := transform.String(textunicode.BOMOverride(transform.Nop), string(content))
	if err != nil {
		return Skill{}, err
	}
	header, err := frontMatter(text)
	if err != nil {
		return Skill{}, err
	}
	var fields headerFields
	if err := yaml.Unmarshal([]byte(header), &fields); err != nil && yaml.Unmarshal([]byte(quoteProse(header)), &fields) != nil {
		return Skill{}, fmt.Errorf("its header is not valid: %s; put a value that has a colon in quotes", strings.Join(strings.Fields(err.Error()), " "))
	}
	s := Skill{Name: fields.Name, Description: strings.Join(strings.Fields(safetext.Strip(fields.Description)), " "), Needs: fields.variables()}
	switch {
	case s.Name == "":
		return s, errors.New("its header has no name")
	case !isName(s.Name):
		return s, fmt.Errorf("the name %.80q must be at most %d lower-case letters, digits and inner hyphens", s.Name, maxNameRunes)
	case s.Description == "":
		return s, errors.New("its header has no description")
	case utf8.RuneCountInString(s.Description) > maxDescriptionRunes:
		return s, fmt.Errorf("its description is longer than %d characters", maxDescriptionRunes)
	}
	return s, nil
}

// quoteProse turns each plain value that has a colon into a block of text. YAML forbids such values, but
// other agents take them, so published skills have them.
func quoteProse(header string) string {
	var quoted strings.Builder
	inBlock := false
	for line := range strings.Lines(header) {
		key, value, _ := strings.Cut(line, ": ")
		value = strings.TrimSpace(value)
		switch indented := line[0] == ' ' || strings.TrimSpace(line) == ""; {
		case indented && inBlock:
			line = " " + strings.TrimSpace(line) + "\n"
		case indented || value == "" || strings.ContainsAny(value[:1], `"'[{|>`):
			inBlock = false
		default:
			if inBlock = key == "description" || strings.Contains(value+" ", ": "); inBlock {
				line = key + ": >-\n " + value + "\n"
			}
		}
		quoted.WriteString(line)
	}
	return quoted.String()
}

// frontMatter keeps the opening line, so that the parser's line numbers are the file's.
func frontMatter(text string) (string, error) {
	var end int
	for line := range strings.Lines(text) {
		switch fence := strings.TrimRight(line, " \t\r\n") == "---"; {
		case end == 0 && !fence:
			return "", errors.New("it must start with a line of ---, then name: and description:, then another ---")
		case end > maxHeaderBytes:
			return "", fmt.Errorf("its header is longer than %d KiB", maxHeaderBytes>>10)
		case end > 0 && fence:
			return text[:end], nil
		}
		end += len(line)
	}
	if end == 0 {
		return "", errors.New("it is empty")
	}
	return "", errors.New("its header is not closed by a line of ---")
}

func isName(name string) bool {
	return name != "" && utf8.RuneCountInString(name) <= maxNameRunes && !strings.Contains("-"+name+"-", "--") &&
		!strings.ContainsFunc(name, func(r rune) bool {
			return r != '-' && !unicode.IsDigit(r) && (!unicode.IsLetter(r) || unicode.IsUpper(r))
		})
}
