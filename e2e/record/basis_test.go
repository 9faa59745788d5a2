//go:build unix

package record

import (
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

func TestR1AGrantedCommandReadsUnlikeAListedOne(t *testing.T) {
	t.Parallel()
	o := harness.NewOwner(t)
	o.Run("grants", "add", "uname").Want(0)
	if run := o.Run("exec", "uname | wc"); run.Status != 0 {
		t.Skip("needs a sandbox, without which no command runs unasked")
	}
	o.Run("audit", "--tool", "shell").Want(0, "grant: run uname; autonomy.allowed_commands: wc")
}

func TestR1AClientsNameOutlivesIt(t *testing.T) {
	t.Parallel()
	o := harness.NewOwner(t)
	o.Configure(mt.StartScript(t, func(r mt.Request) mt.Reply {
		if r.Last().Text == "look" {
			return mt.Calls(mt.Call("file_list", `{"path":"."}`))
		}
		return mt.Text("Done.")
	}, mt.Options{}).TOML(mt.OpenAI))
	d := o.UnpairedDaemon()
	d.Do("POST", "/pair", "", "X-Pairing-Code", o.NewCode(), "X-Client-Name", "Laptop").Want(200).Decode(d)
	d.Do("POST", "/webhook", `{"message":"look"}`).Want(200)
	var listed struct{ Clients []struct{ ID string } }
	d.Do("GET", "/api/clients", "").Want(200).Decode(&listed)
	o.Run("pair", "revoke", listed.Clients[0].ID).Want(0)
	o.Run("audit", "--from", "laptop").Want(0, "owner (Laptop)", "file_list")
}
