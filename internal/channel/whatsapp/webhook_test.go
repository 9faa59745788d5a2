package whatsapp

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"baihu/internal/channel"
	"baihu/internal/channel/api"
	"baihu/internal/config"
	"baihu/internal/egress"
)

type inbox struct {
	channel.Listener
	messages []channel.Message
	bounce   error
}

func (i *inbox) Receive(m channel.Message) error        { i.messages = append(i.messages, m); return nil }
func (*inbox) Tapped(channel.Tap)                       {}
func (i *inbox) Bounced(_, _ string, cause error) error { i.bounce = cause; return nil }

func deliveryOf(items string) []byte {
	return []byte(`{"entry":[{"changes":[{"value":{"metadata":{"phone_number_id":"4242"},` + items + `}}]}]}`)
}

func TestSenderWithAUsernameIsHeardAndAnswered(t *testing.T) {
	const id = "US.13491208655302741918"
	sent := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent <- string(body)
	}))
	defer server.Close()
	dialer, err := egress.New(config.Network{AllowPrivate: []string{server.Listener.Addr().String()}})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ allowed, from, to string }{
		{id, "", `"whatsapp","recipient":"` + id + `","type"`},
		{id, "15550100123", `"whatsapp","recipient":"` + id + `","type"`},
		{"+1 555.010.0123", "15550100123", `"whatsapp","to":"15550100123","type"`},
	} {
		s, got := newService(config.Channel{APIURL: server.URL, Allowed: []string{c.allowed}}.With(phoneNumberID, "4242"), dialer).(*Service), &inbox{}
		err := s.deliver(got, deliveryOf(`"messages":[{"id":"a","from":"`+c.from+`","from_user_id":"`+id+`","type":"text","text":{"body":"hi"}}]`))
		if err != nil || len(got.messages) != 1 || got.messages[0].Sender != senderID(c.allowed) {
			t.Fatalf("%+v gives %+v, %v", c, got.messages, err)
		}
		if _, err := s.Send(t.Context(), got.messages[0].Chat, channel.Outgoing{Text: "hello"}); err != nil {
			t.Fatal(err)
		}
		if body := <-sent; !strings.Contains(body, c.to) {
			t.Errorf("%+v is answered with %s", c, body)
		}
	}
	for _, handle := range []string{"@owner", "jo.smith", "US.", "USA.1"} {
		if senderID(handle) != "" {
			t.Errorf("%q counts as an ID", handle)
		}
	}
}

func TestMessageThatFailsLateIsKeptIfItMayYetArrive(t *testing.T) {
	for code, want := range map[string]api.Kind{"131056": api.Closed, "131057": api.Closed, "131026": api.Rejected} {
		got := &inbox{}
		s := &Service{config: config.Channel{}.With(phoneNumberID, "4242")}
		if err := s.deliver(got, deliveryOf(`"statuses":[{"id":"a","status":"failed","errors":[{"code":`+code+`}]}]`)); err != nil || api.FailureOf(got.bounce).Kind != want {
			t.Errorf("%s gives %+v, %v", code, api.FailureOf(got.bounce), err)
		}
	}
}

func FuzzDelivery(f *testing.F) {
	f.Add(deliveryOf(`"messages":[{"id":"a","from":"1","type":"image","image":{"id":"2","caption":"x"}},{"from_user_id":"US.1","interactive":{"button_reply":{"id":"x"}}}]`))
	f.Add(deliveryOf(`"statuses":[{"id":"a","status":"failed","errors":[{"code":131047}]}]`))
	f.Fuzz(func(t *testing.T, body []byte) {
		got := &inbox{}
		err := (&Service{config: config.Channel{}.With(phoneNumberID, "4242")}).deliver(got, body)
		for _, m := range got.messages {
			if err != nil || m.Sender == "" || m.Chat != m.Sender {
				t.Fatalf("%s gives %+v, %v", body, m, err)
			}
		}
	})
}
