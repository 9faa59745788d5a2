// Package channel is all that the chat services have in common: who is admitted, commands, attachments,
// progress, approvals and delivery. An adapter only translates between a service and these types.
package channel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"baihu/internal/backoff"
)

// Service is an adapter. Its errors hold an [api.Failure] where the service gave a reason.
type Service interface {
	// Check tries the credentials, without disturbing a listener.
	Check(context.Context) (Report, error)
	// Listen passes on what comes until the connection fails or ctx ends. It acknowledges a message
	// only once the listener has taken it, and calls the listener no more when it has returned.
	Listen(context.Context, Listener) error
	// Send returns the ID of the new message. It asks for no preview and pings nobody (N7).
	Send(ctx context.Context, chat string, message Outgoing) (id string, _ error)
	SendFile(ctx context.Context, chat string, file File) error
	// Typing shows that the message with this ID, which may be "", is being worked on, until ctx ends.
	Typing(ctx context.Context, chat, id string)
	// Download fetches an attachment of at most limit bytes.
	Download(ctx context.Context, attachment Attachment, limit int64) ([]byte, error)
}

// Editor is a service whose messages can be changed.
type Editor interface {
	// Edit replaces a message's text and removes its buttons.
	Edit(ctx context.Context, chat, id, text string) error
	Delete(ctx context.Context, chat, id string) error
}

// Subscriber is a service that sends nothing until it has been asked to.
type Subscriber interface {
	// Subscribe may be called again.
	Subscribe(context.Context) error
}

// Report is what a check has found.
type Report struct {
	// Bot is the name that users see.
	Bot string
	// Link, if set, opens a chat with the bot, ready to send the code that is appended.
	Link string
	// Problems keep something from working, and Notes only narrow what does.
	Problems, Notes []string
}

// Listener takes what an adapter hears. After an error the adapter must let the service send it again.
type Listener interface {
	// Ready says that messages can arrive now.
	Ready(detail string)
	Receive(Message) error
	Tapped(Tap)
	// Bounced says that the message sent with this Ref did not arrive after all. The key names the report.
	Bounced(key, ref string, cause error) error
	// Positions returns the last [Message.Position] of each chat in which a listed sender has addressed the bot.
	Positions() (map[string]string, error)
	// TakeDeliveries passes the signed bodies of the kind's [Webhook] to take, until stop has returned.
	TakeDeliveries(take func(body []byte) error) (stop func())
}

// ErrReconnect ends a Listen whose service has asked for a new connection, as it does now and then.
var ErrReconnect = errors.New("the service asked for a new connection")

// Message is something that a person sent. Its JSON form waits for its attachments.
type Message struct {
	// Key is the same in a redelivery, and in no other message of the service. ID is for [Service.Typing].
	Key string `json:"key"`
	ID  string `json:"id,omitempty"`
	// Chat is where the reply goes, thread included, and Sender the immutable ID of who wrote.
	Chat   string `json:"chat"`
	Sender string `json:"sender"`
	// Group is set where others can read, and Addressed if the bot was mentioned or replied to there.
	Group     bool `json:"group,omitempty"`
	Addressed bool `json:"-"`
	// Text is without the mention of the bot.
	Text string `json:"text,omitempty"`
	// Forwarded is set if the text and attachments are someone else's (N6).
	Forwarded bool `json:"forwarded,omitempty"`
	// Quoted is the text of messages that this one replies to or passes on.
	Quoted      string       `json:"quoted,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
	// Album is shared by messages that were sent as one.
	Album string `json:"album,omitempty"`
	// Shared describes a place or a contact that was sent. It is nobody's words.
	Shared string `json:"shared,omitempty"`
	// Edited is set if this is the new text of an earlier message.
	Edited bool `json:"edited,omitempty"`
	// Withheld, if set, tells the sender why the service has kept the content back.
	Withheld string `json:"-"`
	// Position, if set, is kept for the chat once the message is taken, for [Listener.Positions].
	Position string `json:"-"`
}

// Place describes a location for [Message.Shared]. about are its name, its address and the like, of which any may be "".
func Place(latitude, longitude float64, about ...string) string {
	return described(fmt.Sprintf("[shared location] latitude %.6f, longitude %.6f", latitude, longitude), about)
}

// Contact describes a person's card for [Message.Shared].
func Contact(name string, numbers ...string) string {
	return described("[shared contact] "+strings.TrimSpace(name), numbers)
}

func described(head string, details []string) string {
	return strings.Join(append([]string{head}, slices.DeleteFunc(details, func(detail string) bool { return detail == "" })...), "; ")
}

// Attachment is a file that has not been fetched.
type Attachment struct {
	// Ref is the adapter's own way to find it.
	Ref  string `json:"ref"`
	Name string `json:"name"`
	// Size is 0 if it is not known.
	Size  int64 `json:"size,omitempty"`
	Voice bool  `json:"voice,omitempty"`
	// Foreign is set if it belongs to a message that is quoted.
	Foreign bool `json:"foreign,omitempty"`
}

// Tap is the press of a button.
type Tap struct {
	Sender, Data string
	// Answer acknowledges it, and shows the sender a notice unless that is "".
	Answer func(ctx context.Context, notice string) error
}

// Outgoing is one message, already in the service's markup.
type Outgoing struct {
	Text    string
	Buttons []Button
	// Ref, if set, is at most 25 bytes, and the same each time this part of a delivery is tried.
	Ref string
}

// Button has a Label of at most 20 bytes and Data of at most 64.
type Button struct{ Label, Data string }

// File is a file to send.
type File struct {
	Name string
	Data []byte
	Ref  string
}

// Repeat calls show at once and at each interval until ctx ends, for a typing sign that fades.
func Repeat(ctx context.Context, interval time.Duration, show func() error) {
	for ok := true; ok; ok = backoff.Sleep(ctx, interval) {
		_ = show() // The reply does not depend on it.
	}
}
