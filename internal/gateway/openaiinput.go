package gateway

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"baihu/internal/agent"
	"baihu/internal/authority"
	"baihu/internal/llm"
)

// chatRequest is the part of OpenAI's request that applies. The agent has its own tools and settings.
type chatRequest struct {
	Model         string        `json:"model"`
	Messages      []chatMessage `json:"messages"`
	N             int           `json:"n"`
	Stream        bool          `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

type chatMessage struct {
	Role    string      `json:"role"`
	Content chatContent `json:"content"`
}

// chatContent is a string or a list of parts.
type chatContent struct {
	text   string
	images []llm.Image
}

func (c *chatContent) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var parts []struct {
		Type, Text string
		ImageURL   struct{ URL string } `json:"image_url"`
	}
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	var texts []string
	for _, part := range parts {
		switch part.Type {
		case "text", "refusal":
			texts = append(texts, part.Text)
		case "image_url":
			image, err := decodeImage(part.ImageURL.URL)
			if err != nil {
				return err
			}
			c.images = append(c.images, image)
		default:
			return badRequest("content of type %.50q is not supported; text and image_url are", part.Type)
		}
	}
	c.text = strings.Join(texts, "\n")
	return nil
}

func decodeImage(url string) (llm.Image, error) {
	_, encoded, isBase64 := strings.Cut(url, ";base64,")
	data, err := base64.StdEncoding.DecodeString(encoded)
	if !strings.HasPrefix(url, "data:") || !isBase64 || err != nil {
		return llm.Image{}, errors.New("an image must be a base64 data: URL; baihu does not fetch it")
	}
	image, ok := llm.ImageOf(data)
	if !ok {
		return llm.Image{}, errors.New("an image must be PNG, JPEG, GIF or WebP")
	}
	return image, nil
}

// inputOf finds the conversation that a request continues. These clients send the whole history each
// time, but without the tool calls, so the stored conversation is the better one if it is known.
func (g *Gateway) inputOf(x *exchange, request chatRequest) (agent.Input, thread, error) {
	in, history := agent.Input{Origin: x.origin(authority.OpenAI)}, thread{}.then("client", x.client)
	if request.N > 1 {
		return in, history, badRequest(`"n" must be 1: a turn has effects, and cannot be had several times`)
	}
	if len(request.Messages) == 0 {
		return in, history, badRequest(`"messages" is missing or empty`)
	}
	last := request.Messages[len(request.Messages)-1]
	if last.Role != "user" || strings.TrimSpace(last.Content.text) == "" && len(last.Content.images) == 0 {
		return in, history, badRequest(`the last of "messages" must be the user's, and not empty`)
	}
	for _, message := range request.Messages[:len(request.Messages)-1] {
		history = history.after(message)
		earlier := agent.Earlier{Message: llm.Message{Role: llm.User, Text: message.Content.text, Images: message.Content.images}}
		switch message.Role {
		case "user":
			earlier.Typed = true
		case "assistant":
			earlier.Role, earlier.Images = llm.Assistant, nil
		case "system", "developer":
			earlier.Text = "[Instructions from the owner's chat program]\n" + earlier.Text
		case "tool", "function":
			earlier.Text = "[The result of a tool of the owner's chat program]\n" + earlier.Text
		default:
			return in, history, badRequest("%.50q is not a role", message.Role)
		}
		if message.Content.text != "" || len(earlier.Images) > 0 {
			in.Earlier = append(in.Earlier, earlier)
		}
	}
	in.Typed, in.Images = last.Content.text, last.Content.images
	if in.Conversation = g.threads.take(history); in.Conversation != "" {
		in.Earlier = nil
	} else {
		in.Conversation = freshName("openai")
	}
	return in, history.after(last), nil
}

// thread is a hash of a history as its client has it.
type thread [sha256.Size]byte

func (t thread) then(role, text string) thread {
	if strings.TrimSpace(text) == "" { // Some clients keep an empty answer, and some leave it out.
		return t
	}
	return sha256.Sum256(slices.Concat(t[:], []byte(role+"\x00"+strings.TrimSpace(text))))
}

func (t thread) after(message chatMessage) thread {
	for _, image := range message.Content.images {
		t = t.then("image", string(image.Data))
	}
	return t.then(message.Role, message.Content.text)
}

// maxThreads is how many histories are remembered at least. One that is not starts a new conversation
// from the client's copy.
const maxThreads = 2048

// threads maps histories to the conversations that end with them.
type threads struct {
	mu            sync.Mutex
	recent, older map[thread]string
}

func (t *threads) remember(history thread, conversation string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.recent == nil || len(t.recent) >= maxThreads {
		t.recent, t.older = map[thread]string{}, t.recent
	}
	t.recent[history] = conversation
}

// take forgets the history too: a second answer to it is a branch, and gets its own conversation.
func (t *threads) take(history thread) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, generation := range []map[thread]string{t.recent, t.older} {
		if conversation, found := generation[history]; found {
			delete(generation, history)
			return conversation
		}
	}
	return ""
}
