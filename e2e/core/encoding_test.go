//go:build unix

package core

import (
	"testing"

	mt "baihu/internal/modeltest"
)

func TestWritingOverAFileKeepsItsForm(t *testing.T) {
	for name, c := range map[string]struct{ old, content, want, result string }{
		"plain":        {"a\n", "é\n", "é\n", "wrote 3 bytes"},
		"crlf":         {"a\r\n", "é\nb\r\n", "é\r\nb\r\n", "keeping its CRLF"},
		"mostly lf":    {"a\nb\nc\r\n", "a\nb\r\n", "a\nb\r\n", "wrote"},
		"bom":          {"\uFEFFa\n", "é\n", "\uFEFFé\n", "keeping its byte-order mark"},
		"bom given":    {"\uFEFFa\n", "\uFEFFé\n", "\uFEFFé\n", "wrote"},
		"utf16le crlf": {"\xff\xfea\x00\r\x00\n\x00", "é\n", "\xff\xfe\xe9\x00\r\x00\n\x00", "UTF-16 encoding and CRLF"},
		"utf16be":      {"\xfe\xff\x00a", "\uFEFFé", "\xfe\xff\x00\xe9", "UTF-16"},
		"unmarked":     {"a\x00", "é", "é", "as UTF-8"},
		"latin1":       {"caf\xe9\n", "caf\uFFFD!\n", "caf\xe9\n", "is not UTF-8"},
		"latin1 ascii": {"caf\xe9\r\n", "tea\n", "tea\r\n", "CRLF"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o, server := setUp(t, mt.OpenAI, "", mt.Calls(call("file_write", "path", "f", "content", c.content),
				mt.Call("file_write", `{"path":"g","content":"é\n","reencode":true}`)), mt.Text("Done."))
			o.Write("f", c.old)
			o.Write("g", c.old)
			o.Run("-m", "write").Want(0)
			if wantResults(t, server, c.result, "wrote 3 bytes"); o.Read("f") != c.want || o.Read("g") != "é\n" {
				t.Errorf("the file holds %q, want %q; with reencode, %q", o.Read("f"), c.want, o.Read("g"))
			}
		})
	}
}

func TestGivenTextIsExactOrRefused(t *testing.T) {
	t.Parallel()
	o, server := setUpScript(t, mt.OpenAI, "", func(mt.Request) mt.Reply { return mt.Text("Read.") })
	for _, command := range [][]string{{"agent"}, {"memory", "add", "-"}, {"secret", "set", "api_key"}} {
		o.Pipe("tea\ncaf\xe9\n", command...).Want(1, "line 2 of the piped input is not UTF-8", "iconv")
		o.Pipe("\uFEFFcaf\xe9", command...).Want(1, "not UTF-8")
		o.Pipe("t\x00e\x00a\x00", command...).Want(1, "UTF-16 without a byte-order mark")
	}
	o.Run("-m", "caf\xe9").Want(1, "the message is not UTF-8")
	o.Run("memory", "add", "caf\xe9").Want(1, "the note is not UTF-8")
	o.Run("memory", "list").Want(0, "There are none")
	wantRequests(t, server, 0)
	for _, text := range []string{"café", "\uFEFFcafé", "\xff\xfec\x00a\x00f\x00\xe9\x00"} {
		o.Pipe(text, "agent").Want(0)
		wantShown(t, server, "café")
	}
}
