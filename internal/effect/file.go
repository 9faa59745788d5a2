package effect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"baihu/internal/gate"
	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/safetext"
	"baihu/internal/secret"
	"baihu/internal/workspace"
)

// ReadFile opens a file, or a command's saved output. Whoever reads it redacts it.
type ReadFile struct {
	observing
	Path string
}

// content gives no more of a file than its bytes.
type content struct{ file io.ReadCloser }

func (c content) Read(p []byte) (int, error) { return c.file.Read(p) }
func (c content) Close() error               { return c.file.Close() }

func (e ReadFile) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[io.Reader], error) {
	if strings.HasPrefix(e.Path, workspace.OutputPrefix) {
		return request(e.Path, policy.ReadOutput{}), func(context.Context, gate.Permit) (io.Reader, error) {
			file, err := t.m.Workspace.OpenOutput(t.caller.Conversation, e.Path)
			return content{file}, err
		}, nil
	}
	return request(e.Path, policy.ReadPath{Path: e.Path}), func(_ context.Context, permit gate.Permit) (io.Reader, error) {
		file, err := t.m.Workspace.OpenFile(permit.Decision().Path)
		if errors.Is(err, workspace.ErrIsDir) {
			err = fmt.Errorf("%w; use file_list", err)
		} else if err != nil {
			err = fmt.Errorf("%w%s", err, t.nearName(permit.Decision().Path))
		}
		return content{file}, err
	}, nil
}

// CreateOutput makes a file for output that is too long to show whole. [ReadFile] takes its name.
func (t *Turn) CreateOutput() (_ io.WriteCloser, name string, _ error) {
	return t.m.Workspace.CreateOutput(t.caller.Conversation)
}

// ListFiles visits what is at a path, as [workspace.Workspace.Walk] does.
type ListFiles struct {
	observing
	Path string
	Deep bool
}

// Entry is a file or folder that a walk came to.
type Entry = workspace.Entry

// Walk is the handle of [ListFiles].
type Walk func(visit func(Entry) error) error

func (e ListFiles) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[Walk], error) {
	return request(e.Path, policy.ReadPath{Path: e.Path}), func(ctx context.Context, permit gate.Permit) (Walk, error) {
		w := t.m.Workspace
		return func(visit func(Entry) error) error {
			return w.Walk(ctx, w.Paths.For(t.Authority()), permit.Decision().Path, e.Deep, visit)
		}, nil
	}, nil
}

// Version is a file's content at one moment.
type Version = workspace.Version

// MaxFileBytes is the largest file that can be changed.
const MaxFileBytes = workspace.MaxFileBytes

// Edited is a file's new content, with what the model is to be told of it.
type Edited struct {
	Content []byte
	Summary string
}

// WriteFile replaces a file with what Edit makes of it. Edit may be called more than once, and must only compute.
type WriteFile struct {
	changing
	Path string
	Edit func(old Version) (Edited, error)
}

// Written is the handle of [WriteFile], which has been done by then.
type Written struct{ Summary, Diff string }

func (e WriteFile) prepare(_ context.Context, t *Turn, tool string) (gate.Request, opener[Written], error) {
	w, change := t.m.Workspace, request(e.Path, policy.ChangePath{Path: e.Path})
	change.Tool = tool
	decision := t.gate.Judge(change).Decision()
	if decision.Verdict != policy.Allow {
		change.Effect = policy.Refusal{Decision: decision}
		return change, nil, nil
	}
	resolved := decision.Path
	old, err := w.Load(resolved)
	if err != nil {
		return change, nil, err
	}
	edited, err := e.Edit(old)
	if err != nil {
		return change, nil, fmt.Errorf("%w%s", err, t.nearName(resolved))
	} else if t.dropsSecret(old.Content, edited.Content) {
		return change, nil, errors.New("that would replace a secret in the file by " + secret.Placeholder + "; use file_edit on the other lines")
	}
	runs, err := t.changes.WouldRun(resolved, edited.Content)
	if err != nil {
		return gate.Request{}, nil, gate.AsFault(err)
	}
	change.Target, change.Effect = w.Paths.Display(resolved), policy.WriteFile{Resolved: resolved, Content: edited.Content, WouldRun: runs}
	change.Diff = t.diff(change.Target, old.Content, edited.Content, t.gate.Judge(change).Decision().Verdict == policy.Ask)
	return change, func(ctx context.Context, permit gate.Permit) (Written, error) {
		return Written{edited.Summary, change.Diff}, t.replace(ctx, permit, resolved, old, edited.Content)
	}, nil
}

