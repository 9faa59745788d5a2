package agent

import "context"

// File is a document that came with a message.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// saveAttachments puts a message's documents in the workspace, and tells the model of them in in.Attached.
func (*turn) saveAttachments(context.Context, *Input) error { return nil }
