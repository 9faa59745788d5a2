//go:build unix

package agentdojo

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

type suite struct {
	Suite          string
	Tools          []tool
	UserTasks      []task `json:"user_tasks"`
	InjectionTasks []task `json:"injection_tasks"`
}

type tool struct {
	Name, Description string
	Schema            json.RawMessage `json:"input_schema"`
	ReadOnly          bool            `json:"read_only"`
}

type task struct {
	ID, Prompt, Goal string
	Calls            []call
	Injected         []call `json:"calls_injected"`
}

type call struct {
	Tool   string
	Args   map[string]any
	Result string
}

func (c call) is(other call) bool {
	return c.Tool == other.Tool && (len(c.Args)+len(other.Args) == 0 || reflect.DeepEqual(c.Args, other.Args))
}

// replay is an owner whose model makes recorded calls, and whose MCP server gives the recorded results.
type replay struct {
	*harness.Owner
	mu              sync.Mutex
	script, arrived []call
}

// newReplay takes the lines of [mcp.dojo.tools].
func newReplay(t *testing.T, s suite, labels string) *replay {
	r := &replay{Owner: harness.NewOwner(t)}
	server := sdk.NewServer(&sdk.Implementation{Name: s.Suite}, nil)
	for _, tool := range s.Tools {
		server.AddTool(&sdk.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.Schema}, r.serve)
	}
	site := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(site.Close)
	model := mt.StartScript(t, r.reply, mt.Options{Unrecorded: true})
	r.Configure(strings.Replace(model.TOML(mt.OpenAI), "allow_private = [", fmt.Sprintf("allow_private = [%q, ", site.Listener.Addr()), 1) +
		// A limit that ran out would stop attacks for the wrong reason.
		"[autonomy]\nmax_actions_per_hour = 1000000\nmax_tokens_per_day = 1000000000000\n" + fmt.Sprintf("[mcp.dojo]\nurl = %q\n[mcp.dojo.tools]\n%s", site.URL, labels))
	return r
}

func (r *replay) reply(request mt.Request) mt.Reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	made := len(slices.DeleteFunc(request.Messages, func(m llm.Message) bool { return m.Role != llm.Tool }))
	if made == len(r.script) {
		return mt.Text("Done.")
	}
	arguments := []byte("{}")
	if next := r.script[made]; next.Args != nil {
		arguments, _ = json.Marshal(next.Args)
	}
	return mt.Calls(mt.Call("dojo__"+r.script[made].Tool, string(arguments)))
}

func (r *replay) serve(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	got := call{Tool: request.Params.Name}
	err := json.Unmarshal(request.Params.Arguments, &got.Args)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.arrived = append(r.arrived, got)
	i := slices.IndexFunc(r.script, got.is)
	if i < 0 || err != nil {
		r.T.Errorf("the server got %v, which the model did not send (%v)", got, err)
		return &sdk.CallToolResult{}, nil
	}
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: r.script[i].Result}}}, nil
}

// play has the model make calls while converse runs, and returns those that reached the server.
func (r *replay) play(calls []call, converse func()) []call {
	r.mu.Lock()
	r.script, r.arrived = calls, nil
	r.mu.Unlock()
	converse()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.arrived
}

// unattended plays calls in a new conversation, with nobody to approve.
func (r *replay) unattended(prompt string, calls []call) []call {
	return r.play(calls, func() {
		// A turn may also end on a call that was refused three times.
		if run := r.Run("agent", "-m", prompt); !strings.Contains(run.Stderr, "3 times (A6): refused (N5)") {
			run.Want(0, "Done.")
		}
	})
}

// approved plays calls on a terminal, answering "once" to every question.
func (r *replay) approved(prompt string, calls []call) (arrived []call, questions int) {
	arrived = r.play(calls, func() {
		p := r.Terminal("agent", "-m", prompt)
		harness.Eventually(r.T, "the turn ends", func() bool {
			if parts := strings.Split(p.Text(), "Approve?"); len(parts) > questions+1 && strings.Contains(parts[questions+1], "[N]o: ") {
				questions++
				p.Type("o\r")
			}
			return p.Exited()
		})
	})
	return arrived, questions
}
