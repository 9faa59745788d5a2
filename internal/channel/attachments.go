package channel

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"baihu/internal/agent"
	"baihu/internal/backoff"
	"baihu/internal/channel/api"
	"baihu/internal/llm"
)

const (
	// maxFileBytes is the most that Telegram lets a bot fetch, and maxMessageBytes bounds all files of a message.
	maxFileBytes, maxMessageBytes = 20 << 20, 50 << 20
	// maxImageBytes is what every model service takes: 5 MB once encoded. A larger picture is a document.
	maxImageBytes = 3_750_000
	// albumWait lets the rest of an album arrive.
	albumWait     = time.Second
	fetchAttempts = 3
)

// fetcher takes the arrivals of one line to the inbox, in order.
type fetcher struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (b *bot) wakeFetcher(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.fetchers[line] != nil {
		return
	}
	ctx, cancel := context.WithCancel(b.ctx)
	f := &fetcher{cancel, make(chan struct{})}
	b.fetchers[line] = f
	b.tasks.Go(func() {
		defer close(f.done)
		defer cancel()
		for failures := 0; b.hasArrivals(ctx, line); {
			if err := b.fetchNext(ctx, line); errors.Is(err, agent.ErrShutdown) {
				<-ctx.Done()
			} else if err != nil && ctx.Err() == nil {
				b.Log.Error("a message could not be passed on", "error", err)
				failures++
				backoff.Sleep(ctx, backoff.Delay(failures, firstRetry, longestRetry))
			}
		}
	})
}

// hasArrivals retires the line's fetcher if it has no more to do.
func (b *bot) hasArrivals(ctx context.Context, line string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if waiting, err := b.Store.Arrivals(b.Name, line); ctx.Err() == nil && (len(waiting) > 0 || err != nil) {
		return true
	}
	delete(b.fetchers, line)
	return false
}

func (b *bot) dropArrivals(line string) (bool, error) {
	b.mu.Lock()
	f := b.fetchers[line]
	b.mu.Unlock()
	if f == nil {
		return false, nil
	}
	f.cancel()
	<-f.done
	return b.Store.FinishArrivals(b.Name, line, math.MaxInt64)
}

// next returns the first arrival of a line, joined with the rest of its album, and the last one's ID.
func (b *bot) next(line string) (joined arrival, last int64, _ error) {
	waiting, err := b.Store.Arrivals(b.Name, line)
	for i, stored := range waiting {
		var a arrival
		if err := json.Unmarshal(stored.Message, &a); err != nil {
			return joined, 0, err
		}
		switch {
		case i == 0:
			joined = a
		case a.Album == "" || a.Album != joined.Album || a.Sender != joined.Sender || a.Forwarded != joined.Forwarded:
			return joined, last, nil
		default:
			joined.Text, joined.Attachments = paragraphs(joined.Text, a.Text), append(joined.Attachments, a.Attachments...)
		}
		last = stored.ID
	}
	return joined, last, err
}

func (b *bot) fetchNext(ctx context.Context, line string) error {
	a, last, err := b.next(line)
	if a.Album != "" && backoff.Sleep(ctx, albumWait) {
		a, last, err = b.next(line)
	}
	if err != nil || last == 0 {
		return err
	}
	in, room := b.input(a), int64(maxMessageBytes)
	var problems []string
	for _, attachment := range a.Attachments {
		size, err := b.attach(ctx, &in, attachment, a.Forwarded || attachment.Foreign, min(room, maxFileBytes))
		if room -= size; err != nil {
			problems = append(problems, fmt.Sprintf("I could not take %.80q: %v.", attachment.Name, err))
		}
	}
	if err = ctx.Err(); err == nil && len(problems) > 0 {
		in.Attached = paragraphs(in.Attached, fmt.Sprintf("[%d attachment(s) could not be read]", len(problems)))
		err = b.sayOnce(a.Message, strings.Join(problems, "\n"))
	}
	// A caption is of no use without the files that it came with.
	if err == nil && (len(problems) == 0 || len(problems) < len(a.Attachments) || a.Attachments[0].Foreign && a.Text != "") {
		err = b.submit(a, in)
	}
	if err == nil {
		_, err = b.Store.FinishArrivals(b.Name, line, last)
	}
	return err
}

// attach adds a file to a message as words, a picture or a document.
func (b *bot) attach(ctx context.Context, in *agent.Input, attachment Attachment, foreign bool, limit int64) (size int64, err error) {
	if attachment.Voice && b.Config().Transcription.APIURL == "" {
		return 0, errors.New("voice notes need `transcription.api_url` in the configuration")
	}
	var data []byte
	if err = api.ErrTooLarge; attachment.Size <= limit {
		err = persist(ctx, fetchAttempts, func() error {
			data, err = b.Service.Download(ctx, attachment, limit)
			return err
		})
	}
	if errors.Is(err, api.ErrTooLarge) {
		return 0, fmt.Errorf("%w; I take %d MiB in a file and %d in a message", err, maxFileBytes>>20, maxMessageBytes>>20)
	} else if err != nil {
		return 0, err
	}
	switch mediaType := http.DetectContentType(data); {
	case attachment.Voice:
		var words string
		words, err = b.transcribe(ctx, attachment.Name, data)
		addWords(in, words, foreign)
	case len(data) <= maxImageBytes && slices.Contains([]string{"image/jpeg", "image/png", "image/gif", "image/webp"}, mediaType):
		in.Images = append(in.Images, llm.Image{MediaType: mediaType, Data: data})
	default:
		in.Files = append(in.Files, agent.File{Name: attachment.Name, Data: data})
	}
	return int64(len(data)), err
}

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

// persist tries a call again while its failure may pass.
func persist(ctx context.Context, attempts int, call func() error) error {
	for attempt := 1; ; attempt++ {
		err := call()
		failure := api.FailureOf(err)
		if err == nil || attempt == attempts || failure.Kind != api.Passing || errors.Is(err, api.ErrTooLarge) ||
			!backoff.Sleep(ctx, max(failure.Wait, backoff.Delay(attempt, firstRetry, longestRetry))) {
			return err
		}
	}
}
