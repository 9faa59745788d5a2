package discord

import (
	"encoding/json"
	"testing"

	"baihu/internal/channel"
)

type inbox struct {
	channel.Listener
	messages []channel.Message
}

func (i *inbox) Receive(m channel.Message) error { i.messages = append(i.messages, m); return nil }
func (*inbox) Tapped(channel.Tap)                {}

func FuzzEvents(f *testing.F) {
	f.Add([]byte(`{"id":"1","content":"<@7> hi","author":{"id":"2"},"attachments":[{"url":"own"}],` +
		`"referenced_message":{"attachments":[{"url":"x"}]},"message_snapshots":[{"message":{"content":"y"}}],"data":{"custom_id":"z"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		got := &inbox{}
		c := &connection{Service: &Service{}, listener: got}
		var m message
		_ = json.Unmarshal(data, &m) // Whatever server it names has been asked for its roles.
		c.roles = map[string]string{m.Guild: "8"}
		for _, event := range []string{"MESSAGE_CREATE", "INTERACTION_CREATE"} {
			if err := c.dispatch(t.Context(), event, data); err != nil || len(got.messages) > 1 {
				t.Fatalf("%s %s ends the connection or is doubled: %v", event, data, err)
			}
		}
	})
}
