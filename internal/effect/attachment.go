package effect

import (
	"bytes"
	"context"
	"errors"
	"path"
	"strconv"
	"strings"
	"unicode"

	"baihu/internal/policy"
	"baihu/internal/workspace"
)

// attachmentFolder is where documents that came with a message go, in the workspace.
const attachmentFolder = "attachments"

// SaveAttachment writes a document that came with a message, and returns its path. It replaces no file.
func (t *Turn) SaveAttachment(ctx context.Context, name string, data []byte) (string, error) {
	return t.saveNew(ctx, "attachment", attachmentFolder, name, data)
}

// saveNew writes a file that somebody else has named into a folder.
func (t *Turn) saveNew(ctx context.Context, tool, folder, name string, data []byte) (string, error) {
	errTaken, errSaved := errors.New("the name is taken"), errors.New("it is there already")
	write := WriteFile{Edit: func(old Version) (Edited, error) {
		switch {
		case !old.Exists:
			return Edited{Content: data}, nil
		case bytes.Equal(old.Content, data):
			return Edited{}, errSaved
		}
		return Edited{}, errTaken
	}}
	stem, extension := safeName(name)
	for n, suffix := 2, ""; ctx.Err() == nil; n, suffix = n+1, "-"+strconv.Itoa(n) {
		write.Path = path.Join(folder, stem+suffix+extension)
		step := t.Examine(ctx, tool, NewPlan(write, func(context.Context, Written) (Result, error) { return Result{}, nil }))
		if errors.Is(step.err, errSaved) {
			return write.Path, nil
		} else if errors.Is(step.err, errTaken) || errors.Is(step.err, workspace.ErrIsDir) {
			continue
		}
		_, err := step.do(ctx)
		return write.Path, err
	}
	return "", context.Cause(ctx)
}

// safeName makes a sender's name for a file into one that is visible, needs no quoting in a command,
// is valid on every system, and is run by none of the owner's tools.
func safeName(name string) (stem, extension string) {
	const longestStem, longestExtension = 48, 16
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, name[strings.LastIndexAny(name, `/\`)+1:])
	name = strings.Trim(name, ".-")
	if extension = path.Ext(name); len(extension) > longestExtension {
		extension = ""
	}
	letters := []rune(strings.TrimSuffix(name, extension))
	stem = strings.TrimRight(string(letters[:min(len(letters), longestStem)]), ".")
	if policy.IsWindowsDevice(stem) || stem == "" {
		stem = "file" + stem
	}
	if policy.IsAutorunFile(attachmentFolder, stem+extension) {
		return stem + extension, ".txt"
	}
	return stem, extension
}
