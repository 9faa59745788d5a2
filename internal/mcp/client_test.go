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
	session, err := ConnectPipes(t.Context(), fromServer, toServer)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := session.Call(ctx, "tool", Arguments{}.Object()); !errors.Is(err, context.Canceled) {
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
