//go:build linux

package main

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// serveTools starts an MCP server, which the caller closes.
func (r *rig) serveTools(count int) *httptest.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "bench"}, nil)
	for i := range count {
		schema := json.RawMessage(`{"type":"object","properties":{"query":{"type":"string","description":"What to look for"},"limit":{"type":"integer"}}}`)
		server.AddTool(&sdk.Tool{Name: fmt.Sprint("look_", i), Description: strings.Repeat(sentence(i), 4), InputSchema: schema},
			func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: fmt.Sprint("found by ", i)}}}, nil
			})
	}
	listener := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	r.allow(listener)
	return listener
}

func manyTools(r *rig, size int) {
	listener := r.serveTools(size)
	defer listener.Close()
	r.once("`mcp add`", linear, func() { r.cli(fmt.Sprint(size, " tools"), "mcp", "add", "desk", listener.URL) })
	r.configure("\n[mcp.desk.tools]\nlook_7 = { effect = \"read\" }\n")
	tool, arguments := "desk__look_7", `{"query":"a"}`
	if size > 64 { // So many are found by search, and not offered one by one.
		tool, arguments = "mcp_call", fmt.Sprintf(`{"tool":%q,"arguments":%s}`, tool, arguments)
	}
	r.time("A turn that calls none, `agent -m`", flat, func() { r.ask(freshName()) })
	r.time("Connecting, checking the pins and a call, `agent -m`", linear, func() { r.calling(r.ask, "found by 7", tool, arguments) })
	r.serving(func() {
		r.time("A turn that calls none, webhook", flat, func() { r.turn(freshName()) })
		r.time("A turn that checks the pins and calls one, webhook", linear, func() { r.calling(r.turn, "found by 7", tool, arguments) })
	})
}

func manySkills(r *rig, size int) {
	source := filepath.Join(r.home, "skills")
	for i := range size {
		write(filepath.Join(source, fmt.Sprint("skill", i), "SKILL.md"), fmt.Sprintf("---\nname: skill%d\ndescription: %s\n---\nStep %[1]d.\n", i, sentence(i)))
	}
	r.once("`skills install`", linear, func() { r.cli("skill7", "skills", "install", source) })
	r.time("A turn that reads one, `agent -m`", flat, func() { r.calling(r.ask, "Step 7.", "skill_read", `{"name":"skill7"}`) })
}

func largePage(r *rig, kilobytes int) {
	repeated := func(format string) string {
		var page strings.Builder
		for i := 0; page.Len() < kilobytes*1000; i++ {
			fmt.Fprintf(&page, format, i, sentence(i))
		}
		return page.String()
	}
	pages := map[string]string{
		"/article": repeated(`<div class="part"><h2>Part %d</h2><p>%s <a href="/more/%[1]d">More</a> <b>here</b>.</p></div>`),
		"/table":   "<table>" + repeated("<tr><td>%d</td><td>%s</td></tr>"),
		"/list":    "<ul>" + repeated(`<li><a href="/item/%d">%s</a></li>`),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, "<html><body>", pages[request.URL.Path])
	}))
	defer server.Close()
	r.allow(server)
	r.cli("", "config", "set", "network.allowed_hosts", fmt.Sprintf("[%q]", server.Listener.Addr()))
	r.serving(func() {
		for _, shape := range []string{"article", "table", "list"} {
			r.time("`web_fetch`, one long "+shape, linear, func() {
				r.calling(r.turn, "ref7x", "web_fetch", fmt.Sprintf(`{"url":"%s/%s"}`, server.URL, shape))
			})
		}
	})
}

// largeDocuments reads the first and the last part of a text document and of a spreadsheet.
func largeDocuments(r *rig, paragraphs int) {
	pack := func(name string, parts map[string]string) {
		var packed bytes.Buffer
		archive := zip.NewWriter(&packed)
		for path, part := range parts {
			must(io.WriteString(must(archive.Create(path)), part))
		}
		check(archive.Close())
		write(filepath.Join(r.workspace, name), packed.String())
	}
	var text, rows strings.Builder
	for i := range paragraphs {
		fmt.Fprintf(&text, "<text:p>%s</text:p>", sentence(i))
		fmt.Fprintf(&rows, "<table:table-row><table:table-cell><text:p>%d</text:p></table:table-cell><table:table-cell><text:p>%s</text:p></table:table-cell></table:table-row>", i, sentence(i))
	}
	const content = `<office:document-content xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0" xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0" ` +
		`xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0"><office:body><office:%s>%s</office:%[1]s></office:body></office:document-content>`
	for name, file := range map[string][2]string{"a.odt": {"text", text.String()}, "a.ods": {"spreadsheet", `<table:table table:name="One">` + rows.String() + "</table:table>"}} {
		pack(name, map[string]string{"META-INF/manifest.xml": "<manifest/>", "content.xml": fmt.Sprintf(content, file[0], file[1])})
	}
	r.time("The start of a text, `agent -m`", linear, func() { r.calling(r.ask, "ref7x", "file_read", `{"path":"a.odt"}`) })
	r.serving(func() {
		for _, name := range []string{"a.odt", "a.ods"} {
			r.time("The start of "+name, linear, func() { r.calling(r.turn, "ref7x", "file_read", fmt.Sprintf(`{"path":%q}`, name)) })
			r.time("The end of "+name, linear, func() {
				r.calling(r.turn, fmt.Sprintf("ref%dx", paragraphs-1), "file_read", fmt.Sprintf(`{"path":%q,"offset":%d}`, name, map[string]int{"a.odt": 2, "a.ods": 1}[name]*paragraphs-20))
			})
		}
	})
}
