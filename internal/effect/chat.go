package effect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"baihu/internal/gate"
	"baihu/internal/policy"
	"baihu/internal/safetext"
	"baihu/internal/store"
)

// maxSentBytes bounds a file in the outbox. A service may take less.
const maxSentBytes = 50 << 20

// SendFile puts a file in the outbox, for the chat that the turn's answer goes to and no other. That is a
// form of reply, so the readonly level allows it. It runs alone, to keep files in order.
type SendFile struct {
	changing
	Path, Caption string
}

// Sent is the handle of [SendFile].
type Sent struct{ Bytes int }

func (e SendFile) prepare(_ context.Context, t *Turn, tool string) (gate.Request, opener[Sent], error) {
	sending := request(e.Path, policy.ReadPath{Path: e.Path})
	sending.Tool = tool
	decision := t.gate.Judge(sending).Decision()
	if decision.Verdict != policy.Allow {
		sending.Effect = policy.Refusal{Decision: decision}
		return sending, nil, nil
	}
	data, err := t.sendable(decision.Path)
	if refusal, refused := errors.AsType[policy.Refusal](err); refused {
		sending.Effect, err = refusal, nil
	} else if err == nil && len(data) == 0 {
		err = errors.New("the file is empty, and chats take no empty files")
	}
	return sending, func(context.Context, gate.Permit) (Sent, error) {
		content := store.Content{Text: t.m.Redactor.Redact(e.Caption), FileName: filepath.Base(decision.Path)}
		return Sent{len(data)}, t.m.Store.PostFile(&store.Delivery{To: t.origin().ReplyTo, Content: content}, data)
	}, err
}

func (t *Turn) sendable(resolved string) ([]byte, error) {
	file, err := t.m.Workspace.OpenFile(resolved)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSentBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxSentBytes:
		return nil, fmt.Errorf("the file is larger than the %d MiB that can be sent", maxSentBytes>>20)
	}
	if text, _ := safetext.Decode(data); t.holdsSecret(string(data)) || t.holdsSecret(text) {
		return nil, policy.Refuse("S6", "the file holds one of baihu's credentials; send a copy without it")
	}
	return data, nil
}
