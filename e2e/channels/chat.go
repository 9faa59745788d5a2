//go:build unix

// Package channels has a stand-in for each chat service. Its tests run one suite against every
// adapter, through the binary.
package channels

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"
)

var stands = []struct {
	name  string
	start func(testing.TB) service
}{{"telegram", newTelegram}, {"discord", newDiscord}, {"slack", newSlack}, {"whatsapp", newWhatsApp}}

func list(entries ...string) string {
	encoded, _ := json.Marshal(append([]string{}, entries...))
	return string(encoded)
}

func (s *stand) section() string {
	return fmt.Sprintf("[channels_config.%s]\napi_url = %q\n", s.name, s.server.URL)
}

func (s *stand) settings(allowed ...string) string {
	text := s.allowlist + " = " + list(allowed...) + "\n"
	for _, credential := range s.credentials {
		text += fmt.Sprintf("%s = %q\n", credential[0], credential[1])
	}
	return text
}

// Chat is the owner's direct chat on a stand-in, for the tests of other packages.
type Chat struct {
	// Name is the channel's, Address the stand-in's host and port, and To the chat as --to takes it.
	Name, Address, To string
	// TOML is the channel's section of config.toml.
	TOML string
	// Token is the first credential that baihu channel add asks for.
	Token   string
	service service
}

// NewChat starts the stand-in for a service.
func NewChat(t testing.TB, name string) Chat {
	for _, candidate := range stands {
		if candidate.name == name {
			service := candidate.start(t)
			s := service.base()
			return Chat{name, s.server.Listener.Addr().String(), name + ":" + service.chatOf(inbound{from: s.owner}), s.section() + s.settings(s.owner), s.token(), service}
		}
	}
	panic("there is no stand-in for " + name)
}

// Say sends the owner's message with this number. To use a number again is a redelivery.
func (c Chat) Say(id int, text string) {
	c.service.deliver(inbound{id: id, from: c.service.base().owner, text: text})
}

// Through gives a service that posts to the gateway its way there.
func (c Chat) Through(client *http.Client) {
	c.service.base().client = client
	c.service.base().gateway.Store(new("http://localhost"))
}

// Approve allows what the newest question asks, if there is one.
func (c Chat) Approve() {
	s := c.service.base()
	for _, m := range slices.Backward(s.all()) {
		if data := m.buttons["Allow once"]; data != "" {
			c.service.tap(s.owner, data)
			return
		}
	}
}

// Shown is all that baihu has said.
func (c Chat) Shown() string { return c.service.base().shown() }

// Drop cuts every connection.
func (c Chat) Drop() { c.service.base().drop() }
