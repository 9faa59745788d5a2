package modeltest_test

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"baihu/internal/llm"
	"baihu/internal/modeltest"
	"baihu/internal/testenv"
)

func TestOfficialClientsAcceptTheServer(t *testing.T) {
	node := testenv.Program(t, "node")
	packages, err := filepath.Abs(testenv.NodePackages(t))
	if err != nil {
		t.Fatal(err)
	}
	replies := map[string]modeltest.Reply{
		"calls": {
			Thinking: "A thought that comes in pieces.", Text: "Let me look at that.", Usage: &llm.Usage{Input: 10, CacheRead: 20, Output: 5},
			Calls: []llm.ToolCall{modeltest.Call("shell", `{"command":"echo 白虎 and some more"}`), modeltest.Call("shell", `{}`)},
		},
		"done":   {Text: "Done."},
		"length": {Text: "So", Length: true},
		"cut":    {Text: "So", CutOff: true},
		"error":  {Text: "So", Error: "Overloaded"},
		"limit":  {Status: http.StatusTooManyRequests, RetryAfter: "7"},
	}
	server := modeltest.StartScript(t, func(r modeltest.Request) modeltest.Reply { return replies[r.Last().Text] },
		modeltest.Options{Key: modeltest.DefaultKey, Models: []string{modeltest.DefaultModel}})
	output, err := exec.CommandContext(t.Context(), node, "testdata/clients.cjs", packages, server.URL, modeltest.DefaultKey).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "accepted") {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestServerRejectsWhatTheServicesDo(t *testing.T) {
	const (
		openAI, anthropic, ollama = "/v1/chat/completions", "/v1/messages", "/api/chat"

		hi     = `{"role":"user","content":"hi"}`
		call   = `{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"}}]}`
		result = `{"role":"tool","tool_call_id":"a","content":"x"}`
		use    = `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{}}]}`
		marked = `{"role":"user","content":[{"type":"text","text":"x","cache_control":{"type":"ephemeral"}}]}`
	)
	body := func(messages ...string) string {
		return `{"model":"m","max_tokens":9,"messages":[` + strings.Join(messages, ",") + `]}`
	}
	const responses, thought = "/v1/responses", `{"type":"reasoning","id":"rs_1","summary":[]`
	input := func(fields string, items ...string) string {
		return `{"model":"m","store":false,` + fields + `"input":[` + strings.Join(items, ",") + `]}`
	}
	for _, c := range []struct{ path, body, omit, want string }{
		{responses, input("", hi), "", ""},
		{responses, input(`"max_tokens":9,`, hi), "", "max_tokens"},
		{responses, input(`"tools":[{"type":"function","function":{"name":"f"}}],`, hi), "", "plain name"},
		{responses, input(`"tools":[{"type":"function","name":"f","parameters":{"anyOf":[]}}],`, hi), "", "top level"},
		{responses, input("", `{"role":"user","content":[{"type":"text","text":"x"}]}`), "", "invalid value"},
		{responses, input("", hi, `{"role":"assistant","content":[{"type":"input_text","text":"x"}]}`), "", "invalid value"},
		{responses, input("", hi, `{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}`), "", "followed by its result"},
		{responses, input("", hi, thought+`}`, hi), "", "not persisted"},
		{responses, input("", hi, thought+`,"encrypted_content":"altered"}`, hi), "", "could not be verified"},
		{openAI, body(hi, call, result), "", ""},
		{openAI, body(hi, call), "", "followed by its result"},
		{openAI, body(hi, call, hi, result), "", "followed by its result"},
		{openAI, body(hi, result), "", "no such call"},
		{openAI, body(hi, call, result, call, result), "", "repeated"},
		{openAI, body(`{"role":"robot","content":"x"}`), "", "unexpected role"},
		{openAI, body(hi, `{"role":"assistant"}`), "", "empty"},
		{ollama, body(hi, call, result), "", "JSON object"},
		{anthropic, body(marked, marked, marked, marked), "", ""},
		{anthropic, body(marked, marked, marked, marked, marked), "", "cache_control"},
		{anthropic, body(hi), "X-Api-Key", "API key"},
		{anthropic, body(hi), "Anthropic-Version", "anthropic-version"},
		{anthropic, `{"model":"m","messages":[` + hi + `]}`, "", "max_tokens"},
		{anthropic, body(hi, result), "", "role"},
		{anthropic, body(`{"role":"user","content":" "}`), "", "non-whitespace"},
		{anthropic, body(hi, strings.Replace(use, `"a"`, `"f:0"`, 1)), "", "invalid"},
		{anthropic, body(hi, use, `{"role":"user","content":[{"type":"text","text":"x"},{"type":"tool_result","tool_use_id":"a"}]}`), "", "followed by its result"},
		{anthropic, body(hi, `{"role":"assistant","content":[{"type":"thinking","thinking":"altered","signature":"s"},{"type":"text","text":"x"}]}`, hi), "", "signature"},
	} {
		server := modeltest.Start(t, modeltest.Text("Fine."))
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+c.path, strings.NewReader(c.body))
		request.Header = http.Header{"X-Api-Key": {"any"}, "Anthropic-Version": {"2023-06-01"}}
		request.Header.Del(c.omit)
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if why := server.Requests()[0].Rejected; !strings.Contains(why, c.want) || (response.StatusCode == http.StatusOK) != (c.want == "") {
			t.Errorf("%s gave %d %q, want %q", c.body, response.StatusCode, why, c.want)
		}
	}
}
