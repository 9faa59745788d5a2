package gate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"baihu/internal/policy"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

const (
	// maxSentBytes bounds a file in the outbox. A service may take less.
	maxSentBytes = 50 << 20
	// attachmentFolder is where documents that came with a message go, in the workspace.
	attachmentFolder = "attachments"
)

// SendFile puts a file in the outbox, for the chat that the turn's answer goes to and no other.
func (t *Turn) SendFile(ctx context.Context, name, caption string) (size int, err error) {
	resolved, decision := t.checkPath(name)
	var data []byte
	if decision.Verdict == policy.Allow {
		data, err = t.sendable(resolved)
	}
	if refused, isRefusal := errors.AsType[policy.Refusal](err); isRefusal {
		decision = refused.Decision
	}
	if err = cmp.Or(t.admit(ctx, Action{Tool: "send_file", Target: name}, decision), err); err != nil {
		return 0, err
	}
	content := store.Content{Text: t.Redactor.Redact(caption), FileName: filepath.Base(resolved)}
	return len(data), t.Store.PostFile(&store.Delivery{To: t.caller.ReplyTo, Content: content}, data)
}

func (t *Turn) sendable(resolved string) ([]byte, error) {
	file, err := t.Workspace.OpenFile(resolved)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSentBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) == 0:
		return nil, errors.New("the file is empty, and chats take no empty files")
	case len(data) > maxSentBytes:
		return nil, fmt.Errorf("the file is larger than the %d MiB that can be sent", maxSentBytes>>20)
	}
	if text, _ := workspace.Decode(data); t.holdsSecret(string(data)) || t.holdsSecret(text) {
		return nil, refusal("S6", "the file holds one of baihu's credentials; send a copy without it")
	}
	return data, nil
}

func (t *Turn) holdsSecret(text string) bool { return t.Redactor.Redact(text) != text }

// SaveAttachment writes a document that came with a message, and returns its path. It replaces no file.
func (t *Turn) SaveAttachment(ctx context.Context, name string, data []byte) (string, error) {
	errTaken, errSaved := errors.New("the name is taken"), errors.New("it is there already")
	stem, extension := safeName(name)
	for n, suffix := 2, ""; ctx.Err() == nil; n, suffix = n+1, "-"+strconv.Itoa(n) {
		target := path.Join(attachmentFolder, stem+suffix+extension)
		_, err := t.Change(ctx, "attachment", target, func(old workspace.Version) ([]byte, error) {
			switch {
			case !old.Exists:
				return data, nil
			case bytes.Equal(old.Content, data):
				return nil, errSaved
			}
			return nil, errTaken
		})
		if err == nil || errors.Is(err, errSaved) {
			return target, nil
		}
		if !errors.Is(err, errTaken) && !errors.Is(err, workspace.ErrIsDir) {
			return "", err
		}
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
	first, _, _ := strings.Cut(strings.ToLower(stem), ".")
	isDevice := slices.Contains([]string{"con", "prn", "aux", "nul", "com", "lpt"}, strings.TrimRight(first, "0123456789"))
	if isDevice || stem == "" {
		stem = "file" + stem
	}
	if policy.IsAutorunFile(attachmentFolder, stem+extension) {
		return stem + extension, ".txt"
	}
	return stem, extension
}
