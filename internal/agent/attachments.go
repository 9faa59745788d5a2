package agent

import (
	"context"
	"fmt"
	"strings"

	"baihu/internal/store"
)

// File is a document that came with a message.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// saveAttachments puts a message's documents in the workspace, and tells the model of them in in.Attached.
func (t *turn) saveAttachments(ctx context.Context, in *Input) error {
	for _, file := range in.Files {
		path, err := t.effects.SaveAttachment(ctx, file.Name, file.Data)
		if err != nil {
			return fmt.Errorf("the attachment %.100q was not saved: %w", file.Name, err)
		}
		in.Attached = strings.TrimLeft(in.Attached+fmt.Sprintf("\n%s%s (%d bytes)]", store.AttachedFile, path, len(file.Data)), "\n")
	}
	return nil
}
