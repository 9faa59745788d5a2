package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestCallEndsAlthoughTheServerStoppedReading(t *testing.T) {
	requests, toServer := io.Pipe()
	fromServer, answers := io.Pipe()
	defer requests.Close()
	defer answers.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		var message struct{ ID int }
		decoder := json.NewDecoder(requests)
		_ = decoder.Decode(&message)
		fmt.Fprintf(answers, `{"jsonrpc":"2.0","id":%d,"result":{"protocolVersion":"2024-11-05","capabilities":{}}}`+"\n", message.ID)
		_ = decoder.Decode(&message)
		_, _ = requests.Read(make([]byte, 1)) // The call is under way, and is read no further.
		cancel()
	}()
	session, err := connectPipes(t.Context(), fromServer, toServer, settledVersion)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := session.Call(ctx, Definition{Name: "tool"}, Arguments{}.Object()); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestLogLinesAreDropped(t *testing.T) {
	got, err := io.ReadAll(&messagesOnly{ReadCloser: io.NopCloser(iotest.HalfReader(strings.NewReader("ready {x}\n\n{\"a\":1}\r\nmore\n{}\n")))})
	if string(got) != "{\"a\":1}\r\n{}\n" || err != nil {
		t.Errorf("%q, %v", got, err)
	}
}

func FuzzArguments(f *testing.F) {
	f.Add([]byte(`{"to":["a",{"b@c":null}],"to":1e400,"x":"\ud800<"}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		var checked, sent Arguments
		if json.Unmarshal(raw, &checked) != nil {
			return
		}
		if err := json.Unmarshal(checked.Object(), &sent); err != nil || fmt.Sprint(sent.Values) != fmt.Sprint(checked.Values) {
			t.Fatalf("%v was checked and %v is sent (%v)", checked.Values, sent.Values, err)
		}
	})
}

func TestStructuredContentIsShownOnce(t *testing.T) {
	row := map[string]any{"id": 7.0}
	for _, c := range []struct {
		text       string
		structured any
		want       string
	}{
		{"Found 1 row", row, "Found 1 row\n{\"id\":7}"},
		{`{ "id": 7 }`, row, `{ "id": 7 }`},
		{"hello", map[string]any{"result": "hello"}, "hello"},
	} {
		if got := resultOf(&sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: c.text}}, StructuredContent: c.structured}); got.Text != c.want {
			t.Errorf("%q, want %q", got.Text, c.want)
		}
	}
}
