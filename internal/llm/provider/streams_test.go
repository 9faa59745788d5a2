package provider_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"baihu/internal/llm"
	"baihu/internal/modeltest"
	"baihu/internal/testenv"
)

type expectedCall struct {
	ID, Name  string
	Arguments any
}

func TestRecordings(t *testing.T) {
	for _, folder := range []string{"model-streams", "responses-streams"} {
		t.Run(folder, func(t *testing.T) { replay(t, testenv.Data(t, folder)) })
	}
}

func replay(t *testing.T, folder string) {
	paths, _ := filepath.Glob(filepath.Join(folder, "*.json"))
	if len(paths) == 0 {
		t.Fatal("no recordings")
	}
	for _, path := range paths {
		var recorded struct {
			Protocol  string
			Responses []struct {
				Body   string
				Expect struct {
					Text  string
					Calls []expectedCall `json:"tool_calls"`
				}
			}
		}
		data, _ := os.ReadFile(path)
		if err := json.Unmarshal(data, &recorded); err != nil {
			t.Fatal(path, err)
		}
		for _, r := range recorded.Responses {
			for _, body := range []io.Reader{
				strings.NewReader(r.Body),
				iotest.OneByteReader(strings.NewReader(r.Body)),
				strings.NewReader("\uFEFF" + strings.ReplaceAll(r.Body, "\n", "\r\n")),
			} {
				reply := complete(t, offline(t, func(*http.Request) (*http.Response, error) { return response(http.StatusOK, body) }, recorded.Protocol), hello())
				calls := []expectedCall{}
				for _, call := range reply.Message.Calls {
					var arguments any
					_ = json.Unmarshal([]byte(call.Arguments), &arguments)
					if recorded.Protocol == "responses" {
						contains(t, r.Body, `"call_id":"`+call.ID+`"`)
						call.ID = "" // These recordings do not list it.
					}
					calls = append(calls, expectedCall{call.ID, call.Name, arguments})
				}
				if reply.Message.Text != r.Expect.Text || !reflect.DeepEqual(calls, r.Expect.Calls) {
					t.Errorf("%s gave %+v, want %+v", filepath.Base(path), reply.Message, r.Expect)
				}
			}
		}
	}
}

// fragments makes a stream from "index|id|name|arguments", leaving out what is empty.
func fragments(all ...string) string {
	var chunks []string
	for _, fragment := range all {
		f := strings.Split(fragment, "|")
		if f[0] == "" {
			f[0] = "null"
		}
		chunks = append(chunks, fmt.Sprintf(`{"tool_calls":[{"index":%s,"id":%q,"function":{"name":%q,"arguments":%q}}]}`, f[0], f[1], f[2], f[3]))
	}
	return deltas(chunks...)
}

