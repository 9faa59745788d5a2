package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"baihu/internal/policy"
	"baihu/internal/secret"
	"baihu/internal/workspace"
)

func (t *Turn) checkPath(path string) (resolved string, _ policy.Decision) {
	return t.Workspace.Paths.Check(t.Workspace.Paths.Workspace, path)
}

// Open opens a file, or a command's saved output, for reading. The caller redacts what it reads.
func (t *Turn) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	action := Action{Tool: "file_read", Target: path}
	if strings.HasPrefix(path, workspace.OutputPrefix) {
		if err := t.admit(ctx, action, policy.Decision{Verdict: policy.Allow, Rule: "F1", Reason: "it is a command's own output"}); err != nil {
			return nil, err
		}
		return t.Workspace.OpenOutput(path)
	}
	resolved, decision := t.checkPath(path)
	if err := t.admit(ctx, action, decision); err != nil {
		return nil, err
	}
	return t.Workspace.OpenFile(resolved)
}

// Walk visits what is at path, as [workspace.Workspace.Walk] does.
func (t *Turn) Walk(ctx context.Context, tool, path string, deep bool, visit func(workspace.Entry) error) error {
	resolved, decision := t.checkPath(path)
	if err := t.admit(ctx, Action{Tool: tool, Target: path}, decision); err != nil {
		return err
	}
	return t.Workspace.Walk(ctx, resolved, deep, visit)
}

// Change replaces the file at path with what edit makes of it, and returns the difference.
func (t *Turn) Change(ctx context.Context, tool, path string, edit func(workspace.Version) ([]byte, error)) (diff string, _ error) {
	action, rules := Action{Tool: tool, Target: path}, t.policy()
	resolved, decision := t.checkPath(path)
	if mayWrite := rules.MayWrite(); mayWrite.Verdict != policy.Allow {
		decision = mayWrite
	}
	if decision.Verdict != policy.Allow {
		return "", t.admit(ctx, action, decision)
	}
	old, content, err := t.edited(resolved, edit)
	if err != nil {
		if t.rehearsal == nil && tool != "attachment" {
			err = cmp.Or(asFault(t.note(action, "", "it failed: "+err.Error())), err)
		}
		return "", err
	}
	runs, err := t.changes.WouldRun(resolved, content)
	if err != nil {
		return "", Fault{err}
	}
	decision = rules.Write(resolved, content, runs)
	action.Target = t.Workspace.Paths.Display(resolved)
	action.Diff = t.diff(action.Target, old.Content, content, decision.Verdict == policy.Ask)
	if err := t.admit(ctx, action, decision); err != nil {
		return "", err
	}
	change, err := t.changes.Write(ctx, resolved)
	if err != nil {
		return "", Fault{err}
	}
	replace := func() error { return t.Workspace.Replace(resolved, old, content) }
	if decision.Verdict == policy.Ask {
		err = t.changes.Approved(resolved, replace)
	} else {
		err = replace()
	}
	_, endErr := t.endChange(ctx, change)
	return action.Diff, errors.Join(err, endErr)
}

func (t *Turn) edited(resolved string, edit func(workspace.Version) ([]byte, error)) (old workspace.Version, content []byte, err error) {
	if old, err = t.Workspace.Load(resolved); err == nil {
		content, err = edit(old)
	}
	if err == nil && t.dropsSecret(old.Content, content) {
		err = errors.New("that would replace a secret in the file by " + secret.Placeholder + "; use file_edit on the other lines")
	}
	return old, content, err
}

// dropsSecret reports whether a model is writing back the placeholder that it was shown for a secret.
func (t *Turn) dropsSecret(old, content []byte) bool {
	before, _ := workspace.Decode(old)
	after, _ := workspace.Decode(content)
	return strings.Count(after, secret.Placeholder) > strings.Count(before, secret.Placeholder) && t.Redactor.Redact(before) != before
}

// maxDiffBytes is the largest file whose change is worked out merely to be shown.
const maxDiffBytes = 1 << 20

func (t *Turn) diff(name string, old, content []byte, forApproval bool) string {
	if !forApproval && max(len(old), len(content)) > maxDiffBytes {
		return fmt.Sprintf("%s: %d bytes replaced by %d\n", name, len(old), len(content))
	}
	show := func(raw []byte) string {
		if forApproval { // A shell reads the bytes, whatever byte-order mark they start with.
			return t.Redactor.Redact(string(raw))
		}
		text, _ := workspace.Decode(raw)
		return t.Redactor.Redact(text)
	}
	return udiff.Unified(name, name, show(old), show(content))
}
