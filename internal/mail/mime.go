package mail

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"mime"
	netmail "net/mail"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/emersion/go-message/textproto"
	"golang.org/x/net/html/charset"

	"baihu/internal/safetext"
)

// The libraries' readers stop at the first fault, and real mail has many. These go on, and copy no attachment.

const (
	maxNesting, maxParts, maxFields = 20, 1000, 2000
	// maxTextBytes bounds the text of one message before it is rendered, and maxShownBytes afterwards.
	maxTextBytes, maxShownBytes = 4 << 20, 1 << 20
	// maxWordsBytes bounds a subject or a name.
	maxWordsBytes = 16 << 10
	tooLong       = "its text is too long, and the rest was not read"
)

// splitHeader skips a line that is no field.
func splitHeader(raw []byte) (header textproto.Header, body []byte) {
	var fields [][]byte
	for len(raw) > 0 && len(fields) < maxFields {
		end := 0
		for line := range bytes.Lines(raw) {
			if end > 0 && line[0] != ' ' && line[0] != '\t' {
				break
			} else if end += len(line); end == len(line) && len(bytes.TrimRight(line, "\r\n")) == 0 {
				return headerOf(fields), raw[end:]
			}
		}
		name, _, hasColon := bytes.Cut(raw[:end], []byte(":"))
		if hasColon && len(name) > 0 && !bytes.ContainsFunc(bytes.TrimRight(name, " "), func(r rune) bool { return r <= ' ' || r > '~' }) {
			fields = append(fields, raw[:end])
		} else if !bytes.Contains(raw[:min(len(raw), 4096)], []byte("\n\r\n")) && !bytes.Contains(raw[:min(len(raw), 4096)], []byte("\n\n")) {
			break // The empty line is missing.
		}
		raw = raw[end:]
	}
	return headerOf(fields), raw
}

func headerOf(fields [][]byte) (header textproto.Header) {
	for _, field := range slices.Backward(fields) {
		name, value, _ := strings.Cut(string(field), ":")
		header.Add(strings.TrimSpace(name), strings.Trim(strings.ReplaceAll(strings.ReplaceAll(value, "\r", ""), "\n", ""), " \t"))
	}
	return header
}

func wordDecoder() *mime.WordDecoder {
	return &mime.WordDecoder{CharsetReader: func(name string, input io.Reader) (io.Reader, error) {
		encoded, err := io.ReadAll(input)
		text, _ := decodeText(encoded, name)
		return strings.NewReader(text), err
	}}
}

// decodeText also returns a note, if it had to guess.
func decodeText(encoded []byte, label string) (text, note string) {
	encoding, name := charset.Lookup(label)
	// Much that is labelled ASCII or Latin-1 is UTF-8, and next to nothing else is valid as that.
	if (encoding == nil || name == "windows-1252" || name == "utf-8" || name == "replacement") && utf8.Valid(encoded) {
		if label != "" && (encoding == nil || name == "replacement") {
			note = fmt.Sprintf("its character set %.40q is not known, so the text may be garbled", label)
		}
		return string(encoded), note
	}
	if encoding == nil || name == "replacement" {
		encoding, name = charset.Lookup(safetext.GuessEncoding(encoded))
		note = fmt.Sprintf("its character set %.40q is not known, so %s is a guess", label, name)
	}
	decoded, _ := encoding.NewDecoder().Bytes(encoded) // What is invalid is replaced.
	return string(decoded), note
}

// visible drops what takes no room on a screen. A joiner stays where a script or an emoji needs one.
func visible(text string) string {
	var last rune
	return strings.Map(func(r rune) rune {
		before := last
		last = r
		joins := r == 0x200c || r == 0x200d || r == 0xfe0f
		if isInvisible(r) && (!joins || before < 0x600 || isInvisible(before) && before != 0xfe0f || unicode.IsSpace(before)) {
			return -1
		}
		return r
	}, safetext.Strip(text))
}

