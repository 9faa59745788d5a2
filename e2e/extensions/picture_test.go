//go:build unix

package extensions

import (
	"bytes"
	"context"
	"encoding/json"
	"image"
	"image/png"
	"slices"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"baihu/e2e/harness"
)

func TestAServersPicturesReachTheModel(t *testing.T) {
	var screen bytes.Buffer
	_ = png.Encode(&screen, image.NewGray(image.Rect(0, 0, 4000, 10)))
	o, server, _ := remote(t, "[mcp.mail.tools]\nscreen.effect = 'read'\n")
	schema := `{"type":"object","properties":{"copies":{"anyOf":[{"type":"array","items":{"type":"integer"}},{"type":"null"}]}}}`
	server.AddTool(&sdk.Tool{Name: "screen", InputSchema: json.RawMessage(schema)}, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		var arguments struct{ Copies [1]int }
		err := json.Unmarshal(r.Params.Arguments, &arguments)
		return &sdk.CallToolResult{Content: append(
			slices.Repeat([]sdk.Content{&sdk.ImageContent{MIMEType: "image/jpeg", Data: screen.Bytes()}}, arguments.Copies[0]),
			&sdk.ImageContent{MIMEType: "image/svg+xml", Data: []byte("<svg/>")}, &sdk.TextContent{Text: "the end"})}, err
	})
	// The argument is mended into a list of numbers.
	o.plan(call("mail__screen", "copies", "9"))
	o.Run("-m", "go").Want(0, "Done.")
	request := o.lastRequest()
	harness.WantText(t, string(request.Body), "[picture 8, image/png]", "a result may have 8", "image/svg+xml, which cannot be shown", "the end")
	if images := request.Last().Images; len(images) != 8 {
		t.Fatalf("%d pictures arrived", len(images))
	}
	if header, _, err := image.DecodeConfig(bytes.NewReader(request.Last().Images[0].Data)); header.Width != 2000 {
		t.Errorf("the picture is %d wide (%v)", header.Width, err)
	}
}
