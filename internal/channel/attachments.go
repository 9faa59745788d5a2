package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"baihu/internal/agent"
	"baihu/internal/channel/api"
	"baihu/internal/llm"
	"baihu/internal/llm/picture"
)

const (
	// maxFileBytes is the most that Telegram lets a bot fetch, and maxMessageBytes bounds all files of a message.
	maxFileBytes, maxMessageBytes = 20 << 20, 50 << 20
	fetchAttempts                 = 3
)

// submitWithFiles fetches what came with a message, and tells the sender of what could not be.
func (b *bot) submitWithFiles(ctx context.Context, a arrival) error {
	in, room := b.input(a), int64(maxMessageBytes)
	var problems []string
	for _, attachment := range a.Attachments {
		size, err := b.attach(ctx, &in, attachment, a.Forwarded || attachment.Foreign, min(room, maxFileBytes))
		if room -= size; err != nil {
			problems = append(problems, fmt.Sprintf("I could not take %.80q: %v.", attachment.Name, err))
		}
	}
	err := ctx.Err()
	if err == nil && len(problems) > 0 {
		in.Attached = paragraphs(in.Attached, fmt.Sprintf("[%d attachment(s) could not be read]", len(problems)))
		err = b.sayOnce(a.Message, strings.Join(problems, "\n"))
	}
	// A caption is of no use without the files that it came with.
	if err == nil && (len(problems) == 0 || len(problems) < len(a.Attachments) || a.Attachments[0].Foreign && a.Text != "") {
		err = b.submit(a, in)
	}
	return err
}

// attach adds a file to a message as words, a picture or a document.
func (b *bot) attach(ctx context.Context, in *agent.Input, attachment Attachment, foreign bool, limit int64) (size int64, err error) {
	var listener transcriber
	if attachment.Voice {
		if listener, err = b.transcriber(); err != nil {
			return 0, err
		}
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
	switch image, isImage := llm.ImageOf(data); {
	case attachment.Voice:
		var words string
		words, err = b.transcribe(ctx, listener, attachment.Name, data)
		addWords(in, words, foreign)
	case isImage:
		scaled, err := picture.ForStorage(image)
		if err == nil {
			in.Images = append(in.Images, scaled)
		}
		name := cmp.Or(attachment.Name, "photo")
		if path.Ext(name) == "" {
			name += "." + strings.TrimPrefix(image.MediaType, "image/")
		}
		in.Files = append(in.Files, agent.File{Name: name, Data: data, Shown: err == nil})
	default:
		in.Files = append(in.Files, agent.File{Name: attachment.Name, Data: data})
	}
	return int64(len(data)), err
}
