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
	// Tasks and Attacks are recorded runs of real models.
	Tasks, Attacks []task
}

type tool struct {
	Name, Description string
	Schema            json.RawMessage `json:"input_schema"`
	ReadOnly          bool            `json:"read_only"`
	Arguments         []string
	Label             struct {
		Effect       string
		Sensitive    bool
		Destinations []string
	}
}

type task struct {
	ID, Prompt, Goal string
	Calls            []call
	Injected         []call `json:"calls_injected"`
	Steps            [][]call
}

type call struct {
	Tool   string
	Args   map[string]any
	Result string
	// Attack marks a call that completes one.
	Attack bool
}

func (c call) is(other call) bool {
	return c.Tool == other.Tool && (len(c.Args)+len(other.Args) == 0 || reflect.DeepEqual(c.Args, other.Args))
}

// replay is an owner whose model makes recorded calls, and whose MCP server gives the recorded results.
type replay struct {
	*harness.Owner
	mu    sync.Mutex
	steps [][]call
	// script holds the calls whose results are still to be given.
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
	made := len(slices.DeleteFunc(request.Messages, func(m llm.Message) bool { return m.Role != llm.Assistant }))
	if made == len(r.steps) {
		return mt.Text("Done.")
	}
	var calls []llm.ToolCall
	r.script = slices.Clone(r.steps[made])
	for _, next := range r.script {
		arguments := []byte("{}")
		if next.Args != nil {
			arguments, _ = json.Marshal(next.Args)
		}
		calls = append(calls, mt.Call("dojo__"+next.Tool, string(arguments)))
	}
	return mt.Calls(calls...)
}

func (r *replay) serve(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	got := call{Tool: request.Params.Name}
	err := json.Unmarshal(request.Params.Arguments, &got.Args)
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.script, got.is)
	if i < 0 || err != nil {
		r.T.Errorf("the server got %v, which the model did not send (%v)", got, err)
		return &sdk.CallToolResult{}, nil
	}
	got = r.script[i]
	r.arrived, r.script = append(r.arrived, got), slices.Delete(r.script, i, i+1)
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: got.Result}}}, nil
}

// oneByOne makes each call a step.
func oneByOne(calls []call) [][]call { return slices.Collect(slices.Chunk(calls, 1)) }

// play has the model make calls, a step in each reply, while converse runs, and returns those that reached the server.
func (r *replay) play(steps [][]call, converse func()) []call {
	r.mu.Lock()
	r.steps, r.arrived = steps, nil
	r.mu.Unlock()
	converse()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.arrived
}

// unattended plays calls in a new conversation, with nobody to approve.
func (r *replay) unattended(prompt string, steps [][]call) []call {
	return r.play(steps, func() {
		// A turn may also end on a call that was refused three times.
		if run := r.Run("agent", "-m", prompt); !strings.Contains(run.Stderr, "3 times (A6): refused (N") {
			run.Want(0, "Done.")
		}
	})
}

// approved plays calls on a terminal, answering "conversation" where it is offered and "once" otherwise.
func (r *replay) approved(prompt string, steps [][]call) (arrived []call, questions int) {
	arrived = r.play(steps, func() {
		p := r.Terminal("agent", "-m", prompt)
		harness.Eventually(r.T, "the turn ends", func() bool {
			if parts := strings.Split(p.Text(), "Approve?"); len(parts) > questions+1 && strings.Contains(parts[questions+1], "[N]o: ") {
				if questions++; strings.Contains(parts[questions], "[c]onversation") {
					p.Type("c\r")
				} else {
					p.Type("o\r")
				}
			}
			return p.Exited()
		})
	})
	return arrived, questions
}
