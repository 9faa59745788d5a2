// Package sendfile is the tool that sends a file to the turn's chat.
package sendfile

import (
	"fmt"

	"baihu/internal/effect"
	"baihu/internal/tool"
)

// Tools has none outside a chat.
func Tools(offer tool.Offer) []tool.Tool {
	if offer.Authority.Origin().ReplyTo.Channel == "" {
		return nil
	}
	return []tool.Tool{tool.Define[call]("send_file", "Send a workspace file to this chat.")}
}

type call struct {
	Path    string `json:"path"`
	Caption string `json:"caption,omitempty"`
}

func (c *call) Summary() string { return c.Path }

func (c *call) Plan(tool.Env) effect.Plan {
	return tool.Simple(effect.SendFile{Path: c.Path, Caption: c.Caption}, func(sent effect.Sent) tool.Result {
		return tool.Result{Text: fmt.Sprintf("%s (%d bytes) is on its way to the chat", c.Path, sent.Bytes), Posted: true}
	})
}
