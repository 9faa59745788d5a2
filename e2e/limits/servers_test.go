//go:build linux

package limits

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"baihu/e2e/harness"
)

// serve starts a server, and configures it with settings in which %[1]s is its host and port.
func serve(t *testing.T, settings string, handler http.HandlerFunc) *harness.Owner {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return capped(t).Configure(fmt.Sprintf("network.allow_private = [%[1]q]\n"+settings, server.Listener.Addr()))
}

func TestModelStreams(t *testing.T) {
	const mebibyte = 1 << 20
	for _, c := range []struct {
		events, size, status int
		want                 string
	}{{1, 16*mebibyte - 100, 0, "Whole."}, {127, mebibyte, 0, "Whole."}, {math.MaxInt, mebibyte, 1, "128 MiB"}} {
		padded := `data: {"choices":[{"delta":{"content":"."}}],"padding":"` + strings.Repeat("x", c.size) + "\"}\n\n"
		serve(t, "default_provider = \"custom:http://%[1]s\"\ndefault_model = \"any\"\n", func(w http.ResponseWriter, _ *http.Request) {
			for range c.events {
				if _, err := io.WriteString(w, padded); err != nil {
					return
				}
			}
			fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"Whole."},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
		}).Run("agent", "-m", "go").Want(c.status, c.want)
	}
}

func TestToolsOfAnMCPServer(t *testing.T) {
	const perPage = 500
	list := func(total int) harness.Result {
		return serve(t, "[mcp.many]\nurl = \"http://%[1]s\"\n", func(w http.ResponseWriter, r *http.Request) {
			var message struct {
				ID     json.RawMessage
				Method string
				Params struct {
					Cursor int `json:",string"`
				}
			}
			if json.NewDecoder(r.Body).Decode(&message) != nil || message.ID == nil {
				w.WriteHeader(http.StatusAccepted)
				return
			}
			result := `"protocolVersion":"2025-11-25","capabilities":{"tools":{}}`
			if first := message.Params.Cursor; message.Method == "tools/list" {
				var tools []string
				for i := range perPage {
					tools = append(tools, fmt.Sprintf(`{"name":"tool%d","inputSchema":{"type":"object"}}`, first+i))
				}
				if result = `"tools":[` + strings.Join(tools, ",") + "]"; first+perPage < total {
					result += fmt.Sprintf(`,"nextCursor":"%d"`, first+perPage)
				}
			}
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{%s}}`, message.ID, result)
		}).Run("mcp", "accept", "many", "--yes")
	}
	list(5000).Want(0, "tool4999")
	list(math.MaxInt).Want(1, "more than 5000 tools")
}
