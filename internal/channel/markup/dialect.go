package markup

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Dialect is a service's markup.
type Dialect uint8

// The dialects.
const (
	// Telegram is the Bot API's HTML.
	Telegram Dialect = iota
	Discord
	// Slack is mrkdwn.
	Slack
	WhatsApp
)

// Invisible characters that keep their neighbours from being read as one sign.
const (
	zeroWidthSpace = "\u200b"
	wordJoiner     = "\u2060"
)

func (d Dialect) render(span Span) string {
	switch span.Marks {
	case Quote:
		return [...]string{Telegram: "│ ", Discord: "> ", Slack: "> ", WhatsApp: "> "}[d]
	case Block:
		return d.block(span)
	case 0:
		if span.Link == "" {
			return d.escape(span.Text)
		}
	}
	// A marker counts only next to a visible character.
	core := strings.TrimSpace(span.Text)
	if core == "" {
		return span.Text
	}
	before, after, _ := strings.Cut(span.Text, core)
	span.Text = core
	return before + d.link(d.emphasise(span), span) + after
}

func (d Dialect) emphasise(span Span) string {
	var text string
	switch {
	case span.Marks&Code == 0:
		text = d.escape(span.Text)
	case d == Telegram && span.Link != "":
		text = d.escape(span.Text) // Telegram lets nothing else apply to code.
	case d == Telegram:
		return "<code>" + escapeAngles(span.Text) + "</code>"
	case !strings.Contains(span.Text, "`"):
		text = "`" + d.escapeCode(span.Text) + "`"
	case d == Discord:
		text = "`` " + d.escapeCode(span.Text) + " ``"
	default:
		text = "```" + d.escapeCode(span.Text) + "```"
	}
	markers := [...][3]string{Telegram: {"b", "i", "s"}, Discord: {"**", "*", "~~"}, Slack: {"*", "_", "~"}, WhatsApp: {"*", "_", "~"}}[d]
	for i, marker := range markers {
		switch {
		case span.Marks&(1<<i) == 0:
		case d == Telegram:
			text = "<" + marker + ">" + text + "</" + marker + ">"
		default:
			text = marker + text + marker
		}
	}
	return text
}

func (d Dialect) link(text string, span Span) string {
	switch {
	case span.Link == "":
		return text
	case d == Telegram:
		return `<a href="` + escapeAngles(span.Link) + `">` + text + "</a>"
	case d == Slack:
		return "<" + escapeAngles(span.Link) + "|" + text + ">"
	case d == Discord && !isWebAddress(span.Text): // It shows no link whose text is an address.
		return "[" + text + "](<" + span.Link + ">)"
	}
	return spelledOut(text, span)
}

func (d Dialect) block(span Span) string {
	switch code := d.escapeCode(span.Text); {
	case strings.TrimSpace(code) == "":
		return ""
	case d == Telegram && span.Language != "":
		return `<pre><code class="language-` + span.Language + `">` + code + "</code></pre>"
	case d == Telegram:
		return "<pre>" + code + "</pre>"
	case d == Discord:
		return "```" + span.Language + "\n" + code + "\n```"
	case d == Slack:
		return "```\n" + code + "\n```"
	default:
		return "```" + code + "```"
	}
}

func (d Dialect) escapeCode(text string) string {
	if d == Telegram || d == Slack {
		text = escapeAngles(text)
	}
	if d == Telegram {
		return text
	}
	return apartBackticks(text)
}

// apartBackticks keeps text from opening or closing a block of code, alone or with what is next to it.
func apartBackticks(text string) string {
	for range 2 {
		text = strings.ReplaceAll(text, "``", "`"+zeroWidthSpace+"`")
	}
	if strings.HasPrefix(text, "`") {
		text = zeroWidthSpace + text
	}
	if strings.HasSuffix(text, "`") {
		text += zeroWidthSpace
	}
	return text
}

func escapeAngles(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;")
}

// escape keeps text from being read as markup or as a mention, but leaves web addresses whole.
func (d Dialect) escape(text string) string {
	if d != Discord {
		text = d.escapeCode(text)
	}
	var out strings.Builder
	out.Grow(len(text) + len(text)/16)
	previous, inAddress := ' ', false
	for i, r := range text {
		if r == 'h' && !isWordy(previous) && isWebAddress(text[i:]) {
			inAddress = true
		} else if unicode.IsSpace(r) || strings.ContainsRune("<>`\"", r) {
			inAddress = false
		}
		if d == Discord && !inAddress && strings.ContainsRune("\\*_~`|<>#[]", r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
		// Telegram has no switch for mentions. One needs a gap before it, which an e-mail address lacks.
		if r == '@' && d == Telegram && !isWordy(previous) && (!inAddress || previous != '/') {
			out.WriteString(wordJoiner)
		}
		previous = r
	}
	return out.String()
}

func isWordy(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// gap returns what must stand between two marked-up spans for the markers of each to count.
func (d Dialect) gap(left, right string) string {
	last, _ := utf8.DecodeLastRuneInString(left)
	first, _ := utf8.DecodeRuneInString(right)
	endsMarked, startsMarked := strings.ContainsRune("*_~`", last), strings.ContainsRune("*_~`", first)
	if d != Telegram && endsMarked && startsMarked || d >= Slack && (endsMarked && isWordy(first) || startsMarked && isWordy(last)) {
		return zeroWidthSpace
	}
	return ""
}
