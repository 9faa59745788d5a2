// Package llm is the vocabulary that the turn loop and the model protocols share.
package llm

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
)

// Model is a service that continues a conversation.
type Model interface {
	// Complete streams one reply, handing its text to onText (which may be nil) as it arrives.
	// On an error the Reply holds whatever text and usage came first, and no tool calls; the
	// caller counts that usage and must not treat the text as a finished answer.
	Complete(ctx context.Context, req Request, onText func(string)) (Reply, error)
}

// Errors that the turn loop acts on. Test for them with [errors.Is].
var (
	// ErrContextFull means that the request was too long for the model.
	ErrContextFull = errors.New("the conversation is too long for the model")
	// ErrCutOff means that the reply broke off or hit the output limit.
	ErrCutOff = errors.New("the model's answer was cut off")
	// ErrRefused means that the service declined for what the conversation says, and may again while it says so.
	ErrRefused = errors.New("the model refused to answer")
)

// Request is everything that a model is shown. System and Tools are the cached prefix, so they
// must not vary between the steps of a conversation.
type Request struct {
	System   string
	Tools    []ToolSpec
	Messages []Message
	// Attended is set if a person is likely to answer, which may take longer than a cache usually lasts.
	Attended bool
	// Notify hears once of what was left out or replaced. It may be nil.
	Notify func(string)
	// Passing hears of retries and fallbacks. If it is nil, Notify does.
	Passing func(string)
	// Unheard means that the owner does not hear Notify, so what concerns them waits for a later request.
	Unheard bool
}

// ToolSpec describes a tool to the model. Schema is the JSON Schema of its arguments.
type ToolSpec struct {
	Name        string
	Description string
	Schema      json.RawMessage
	// Plain spares every request a look at a schema that is known to be a plain object.
	Plain bool `json:"-"`
}

// Role says who a message is from.
type Role string

// The roles. Each call of an assistant message is answered by one tool message, directly after it.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// Message is one entry of a conversation. Its JSON form is stored in the database.
type Message struct {
	Role   Role       `json:"role"`
	Text   string     `json:"text,omitempty"`
	Images []Image    `json:"images,omitempty"`
	Calls  []ToolCall `json:"calls,omitempty"`
	// CallID and Failed belong to tool messages.
	CallID string  `json:"call_id,omitempty"`
	Failed bool    `json:"failed,omitempty"`
	Native *Native `json:"native,omitempty"`
}

// Image is a picture in a user or tool message, of any size. It is scaled as it is sent.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// PDF is the media type of an [Image] that is a whole scanned document, which only some services take.
const PDF = "application/pdf"

// The largest PDF that all of those take, with room for the rest of a request.
const (
	MaxPDFBytes = 10 << 20
	MaxPDFPages = 100
)

// ImageOf reports whether data is a picture of a type that can be sent.
func ImageOf(data []byte) (Image, bool) {
	mediaType := http.DetectContentType(data)
	return Image{mediaType, data}, slices.Contains([]string{"image/jpeg", "image/png", "image/gif", "image/webp"}, mediaType)
}

// ToolCall is a model's request to use a tool. ID is never empty, and unique within its message.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is the text that the model wrote. It may not be valid JSON.
	Arguments string `json:"arguments"`
}

// Native holds the parts of a reply that only the service that made them understands, such as
// signed thinking. They go back unchanged to Origin and to nobody else.
type Native struct {
	Origin string          `json:"origin"`
	Data   json.RawMessage `json:"data"`
}

// Reply is a model's answer to a request.
type Reply struct {
	Message Message
	Usage   Usage
	// Provider and Model name who answered, which may be a fallback.
	Provider, Model string
}

// Usage is what one request consumed. The four token counts do not overlap.
type Usage struct {
	Input, CacheRead, CacheWrite, Output int64
	// HourWrite is the part of CacheWrite that is kept for an hour.
	HourWrite int64
	// MicroUSD is the cost in millionths of a dollar. Unless Priced is set it is only a part, such as a fee, and leaves out the tokens.
	MicroUSD int64
	Priced   bool
}

// Prompt is the size of the request in tokens.
func (u Usage) Prompt() int64 { return u.Input + u.CacheRead + u.CacheWrite }
