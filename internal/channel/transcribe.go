package channel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"baihu/internal/channel/api"
	"baihu/internal/config"
	"baihu/internal/llm"
)

// transcriber is a service that turns speech into text.
type transcriber struct {
	// Model has its provider, address and credentials.
	config.Model
	// path follows the address, and models are asked for in turn. The name "" is for a service that has only one.
	path   string
	models []string
	form   url.Values
}

const gemini = "gemini"

// transcriberAt reports false for a provider that has none.
func transcriberAt(m config.Model) (_ transcriber, known bool) {
	t := transcriber{Model: m, path: "/audio/transcriptions"}
	switch m.Provider {
	case "openai":
		// A gateway follows OpenAI, which is retiring whisper-1, but many local servers know no other name.
		if t.models = []string{"gpt-transcribe", "whisper-1"}; strings.HasPrefix(m.APIURL, "https://api.openai.com/") {
			t.models = t.models[:1]
		}
	case "groq":
		t.models = []string{"whisper-large-v3-turbo"}
	case "mistral":
		t.models = []string{"voxtral-mini-transcribe-latest"}
	case "openrouter":
		t.models = []string{"openai/whisper-large-v3-turbo"}
	case "together":
		t.models, t.form = []string{"openai/whisper-large-v3"}, url.Values{"language": {"auto"}}
	case "xai":
		t.path, t.models = "/stt", []string{""}
	case "deepseek":
		t.path, t.models = "/tools/asr", []string{""}
	case gemini:
		t.models = []string{m.Name}
	}
	return t, t.models != nil
}

// transcriber is the configured one, or else that of a provider which gets the conversation anyway.
func (b *bot) transcriber() (t transcriber, _ error) {
	settings := b.Config().Transcription
	if settings.Model == "none" {
		return t, errors.New("voice notes are turned off by `transcription.model`")
	}
	models, err := b.Models()
	if err != nil {
		return t, err
	}
	if settings.APIURL != "" {
		own := config.Model{Provider: "openai", APIURL: api.Base(settings.APIURL, "", "/v1"), APIKey: settings.APIKey}
		for name, host := range map[string]string{"groq": "api.groq.com", "mistral": "api.mistral.ai", "openrouter": "openrouter.ai", "together": "api.together.xyz"} {
			if strings.HasPrefix(own.APIURL, "https://"+host+"/") {
				own.Provider = name
			}
		}
		models = []config.Model{own}
	}
	for _, m := range models {
		if t, known := transcriberAt(m); known {
			if settings.Model != "" {
				t.models = []string{settings.Model}
			}
			return t, nil
		}
	}
	return t, errors.New("the model's provider does not transcribe, so voice notes need `transcription.api_url` in the configuration")
}

func (b *bot) transcribe(ctx context.Context, t transcriber, name string, audio []byte) (words string, err error) {
	for _, model := range t.models {
		if words, err = b.hear(ctx, t.request(model, name, audio)); err == nil {
			break
		}
	}
	if err == nil {
		// Services bill it in ways of their own, so it counts as tokens of no known price (A6): about 40 a second of speech.
		const bytesPerToken = 100
		err = b.Store.Spend(llm.Usage{Input: int64(len(audio)/bytesPerToken + 1)})
	}
	if err == nil && words == "" {
		err = errors.New("no words were heard in it")
	} else if err != nil && b.Config().Transcription.APIURL == "" {
		err = fmt.Errorf("%w; `transcription.api_url` can name another than the model's provider", err)
	}
	return words, err
}

func (t transcriber) request(model, name string, audio []byte) api.Request {
	base, request := strings.TrimRight(t.APIURL, "/"), api.Request{Header: http.Header{}}
	for name, value := range t.Headers {
		request.Header.Set(name, value.Reveal())
	}
	if t.Provider == gemini { // Its copy of OpenAI's protocol takes no Ogg.
		type object = map[string]any
		kind := "audio/" + strings.Replace(strings.TrimPrefix(path.Ext(name), "."), "m4a", "mp4", 1)
		request.URL, request.Patience = strings.TrimSuffix(base, "/openai")+"/models/"+url.PathEscape(strings.TrimPrefix(model, "models/"))+":generateContent", listeningTime
		request.Header.Set("X-Goog-Api-Key", t.APIKey.Reveal())
		request.JSON = object{"contents": []object{{"parts": []object{
			{"text": "Write down exactly what is said in this recording, in its own language, and nothing else."}, {"inlineData": object{"mimeType": kind, "data": audio}},
		}}}}
		return request
	}
	request.URL, request.Form, request.File = base+t.path, url.Values{}, &api.Upload{Field: "file", Name: name, Data: audio}
	if maps.Copy(request.Form, t.form); model != "" {
		request.Form.Set("model", model)
	}
	if t.APIKey.IsSet() {
		request.Authorization = "Bearer " + t.APIKey.Reveal()
	}
	return request
}

const listeningTime = 5 * time.Minute

func (b *bot) hear(ctx context.Context, request api.Request) (string, error) {
	client := api.Client{Name: "the transcription service", Dialer: b.Dialer}
	var answer struct {
		Text string
		// Candidates are Gemini's.
		Candidates []struct {
			Content struct{ Parts []struct{ Text string } }
		}
		// Error comes with a status of 200 from whisper.cpp.
		Error any
	}
	err := persist(ctx, fetchAttempts, func() error {
		_, err := client.Call(ctx, request, &answer)
		return err
	})
	for _, candidate := range answer.Candidates {
		for _, part := range candidate.Content.Parts {
			answer.Text += part.Text
		}
	}
	if err == nil && answer.Text == "" && answer.Error != nil {
		err = fmt.Errorf("%s said: %.200s", client.Name, fmt.Sprint(answer.Error))
	}
	return strings.TrimSpace(answer.Text), err
}