func TestParallelCallsArriveWholeAndSeparate(t *testing.T) {
	const two, twins = `f{"a":1} g{"b":2}`, `f{"a":1} f{"b":2}`
	for name, c := range map[string]struct{ stream, want string }{
		"interleaved":             {fragments(`0|x|f|{"a"`, `1|y|g|{"b"`, `0|||:1}`, `1|||:2}`), two},
		"no index":                {fragments(`|x|f|{"a"`, `|||:1}`, `|y|g|`, `|||{"b":2}`), two},
		"interleaved by ID":       {fragments(`|x|f|{"a"`, `|y|g|{"b"`, `|x||:1}`, `|y||:2}`), two},
		"one index":               {fragments(`0|x|f|{"a"`, `0|||:1}`, `0|y|f|`, `0|||{"b":2}`), twins},
		"one ID":                  {fragments(`0|x|f|{"a":1}`, `1|x|f|{"b":2}`), twins},
		"one ID and index":        {fragments(`0|x|f|{"a":1}`, `0|x|g|{"b":2}`), two},
		"no ID":                   {fragments(`0||f|{"a":1}`, `1||g|{"b":2}`), two},
		"no ID or index":          {fragments(`||f|{"a":1}`, `||f|`, `|||{"b":2}`), twins},
		"identical calls":         {fragments(`0|x|f|{"a":1}`, `0|y|f|{"a":1}`), `f{"a":1} f{"a":1}`},
		"odd indexes":             {fragments(`-1|x|f|{"a":1}`, `2000000000|y|g|{"b":2}`), two},
		"name every time":         {fragments(`0|x|f|{"a":`, `0|x|f|{"b":"}"`, `0|x|f|}}`, `0|x|f|`), `f{"a":{"b":"}"}}`},
		"name in pieces":          {fragments(`0|x|file_|`, `0||read|`, `0|||{}`), `file_read{}`},
		"late name and ID":        {fragments(`0|||{"a"`, `0|x|f|:1}`), `f{"a":1}`},
		"new ID every time":       {fragments(`0|x|f|{"a"`, `0|y||:1}`), `f{"a":1}`},
		"new index every time":    {fragments(`0|x|f|{"a"`, `1|||:1}`), `f{"a":1}`},
		"placeholder first":       {fragments(`0|x|f|{}`, `0|||{"a":1}`), `f{"a":1}`},
		"repeated at the end":     {fragments(`0|x|f|{"a"`, `0|||:1}`, `0|x|f|{"a":1}`), `f{"a":1}`},
		"two in one fragment":     {fragments(`0|x|f|{"a":1} {"b":2}`), twins},
		"doubled in one fragment": {fragments(`0|x|f|{}{"a":1}{"a":1}`), `f{"a":1}`},
		"one and a half":          {fragments(`0|x|f|{"a":1}{"b"`), `f{"a":1}{"b"`},
		"padded name":             {fragments("0|x| f\n|{}"), `f{}`},
		"no arguments":            {fragments(`0|x|f|`, `0|y|g|`), `f{} g{}`},
		"broken arguments stay":   {fragments(`0|x|f|{"a"`, `1|y|g|{"b":2}`), `f{"a" g{"b":2}`},
		"object arguments":        {deltas(`{"tool_calls":[{"function":{"name":"f","arguments":{"a":1}}},{"function":{"name":"g","arguments":{"b":2}}}]}`), two},
		"not streamed": {` {"choices":[{"message":{"content":null,"tool_calls":[` + "\n" +
			`{"function":{"name":"f","arguments":"{\"a\":1}"}},{"function":{"name":"g","arguments":{"b":2}}}]}}]}`, two},
	} {
		var got []string
		reply := complete(t, offline(t, always(200, c.stream), "custom"), hello())
		for _, call := range reply.Message.Calls {
			got = append(got, call.Name+call.Arguments)
		}
		if checkIDs(t, reply); strings.Join(got, " ") != c.want {
			t.Errorf("%s: %q, want %s", name, got, c.want)
		}
	}
}

func checkIDs(t *testing.T, reply llm.Reply) {
	taken := map[string]bool{"": true}
	for _, call := range reply.Message.Calls {
		if taken[call.ID] {
			t.Errorf("the ID %q is empty or repeated", call.ID)
		}
		taken[call.ID] = true
	}
}

func TestOtherShapesOfReply(t *testing.T) {
	for stream, want := range map[string]llm.Usage{
		deltas(`{"content":[{"type":"thinking","thinking":[]},{"type":"text","text":"Hi"}]}`):                                                         {Input: 19, Output: 1},
		"data:{\"choices\":\ndata: [{\"delta\":{\"content\":\"Hi\"}}]}\n\ndata: [DONE]":                                                               {Input: 19, Output: 1},
		`{"choices":[{"message":{"content":"Hi"}}],"usage":{"prompt_tokens":9,"completion_tokens":1,"total_tokens":30,"cost":{"total":1}}}`:           {Input: 9, Output: 21},
		events(`{"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop","usage":{"prompt_tokens":9,"cached_tokens":4,"completion_tokens":2}}]}`): {Input: 5, CacheRead: 4, Output: 2},
	} {
		if reply := complete(t, offline(t, always(200, stream), "custom"), hello()); reply.Message.Text != "Hi" || reply.Usage != want {
			t.Errorf("%s gave %+v", stream, reply)
		}
	}
}

