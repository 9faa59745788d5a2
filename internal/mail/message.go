package mail

import (
	"fmt"
	netmail "net/mail"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-imap/v2"
)

// Message is a message as its reader would see it.
type Message struct {
	// ID is where it is now.
	ID                         string
	From, ReplyTo, To, Cc, Bcc Addresses
	Subject, Text              string
	Received                   time.Time
	Attachments                []Attachment
	// Bulk is set for what a list has sent, such as a newsletter.
	Unread, Flagged, Bulk bool
	// Partial is set if only its start was fetched, and Cut if it is past a limit. Notes say what could not be read.
	Partial, Cut bool
	Notes        []string
	// Keys is how many codes and links [Message.Withheld] has taken out.
	Keys int

	MessageID  string
	References []string

	uid imap.UID
	raw []byte
}

// Attachment is decoded only when it is wanted.
type Attachment struct {
	Name, Type string
	// Size is close to that of the content.
	Size    int
	content func() []byte
}

// NewAttachment is one to send.
func NewAttachment(name, mediaType string, content []byte) Attachment {
	return Attachment{oneLine(name), mediaType, len(content), func() []byte { return content }}
}

// Content is nil for an attachment of a message that was only listed, or is withheld.
func (a Attachment) Content() []byte {
	if a.content == nil {
		return nil
	}
	return a.content()
}

func (a Attachment) String() string { return fmt.Sprintf("%q (%s, %s)", a.Name, a.Type, Size(a.Size)) }

// Size words a number of bytes.
func Size(bytes int) string {
	if bytes < 1e6 {
		return fmt.Sprintf("%d kB", (bytes+999)/1e3)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}

// withoutContent lets go of the bytes that the message was read from.
func (m Message) withoutContent() Message {
	m.raw, m.Attachments = nil, slices.Clone(m.Attachments)
	for i := range m.Attachments {
		m.Attachments[i].content = nil
	}
	return m
}

// Addresses are those of one header.
type Addresses []netmail.Address

// String puts the address first and quotes the name, which anybody can choose.
func (list Addresses) String() string {
	texts := make([]string, len(list))
	for i, a := range list {
		if texts[i] = a.Address; a.Name != "" && a.Name != a.Address {
			texts[i] = strings.TrimSpace(fmt.Sprintf("%s (%.100q)", a.Address, a.Name))
		}
	}
	return strings.Join(texts, ", ")
}

// Bare leaves out the names.
func (list Addresses) Bare() (addresses []string) {
	for _, a := range list {
		if a.Address != "" {
			addresses = append(addresses, a.Address)
		}
	}
	return addresses
}

// Has ignores case.
func (list Addresses) Has(address string) bool {
	return slices.ContainsFunc(list, func(a netmail.Address) bool { return strings.EqualFold(a.Address, address) })
}

// Heading is the lines that a mail program shows above the text.
func (m Message) Heading(zone *time.Location) string {
	var lines strings.Builder
	add := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&lines, "%s: %s\n", name, value)
		}
	}
	add("From", m.From.String())
	if !slices.Equal(m.ReplyTo.Bare(), m.From.Bare()) {
		add("Reply-To", m.ReplyTo.String())
	}
	add("To", m.To.String())
	add("Cc", m.Cc.String())
	add("Date", m.Received.In(zone).Format("Mon 2006-01-02 15:04"))
	add("Subject", m.Subject)
	return lines.String()
}
