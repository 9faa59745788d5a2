package mail

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"mime"
	netmail "net/mail"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-imap/v2"
	message "github.com/emersion/go-message/mail"
	"golang.org/x/net/idna"
)

const (
	maxRecipients = 100
	// MaxAttachmentBytes bounds those of one message together.
	MaxAttachmentBytes = 50 << 20
)

// Composition is a message as the model words it.
type Composition struct {
	To, Cc, Bcc   []string
	Subject, Body string
	// ReplyTo and Forward are IDs of messages.
	ReplyTo, Forward string
	ReplyAll         bool
	Attachments      []Attachment
}

// Letter is a message that is ready to be saved or sent.
type Letter struct {
	Message
	// Source is the message that it answers or forwards, if any.
	Source Message
	// Passes is set if it holds codes or links that were withheld from the model.
	Passes bool
	// draft is its own ID if it is one, and answers that of the message that it replies to.
	draft, answers string
}

// Recipients are all who get it, each once.
func (l Letter) Recipients() (all []string) {
	for _, address := range slices.Concat(l.To, l.Cc, l.Bcc).Bare() {
		if !slices.ContainsFunc(all, func(known string) bool { return strings.EqualFold(known, address) }) {
			all = append(all, address)
		}
	}
	return all
}

// ParseAddresses drops the names, which could pass for another address. An entry may be a list.
func ParseAddresses(entries []string) (list Addresses, _ error) {
	for _, entry := range entries {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		parsed, err := netmail.ParseAddressList(strings.Trim(entry, " ,;"))
		if err != nil {
			return nil, fmt.Errorf("%.100q is not a mail address", entry)
		}
		for _, a := range parsed {
			at := strings.LastIndexByte(a.Address, '@')
			domain, err := idna.Lookup.ToASCII(a.Address[at+1:])
			// Some servers take % and ! for a route to another host.
			if err != nil || at < 1 || strings.ContainsAny(a.Address[:at], "@%!\"\\,;:<>() ") || oneLine(a.Address) != a.Address {
				return nil, fmt.Errorf("%.100q is not a plain mail address", a.Address)
			}
			list = append(list, netmail.Address{Address: a.Address[:at+1] + domain})
		}
	}
	if len(list) > maxRecipients {
		return nil, fmt.Errorf("a message can have %d recipients", maxRecipients)
	}
	return list, nil
}

// Compose makes a letter. source is the message that c answers or forwards, if any.
func (a Account) Compose(c Composition, source Message, now time.Time) (l Letter, err error) {
	l = Letter{Source: source, answers: c.ReplyTo}
	l.Subject, l.Text, l.Attachments = oneLine(c.Subject), strings.ReplaceAll(c.Body, "\r\n", "\n"), c.Attachments
	shown := source.Withheld()
	switch {
	case c.ReplyTo != "" && c.Forward != "":
		return l, errors.New("give reply_to or forward, not both")
	case c.ReplyTo != "":
		l.Subject = cmp.Or(l.Subject, prefixed("Re:", shown.Subject))
		if source.MessageID != "" {
			l.References = append(slices.Clone(source.References), source.MessageID)
		}
		a.addressReply(&c, source)
	case c.Forward != "" && (source.Partial || source.Cut):
		return l, fmt.Errorf("it cannot be forwarded whole: %s", strings.Join(source.Notes, "; "))
	case c.Forward != "":
		l.Subject, l.Passes = cmp.Or(l.Subject, prefixed("Fwd:", shown.Subject)), shown.Keys > 0
		l.Text = strings.TrimLeft(l.Text+"\n\n---------- Forwarded message ----------\n", "\n") + source.Heading(now.Location()) + "\n" + source.Text
		l.Attachments = slices.Concat(l.Attachments, source.Attachments)
	}
	var errs [3]error
	l.To, errs[0] = ParseAddresses(c.To)
	l.Cc, errs[1] = ParseAddresses(c.Cc)
	l.Bcc, errs[2] = ParseAddresses(c.Bcc)
	if err := errors.Join(errs[:]...); err != nil {
		return l, err
	}
	l.From, l.MessageID = Addresses{{Name: oneLine(a.FromName), Address: a.Address}}, newMessageID(a.Address)
	l.raw, err = l.encode(now)
	return l, err
}

func newMessageID(from string) string {
	return strings.ToLower(rand.Text()) + "@" + from[strings.LastIndexByte(from, '@')+1:]
}

func prefixed(prefix, subject string) string {
	if strings.HasPrefix(strings.ToLower(subject), strings.ToLower(prefix)) {
		return subject
	}
	return strings.TrimSpace(prefix + " " + subject)
}

