package agent

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"baihu/internal/document"
	"baihu/internal/llm"
	"baihu/internal/llm/picture"
	"baihu/internal/store"
	"baihu/internal/tool"
)

// File is a document or a picture that came with a message.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
	// Shown is set for a picture that is among the message's images already.
	Shown bool `json:"shown,omitempty"`
}

// openingBytes is how much of a message's documents the model gets without asking.
const openingBytes = 8 << 10

// saveAttachments puts a message's files in the workspace, and tells the model of them in in.Attached.
// What the model is shown of a file is of use even to a turn that may not write.
func (t *turn) saveAttachments(ctx context.Context, in *Input) error {
	mayWrite := t.effects.Authority().Level().Acts() && !t.effects.Authority().IsGuest()
	in.Attached = withoutFileLines(in.Attached)
	for _, file := range in.Files {
		if image, isImage := llm.ImageOf(file.Data); isImage && !file.Shown {
			if scaled, err := picture.ForStorage(image); err == nil {
				in.Images, file.Shown = append(slices.Clip(in.Images), scaled), true
			}
		}
		isDocument := document.Is(file.Data) && !t.effects.Authority().IsGuest()
		var note string
		if mayWrite || !file.Shown && !isDocument {
			path, err := t.effects.SaveAttachment(ctx, file.Name, file.Data)
			if note = fmt.Sprintf("%s%s (%d bytes)]", store.AttachedFile, path, len(file.Data)); err != nil && file.Shown {
				note = fmt.Sprintf("[the picture was not saved: %v]", err)
			} else if err != nil {
				return fmt.Errorf("the attachment %.100q was not saved: %w", file.Name, err)
			}
		} else if isDocument {
			note = fmt.Sprintf("[attached file %.100q, which this turn may not save]", file.Name)
		}
		if isDocument {
			text, scans := t.opening(ctx, file.Data, openingBytes/len(in.Files))
			note, in.Images = note+"\n"+withoutFileLines(text), slices.Concat(in.Images, scans)
		}
		in.Attached = strings.Trim(in.Attached+"\n"+note, "\n")
	}
	return nil
}

// withoutFileLines keeps somebody's text from passing for baihu's word that a file has come.
func withoutFileLines(text string) string {
	return strings.ReplaceAll(text, store.AttachedFile, " "+store.AttachedFile)
}

func (t *turn) opening(ctx context.Context, data []byte, maxBytes int) (text string, scans []llm.Image) {
	env := tool.Env{MaxBytes: min(maxBytes, t.model.ContextWindow()/4), Redactor: t.machine.Redactor, OpenDocument: t.effects.OpenDocument}
	result, err := tool.ReadFile(ctx, env, bytes.NewReader(data), tool.Part{})
	if err != nil {
		return fmt.Sprintf("[its text cannot be read: %v]", err), nil
	}
	return result.Text, result.Images
}