func streamOf(t testing.TB, p modeltest.Protocol, reply modeltest.Reply) string {
	server := modeltest.Start(t, reply)
	var stream []byte
	complete(t, chain(t, &http.Client{Transport: inMemory(func(r *http.Request) (*http.Response, error) {
		answer, err := server.Client().Do(r)
		if err != nil {
			return nil, err
		}
		defer answer.Body.Close()
		stream, _ = io.ReadAll(answer.Body)
		return response(answer.StatusCode, strings.NewReader(string(stream)))
	})}, server.Model(p)), hello())
	return string(stream)
}

func richReply() modeltest.Reply {
	return modeltest.Reply{Thinking: "hm", Text: "Looking.", Calls: []llm.ToolCall{modeltest.Call("shell", `{"command":"ls -l src"}`), modeltest.Call("shell", "{}")}}
}

func TestNoTruncatedStreamPassesForComplete(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		stream := streamOf(t, p, richReply())
		synctest.Test(t, func(t *testing.T) {
			want := complete(t, offline(t, always(200, stream), string(p)), hello())
			for n := range len(stream) {
				reply, err := offline(t, always(200, stream[:n]), string(p)).Complete(t.Context(), hello(), nil)
				if !errors.Is(err, llm.ErrCutOff) && !reflect.DeepEqual(reply.Message, want.Message) {
					t.Fatalf("%q gave %+v, %v", stream[:n], reply.Message, err)
				}
			}
		})
	})
}

func FuzzStreams(f *testing.F) {
	for i, p := range modeltest.Protocols() {
		f.Add(uint8(i), streamOf(f, p, richReply()))
	}
	f.Add(uint8(0), fragments(`|x|f|{"a"`, `0|||:1}`, `0|x|f|{}`))
	f.Add(uint8(0), deltas(`{"content":"a","reasoning_details":[{"type":"reasoning.text","text":"a"}],"extra_content":{}}`))
	f.Add(uint8(0), `[{"error":{"code":429,"details":[{"retryDelay":"1s"}]}}]`)
	f.Fuzz(func(t *testing.T, protocol uint8, stream string) {
		synctest.Test(t, func(t *testing.T) {
			name := string(modeltest.Protocols()[protocol%4])
			if _, err := offline(t, always(400, stream), name).Complete(t.Context(), hello(), nil); err == nil {
				t.Fatal("an error passed for a reply")
			}
			var shown strings.Builder
			model := offline(t, always(200, stream), name)
			reply, err := model.Complete(t.Context(), hello(), func(text string) { shown.WriteString(text) })
			if checkIDs(t, reply); shown.String() != reply.Message.Text || err != nil && reply.Message.Calls != nil || reply.Usage.Prompt() < 0 {
				t.Fatalf("showed %q, then %+v, %v", &shown, reply, err)
			}
			if err == nil {
				complete(t, model, answered(t, hello(), reply))
			}
		})
	})
}

// It counts what the whole process allocates, so nothing here runs in parallel.
func TestCopyingIsLinearInTheReply(t *testing.T) {
	for _, p := range modeltest.Protocols() {
		perByte := func(size int) float64 {
			text := strings.Repeat("x", size/3)
			stream := streamOf(t, p, modeltest.Reply{Text: text, Thinking: text, Calls: []llm.ToolCall{modeltest.Call("shell", `{"a":"`+text+`"}`)}})
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			if reply := complete(t, offline(t, always(200, stream), string(p)), hello()); reply.Message.Text != text {
				t.Fatalf("%s: the text was not kept", p)
			}
			runtime.ReadMemStats(&after)
			return float64(after.TotalAlloc-before.TotalAlloc) / float64(size)
		}
		// Copying that grew with the square would make this 8.
		ratio := perByte(1<<20) / perByte(1<<17)
		if t.Logf("%s: %.2f", p, ratio); ratio > 2 {
			t.Errorf("%s: each byte of a large reply allocates %.1f times as much", p, ratio)
		}
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestEndlessLineIsRefused(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		_, err := offline(t, func(*http.Request) (*http.Response, error) { return response(200, endless('{')) }, string(p)).Complete(t.Context(), hello(), nil)
		failsClearly(t, err, "larger than 16 MiB")
	})
}