// addressReply fills in the recipients that a mail program would. They are judged like any others.
func (a Account) addressReply(c *Composition, source Message) {
	switch {
	case len(c.To) > 0:
	case source.From.Has(a.Address) && len(source.To.Bare()) > 0:
		c.To = source.To.Bare()
	case len(source.ReplyTo.Bare()) > 0:
		c.To = source.ReplyTo.Bare()
	default:
		c.To = source.From.Bare()
	}
	for _, address := range slices.Concat(source.To, source.Cc).Bare() {
		if c.ReplyAll && !strings.EqualFold(address, a.Address) && !slices.Contains(c.To, address) {
			c.Cc = append(slices.Clip(c.Cc), address)
		}
	}
}

func (l Letter) encode(now time.Time) ([]byte, error) {
	var header message.Header
	for name, list := range map[string]Addresses{"From": l.From, "To": l.To, "Cc": l.Cc, "Bcc": l.Bcc} {
		pointers := make([]*netmail.Address, len(list))
		for i := range list {
			pointers[i] = &list[i]
		}
		header.SetAddressList(name, pointers)
	}
	header.SetDate(now)
	header.SetSubject(l.Subject)
	header.SetMessageID(l.MessageID)
	if len(l.References) > 0 {
		header.SetMsgIDList("In-Reply-To", l.References[len(l.References)-1:])
		header.SetMsgIDList("References", slices.Concat(l.References[:1], l.References[max(len(l.References)-maxThread, 1):]))
	}
	var raw bytes.Buffer
	var errs []error
	write := func(part io.WriteCloser, err error) func([]byte) {
		return func(content []byte) {
			if err == nil {
				_, _ = part.Write(content) // It goes to memory.
				err = part.Close()
			}
			errs = append(errs, err)
		}
	}
	utf8 := map[string]string{"charset": "utf-8"}
	if len(l.Attachments) == 0 {
		header.SetContentType("text/plain", utf8)
		write(message.CreateSingleInlineWriter(&raw, header))([]byte(l.Text))
		return raw.Bytes(), errors.Join(errs...)
	}
	parts, err := message.CreateWriter(&raw, header)
	if err != nil {
		return nil, err
	}
	var text message.InlineHeader
	text.SetContentType("text/plain", utf8)
	write(parts.CreateSingleInline(text))([]byte(l.Text))
	for _, attachment := range l.Attachments {
		var h message.AttachmentHeader
		kind, _, err := mime.ParseMediaType(attachment.Type)
		if err != nil || !strings.Contains(kind, "/") || strings.HasPrefix(kind, "multipart/") || strings.HasPrefix(kind, "message/") {
			kind = "application/octet-stream"
		}
		h.SetContentType(kind, nil)
		h.SetFilename(attachment.Name)
		write(parts.CreateAttachment(h))(attachment.Content())
	}
	errs = append(errs, parts.Close())
	return raw.Bytes(), errors.Join(errs...)
}

// LoadDraft returns a draft as it is now, whichever program wrote it.
func (b *Box) LoadDraft(id string, now time.Time) (l Letter, err error) {
	if folder, err := b.find(FolderOf(id)); err != nil {
		return l, err
	} else if folder == nil || roleOf(folder) != imap.MailboxAttrDrafts {
		return l, fmt.Errorf("%.100q is not in the Drafts folder", id)
	}
	if l.Message, err = b.Load(id); err != nil {
		return l, err
	} else if l.Partial || l.Cut {
		return l, fmt.Errorf("the draft cannot be shown whole: %s", strings.Join(l.Notes, "; "))
	}
	for _, list := range []*Addresses{&l.To, &l.Cc, &l.Bcc} {
		if *list, err = ParseAddresses(list.Bare()); err != nil {
			return l, err
		}
	}
	// With the draft's own ID, Gmail would take the two for one message, and bin both.
	fresh := fmt.Sprintf("Date: %s\r\nMessage-ID: <%s>\r\n", now.Format(time.RFC1123Z), newMessageID(b.Address))
	l.raw, l.draft, l.Passes = append([]byte(fresh), withoutFields(l.raw, "date", "message-id")...), id, l.Withheld().Keys > 0
	return l, nil
}

// onTheWire does not tell the others who gets a blind copy.
func (l Letter) onTheWire() []byte {
	return withoutFields(l.raw, "bcc", "x-mozilla-draft-info", "x-identity-key", "fcc")
}

func withoutFields(raw []byte, names ...string) (kept []byte) {
	var read int
	var dropping bool
	for line := range bytes.Lines(raw) {
		if len(bytes.TrimRight(line, "\r\n")) == 0 {
			break
		} else if name, _, _ := bytes.Cut(line, []byte(":")); line[0] != ' ' && line[0] != '\t' {
			dropping = slices.Contains(names, strings.ToLower(strings.TrimSpace(string(name))))
		}
		if read += len(line); !dropping {
			kept = append(kept, line...)
		}
	}
	return append(kept, raw[read:]...)
}
