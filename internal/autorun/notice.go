package autorun

import "fmt"

// Notices says what is held and what to do about it, to the owner and the model alike.
func Notices(held []Held) (lines []string) {
	const named = 10
	var staged, exposed bool
	for i, h := range held {
		staged, exposed = staged || h.Staged, exposed || h.Exposed
		switch {
		case i >= named:
		case h.Instruction:
			lines = append(lines, "a command changed "+h.Path+"; baihu goes by the version from before until the owner accepts the change")
		default:
			lines = append(lines, "the change to "+h.Path+" was taken back: the owner's own tools would run it unasked, outside the sandbox")
		}
	}
	if len(held) > named {
		lines = append(lines, fmt.Sprintf("%d more such changes are held", len(held)-named))
	}
	if exposed {
		lines = append(lines, "git shows that as a change, so leave those files out of commits")
	} else if staged {
		lines = append(lines, "git still has the held versions, and commits leave them as they are")
	}
	if len(held) > 0 {
		lines = append(lines, "the owner can see what is held with: baihu held list, and let it take effect with: baihu held restore")
	}
	return lines
}