func isInvisible(r rune) bool {
	return r > '~' && unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func oneLine(text string) string { return strings.Join(strings.Fields(visible(text)), " ") }

// fields reads a header, whose raw bytes are in the character set of its message.
type fields struct {
	textproto.Header
	charset string
}

func (f fields) utf8(value string) string {
	if !utf8.ValidString(value) || strings.Contains(value, "\x1b$") {
		value, _ = decodeText([]byte(value), f.charset)
	}
	return value
}

func (f fields) words(value string) string {
	decoded, _ := wordDecoder().DecodeHeader(safetext.Clip(f.utf8(value), maxWordsBytes)) // No character set fails.
	return oneLine(decoded)
}

func (f fields) addresses(name string) (list Addresses) {
	value := f.utf8(strings.Join(f.Values(name), ", "))
	parsed, err := (&netmail.AddressParser{WordDecoder: wordDecoder()}).ParseList(value)
	for _, a := range parsed {
		list = append(list, netmail.Address{Name: f.words(a.Name), Address: safetext.Escape(a.Address)})
	}
	if err == nil || value == "" {
		return list
	}
	hasBrackets := strings.Contains(value, "<")
	for word := range strings.FieldsFuncSeq(strings.ReplaceAll(value, "<", " <"), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`>,;:"()`, r) }) {
		if word, bracketed := strings.CutPrefix(word, "<"); strings.Contains(word, "@") && bracketed == hasBrackets {
			list = append(list, netmail.Address{Address: safetext.Escape(word)})
		}
	}
	if list == nil {
		return Addresses{{Name: f.words(value)}}
	}
	return list
}

// parameters reads a field such as Content-Type, with the pieces and character sets of RFC 2231.
func (f fields) parameters(name string) (kind string, values map[string]string) {
	var quoted, escaped bool
	parts := strings.FieldsFunc(f.Get(name)+";", func(r rune) bool {
		quoted, escaped = quoted != (r == '"' && !escaped), r == '\\' && !escaped
		return r == ';' && !quoted
	})
	values, charsets := map[string]string{}, map[string]string{}
	for _, part := range parts[:min(len(parts), 100)] {
		key, value, hasValue := strings.Cut(part, "=")
		if key = strings.ToLower(strings.TrimSpace(key)); !hasValue {
			kind = cmp.Or(kind, key)
			continue
		}
		value = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `"`, "").Replace(strings.Trim(value, " \t;"))
		key, piece, hasPiece := strings.Cut(key, "*")
		if hasPiece && (piece == "" || strings.HasSuffix(piece, "*")) {
			if labelled := strings.SplitN(value, "'", 3); len(labelled) == 3 && strings.Trim(piece, "0*") == "" {
				charsets[key], value = labelled[0], labelled[2]
			}
			if plain, err := url.PathUnescape(value); err == nil {
				value = plain
			}
		}
		if strings.Trim(piece, "0*") != "" {
			value = values[key] + value
		}
		values[key] = value
	}
	for key, label := range charsets {
		values[key], _ = decodeText([]byte(values[key]), label)
	}
	return kind, values
}