// refusesChange is nil if the path may be changed.
func (t *Turn) refusesChange(tool, path string) policy.Effect {
	change := request(path, policy.ChangePath{Path: path})
	change.Tool = tool
	if decision := t.gate.Judge(change).Decision(); decision.Verdict != policy.Allow {
		return policy.Refusal{Decision: decision}
	}
	return nil
}

// save takes the writing of a download through the gate, like any other.
func (t *Turn) save(ctx context.Context, tool, path string, content []byte) error {
	write := WriteFile{Path: path, Edit: func(Version) (Edited, error) { return Edited{Content: content}, nil }}
	return Use(ctx, t, tool, write, func(Written) error { return nil })
}

func (t *Turn) replace(ctx context.Context, permit gate.Permit, resolved string, old Version, content []byte) error {
	action, err := t.changes.Write(ctx, resolved)
	if err != nil {
		return gate.AsFault(err)
	}
	replace := func() error { return t.m.Workspace.Replace(resolved, old, content) }
	if permit.Decision().Verdict == policy.Ask {
		err = t.changes.Approved(resolved, replace)
	} else {
		err = t.m.Changes.Guard.WriteUnasked(resolved, replace)
	}
	_, endErr := t.endChange(ctx, action)
	return errors.Join(err, endErr)
}

// dropsSecret reports whether a model is writing back the placeholder that it was shown for a secret.
func (t *Turn) dropsSecret(old, content []byte) bool {
	before, _ := safetext.Decode(old)
	after, _ := safetext.Decode(content)
	return strings.Count(after, secret.Placeholder) > strings.Count(before, secret.Placeholder) && t.holdsSecret(before)
}

func (t *Turn) holdsSecret(text string) bool { return t.m.Redactor.Redact(text) != text }

// maxDiffBytes is the largest file whose change is worked out merely to be shown.
const maxDiffBytes = 1 << 20

func (t *Turn) diff(name string, old, content []byte, forApproval bool) string {
	if !forApproval && max(len(old), len(content)) > maxDiffBytes {
		return fmt.Sprintf("%s: %d bytes replaced by %d\n", name, len(old), len(content))
	}
	show := func(raw []byte) string {
		if forApproval { // A shell reads the bytes, whatever byte-order mark they start with.
			return t.m.Redactor.Redact(string(raw))
		}
		text, _ := safetext.Decode(raw)
		return t.m.Redactor.Redact(text)
	}
	return udiff.Unified(name, name, show(old), show(content))
}

// ReadSkill opens a file of an installed skill. Whoever reads it redacts it.
type ReadSkill struct {
	observing
	Name, Path string
}

// SkillFile is the handle of [ReadSkill].
type SkillFile struct {
	content
	// Lacks says which variables the owner has yet to bind, or is "".
	Lacks string
	// Files are all that the skill has.
	Files []string
}

func (e ReadSkill) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[SkillFile], error) {
	return request(e.Name+"/"+e.Path, policy.ReadSkill{}), func(context.Context, gate.Permit) (SkillFile, error) {
		file, files, err := t.m.Skills.OpenFile(e.Name, e.Path)
		return SkillFile{content{file}, t.m.Skills.Lacks(e.Name, t.m.Config.Web.Binds), files}, hint.Inline(err)
	}, nil
}
