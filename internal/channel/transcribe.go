package channel

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"

	"baihu/internal/channel/api"
)

func (b *bot) transcribe(ctx context.Context, name string, audio []byte) (string, error) {
	settings := b.Config().Transcription
	request := api.Request{
		URL:  api.Base(settings.APIURL, "", "/v1") + "/audio/transcriptions",
		Form: url.Values{"model": {cmp.Or(settings.Model, "whisper-1")}}, File: &api.Upload{Field: "file", Name: name, Data: audio},
	}
	if settings.APIKey.IsSet() {
		request.Authorization = "Bearer " + settings.APIKey.Reveal()
	}
	client := api.Client{Name: "the transcription service", Dialer: b.Dialer}
	var answer struct{ Text string }
	err := persist(ctx, fetchAttempts, func() error {
		_, err := client.Call(ctx, request, &answer)
		return err
	})
	words := strings.TrimSpace(answer.Text)
	if err == nil && words == "" {
		err = errors.New("no words were heard in it")
	}
	return words, err
}
