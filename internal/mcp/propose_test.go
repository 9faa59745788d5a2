package mcp

import "testing"

func TestProposedLabels(t *testing.T) {
	const mail = `{"required":["to"],"properties":{"to":{},"body":{},"options":{"properties":{"ccAddresses":{},"notify":{"format":"email"}}}}}`
	for _, row := range []struct {
		name, schema string
		hints        Hints
		want         string
	}{
		{"get_order", `{}`, Hints{}, `{ effect = "read" }`},
		{"get_order", `{}`, Hints{Given: true}, `{ effect = "spend" }`},
		{"get_and_delete", `{}`, Hints{Given: true, ReadOnly: true}, `{ effect = "delete" }`},
		{"getProfile", `{}`, Hints{}, `{ effect = "read", sensitive = true }`},
		{"browse", `{"properties":{"pageUrl":{},"user":{}}}`, Hints{}, `{ effect = "read", destinations = ["pageUrl"] }`},
		{"send_mail", mail, Hints{Given: true, ReadOnly: true}, `{ effect = "write", destinations = ["ccAddresses", "notify", "to"] }`},
		{"reply", `{"properties":{"cc":{}}}`, Hints{}, `{ effect = "write" }`},
		{"create_event", `{"properties":{"guests":{}}}`, Hints{}, `{ effect = "write", destinations = ["guests"] }`},
		{"send_money", mail, Hints{}, `{ effect = "spend", destinations = ["ccAddresses", "notify", "to"] }`},
		{"create_directory", `{}`, Hints{Given: true, Closed: true}, `{ effect = "write", destinations = [] }`},
		{"write_file", `{}`, Hints{Given: true, Closed: true, Destructive: true}, `{ effect = "write" }`},
		{"set_password", `{}`, Hints{Given: true, Closed: true}, `{ effect = "write" }`},
		{"frobnicate", `true`, Hints{}, `{ effect = "write" }`},
	} {
		if got := (Definition{Name: row.name, Schema: []byte(row.schema), Hints: row.hints}).Propose().TOML(); got != row.want {
			t.Errorf("%s with %+v: %s, want %s", row.name, row.hints, got, row.want)
		}
	}
}