// messageIDs returns them without their brackets.
func messageIDs(value string) (ids []string) {
	for word := range strings.FieldsFuncSeq(strings.ReplaceAll(strings.ReplaceAll(value, "<", " <"), ">", "> "), func(r rune) bool { return r <= ' ' || r > '~' || r == ',' }) {
		if id := strings.Trim(word, "<>"); id != "" && len(id) < 500 && (strings.Contains(id, "@") || len(id) == len(word)-len("<>")) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (m *Message) parse() {
	p := &parser{Message: m, effort: newEffort()}
	if m.Text = tidy(p.part(m.readHeader(m.raw))); len(m.Text) > maxShownBytes {
		m.Text, m.Cut = safetext.Clip(m.Text, maxShownBytes), true
		p.note(tooLong)
	}
	if m.Partial && len(m.raw) == MaxMessageBytes {
		p.note("it is larger than " + Size(MaxMessageBytes) + ", so its end was not read")
	}
}

func (m *Message) readHeader(raw []byte) (fields, []byte) {
	header, body := splitHeader(raw)
	f := fields{Header: header}
	_, values := f.parameters("Content-Type")
	if f.charset = values["charset"]; f.charset == "" { // Then it is that of the first part.
		start := bytes.ToLower(body[:min(len(body), 2000)])
		if _, rest, found := bytes.Cut(start, []byte("charset=")); found {
			f.charset = append(strings.FieldsFunc(string(rest), func(r rune) bool { return r <= ' ' || r == '"' || r == ';' }), "")[0]
		}
	}
	m.From, m.ReplyTo, m.To, m.Cc, m.Bcc = f.addresses("From"), f.addresses("Reply-To"), f.addresses("To"), f.addresses("Cc"), f.addresses("Bcc")
	m.Subject, m.MessageID = f.words(f.Get("Subject")), append(messageIDs(f.Get("Message-ID")), "")[0]
	m.References = slices.Compact(messageIDs(f.Get("References") + " " + f.Get("In-Reply-To")))
	m.Bulk = f.Has("List-Unsubscribe") || f.Has("List-Id") || strings.EqualFold(f.Get("Precedence"), "bulk")
	return f, body
}

type parser struct {
	*Message
	effort                  *effort
	depth, parts, textBytes int
}

func (p *parser) note(note string) {
	if note != "" && !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
	}
}

// part returns the text of a part, and collects its attachments.
func (p *parser) part(f fields, body []byte) string {
	if p.parts++; p.depth > maxNesting || p.parts > maxParts {
		p.Cut = true
		p.note(fmt.Sprintf("it has more than %d parts or %d levels, and the rest was not read", maxParts, maxNesting))
		return ""
	}
	p.depth++
	defer func() { p.depth-- }()
	kind, values := f.parameters("Content-Type")
	disposition, described := f.parameters("Content-Disposition")
	name, transfer := f.words(cmp.Or(described["filename"], values["name"])), strings.ToLower(f.Get("Content-Transfer-Encoding"))
	if strings.HasPrefix(kind, "multipart/") {
		if parts := splitParts(body, values["boundary"]); len(parts) > 0 {
			return p.multipart(f, kind, parts)
		}
		p.note("its parts are not marked as its header says, so it is shown as it came")
		kind = ""
	}
	switch isText := !strings.Contains(kind, "/") || kind == "text/plain" || kind == "text/html"; {
	case kind == "message/rfc822":
		var inner Message
		f, body := inner.readHeader(decodeBody(body, transfer))
		return fmt.Sprintf("--- attached message ---\nFrom: %s\nSubject: %s\n\n%s", inner.From, inner.Subject, p.part(f, body))
	case isText && name == "" && disposition != "attachment" || kind == "message/delivery-status":
		return p.text(decodeBody(body, transfer), kind == "text/html", values)
	}
	size := len(body)
	if transfer == "base64" {
		size = size * 57 / 78
	}
	name = cmp.Or(name, "attachment"+strconv.Itoa(len(p.Attachments)+1)+map[string]string{"text/calendar": ".ics"}[kind])
	p.Attachments = append(p.Attachments, Attachment{name, safetext.Clip(oneLine(cmp.Or(kind, "text/plain")), 100), size, func() []byte { return decodeBody(body, transfer) }})
	return ""
}

func (p *parser) multipart(outer fields, kind string, parts [][]byte) string {
	var texts []string
	for _, raw := range parts {
		header, body := splitHeader(raw)
		if text := p.part(fields{header, outer.charset}, body); strings.TrimSpace(text) != "" {
			texts = append(texts, text)
		}
	}
	if kind == "multipart/encrypted" {
		p.note("it is encrypted")
	} else if kind == "multipart/alternative" && len(texts) > 0 {
		return texts[len(texts)-1] // A reader is shown the last, so the others could hold anything.
	}
	return strings.Join(texts, "\n\n")
}

func (p *parser) text(encoded []byte, isHTML bool, values map[string]string) string {
	if room := max(maxTextBytes-p.textBytes, 0); len(encoded) > room {
		encoded, p.Cut = safetext.Clip(encoded, room), true
		p.note(tooLong)
	}
	p.textBytes += len(encoded)
	text, note := decodeText(encoded, values["charset"])
	p.note(note)
	if text = strings.ReplaceAll(text, "\r\n", "\n"); isHTML {
		text, note = render(text, p.effort)
		p.note(note)
	} else if strings.EqualFold(values["format"], "flowed") {
		joint := map[bool]string{false: " "}[strings.EqualFold(values["delsp"], "yes")]
		text = strings.NewReplacer("\n-- \n", "\n-- \n", " \n>", " \n>", " \n\n", "\n\n", " \n", joint).Replace(text)
	}
	return text
}

// splitParts takes the end of the body for a closing boundary that is missing.
func splitParts(body []byte, boundary string) (parts [][]byte) {
	delimiter, start := []byte("--"+boundary), -1
	for at := 0; boundary != "" && len(parts) <= maxParts; {
		found := bytes.Index(body[at:], delimiter)
		if found < 0 {
			break
		}
		found += at
		if at = found + len(delimiter); found > 0 && body[found-1] != '\n' {
			continue
		}
		line, _, _ := bytes.Cut(body[at:], []byte("\n"))
		rest := string(bytes.TrimSpace(line))
		if rest != "" && rest != "--" {
			continue
		}
		if start >= 0 {
			parts = append(parts, bytes.TrimSuffix(bytes.TrimSuffix(body[min(start, found):found], []byte("\n")), []byte("\r")))
		}
		if start = min(at+len(line)+1, len(body)); rest == "--" {
			return parts
		}
	}
	if start >= 0 {
		parts = append(parts, body[start:])
	}
	return parts
}

func decodeBody(body []byte, transfer string) []byte {
	switch transfer {
	case "base64":
		return decodeBase64(body)
	case "quoted-printable":
		return decodeQuoted(body)
	}
	return body
}

// decodeBase64 skips what is not of its alphabet, and starts afresh after padding.
func decodeBase64(body []byte) []byte {
	decoded, clean := make([]byte, 0, len(body)*3/4), make([]byte, 0, 4096)
	for _, c := range body {
		if 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '+' || c == '/' {
			clean = append(clean, c)
		}
		if c == '=' || len(clean) == cap(clean) {
			decoded, _ = base64.RawStdEncoding.AppendDecode(decoded, clean) // Only a lone last character fails.
			clean = clean[:0]
		}
	}
	decoded, _ = base64.RawStdEncoding.AppendDecode(decoded, clean)
	return decoded
}

// decodeQuoted leaves a = that starts no escape.
func decodeQuoted(body []byte) (decoded []byte) {
	for {
		before, rest, found := bytes.Cut(body, []byte("="))
		if decoded, body = append(decoded, before...), rest; !found {
			return decoded
		}
		var octet [1]byte
		if trimmed := bytes.TrimLeft(rest, " \t\r"); len(trimmed) == 0 || trimmed[0] == '\n' {
			body = bytes.TrimPrefix(trimmed, []byte("\n"))
		} else if n, _ := hex.Decode(octet[:], rest[:min(len(rest), 2)]); n == 1 {
			decoded, body = append(decoded, octet[0]), rest[2:]
		} else {
			decoded = append(decoded, '=')
		}
	}
}

// tidy leaves at most one empty line in a row.
func tidy(text string) string {
	var tidied strings.Builder
	var empty bool
	for line := range strings.Lines(visible(text)) {
		line = strings.TrimRightFunc(line, unicode.IsSpace)
		if line != "" || !empty {
			tidied.WriteString(line + "\n")
		}
		empty = line == ""
	}
	return strings.Trim(tidied.String(), "\n")
}
