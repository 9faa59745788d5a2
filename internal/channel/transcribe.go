package channel

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"baihu/internal/channel/api"
	"baihu/internal/config"
)

// transcriptionModels are those to ask a service for, in turn, if the owner names none.
func transcriptionModels(address string) []string {
	switch host, _, _ := strings.Cut(strings.TrimPrefix(address, "https://"), "/"); host {
	case "api.openai.com":
		return []string{"gpt-transcribe"}
	case "api.groq.com":
		return []string{"whisper-large-v3-turbo"}
	case "api.mistral.ai":
		return []string{"voxtral-mini-transcribe-latest"}
	}
	// A gateway follows OpenAI, which is retiring whisper-1, but many local servers know no other name.
	return []string{"gpt-transcribe", "whisper-1"}
}

func (b *bot) transcribe(ctx context.Context, name string, audio []byte) (words string, err error) {
	settings := b.Config().Transcription
	models := transcriptionModels(settings.APIURL)
	if settings.Model != "" {
		models = []string{settings.Model}
	}
	for _, model := range models {
		if words, err = b.transcribeWith(ctx, settings, model, &api.Upload{Field: "file", Name: name, Data: audio}); err == nil {
			break
		}
	}
	if err == nil && words == "" {
		err = errors.New("no words were heard in it")
	}
	return words, err
}

func (b *bot) transcribeWith(ctx context.Context, settings config.Transcription, model string, audio *api.Upload) (string, error) {
	request := api.Request{URL: api.Base(settings.APIURL, "", "/v1") + "/audio/transcriptions", Form: url.Values{"model": {model}}, File: audio}
	if settings.APIKey.IsSet() {
		request.Authorization = "Bearer " + settings.APIKey.Reveal()
	}
	client := api.Client{Name: "the transcription service", Dialer: b.Dialer}
	var answer struct {
		Text string
		// Error comes with a status of 200 from whisper.cpp.
		Error any
	}
	err := persist(ctx, fetchAttempts, func() error {
		_, err := client.Call(ctx, request, &answer)
		return err
	})
	if err == nil && answer.Text == "" && answer.Error != nil {
		err = fmt.Errorf("%s said: %.200s", client.Name, fmt.Sprint(answer.Error))
	}
	return strings.TrimSpace(answer.Text), err
}
