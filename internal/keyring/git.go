package keyring

import (
	"bytes"
	"strconv"
	"strings"
)

// packet cuts one pkt-line from git's protocol. A flush gives "".
func packet(data []byte) (line string, rest []byte, ok bool) {
	if len(data) < 4 {
		return "", nil, false
	}
	size, err := strconv.ParseUint(string(data[:4]), 16, 16)
	switch {
	case err == nil && size == 0:
		return "", data[4:], true
	case err != nil || size <= 5 || int(size) > len(data):
		return "", nil, false
	}
	return string(bytes.TrimSuffix(data[4:size], []byte("\n"))), data[size:], true
}

// startsFetch reports whether a body begins as one for git-upload-pack does, in any version of the protocol.
func startsFetch(body []byte) bool {
	line, rest, ok := packet(body)
	return ok && (line == "" && len(rest) == 0 || strings.HasPrefix(line, "want ") || strings.HasPrefix(line, "command="))
}

// pushed says what a body for git-receive-pack does to each reference. A signed push is not understood.
func pushed(body []byte, repository string) (changes []string, understood bool) {
	for {
		line, rest, ok := packet(body)
		if !ok {
			return nil, false
		} else if line == "" {
			// git sends a lone flush ahead of a large push, to see whether it is signed in.
			return changes, len(changes) > 0 || len(rest) == 0
		}
		body = rest
		line, _, _ = strings.Cut(line, "\x00") // The capabilities follow.
		words := strings.Split(line, " ")
		if len(words) == 2 && words[0] == "shallow" && isObjectID(words[1]) {
			continue
		}
		if len(words) != 3 || !isObjectID(words[0]) || !isObjectID(words[1]) || !strings.HasPrefix(words[2], "refs/") ||
			strings.ContainsFunc(words[2], func(r rune) bool { return r < ' ' }) || strings.Contains(words[2], "..") {
			return nil, false
		}
		if what := nameOfRef(words[2]); strings.Trim(words[1], "0") == "" {
			changes = append(changes, "delete "+what+" from "+repository)
		} else {
			changes = append(changes, "push "+what+" to "+repository)
		}
	}
}

func isObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

func nameOfRef(ref string) string {
	if branch, isBranch := strings.CutPrefix(ref, "refs/heads/"); isBranch {
		return "the branch " + branch
	} else if tag, isTag := strings.CutPrefix(ref, "refs/tags/"); isTag {
		return "the tag " + tag
	}
	return ref
}
