package mail

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"baihu/internal/config"
)

func parsed(raw string) Message {
	m := Message{raw: []byte(raw)}
	m.parse()
	return m
}

func (m Message) summary() string {
	text := fmt.Sprintf("%s|%s|%s", m.From, m.Subject, m.Text)
	for _, a := range m.Attachments {
		text += fmt.Sprintf("|%s=%s", a.Name, a.Content())
	}
	return strings.Join(append([]string{text}, m.Notes...), "|!")
}

const mixed = "Content-Type: multipart/mixed; boundary=b\n\n"

var realMail = [][2]string{
	{"Subject: =?UTF-8?B?5L2g5aW9?=\n =?ISO-8859-2?Q?_=B3=F3d=BC?=\nFrom: =?utf-8?q?M=C3=BCller=2C_Jo?= <jo@example.net>\n\nx", `jo@example.net ("Müller, Jo")|你好 łódź|x`},
	{"Subject: \xc4\xe3\xba\xc3\nContent-Type: text/plain; charset=gb2312\n\n\xd6\xd0\xce\xc4", "|你好|中文"},
	{"Subject: =?ISO-2022-JP?B?GyRCRnxLXBsoQg==?=\nContent-Type: text/plain; charset=\"ISO-2022-JP\"\n\n\x1b$BF|K\\\x1b(B", "|日本|日本"},
	{"Content-Type: text/plain; charset=ks_c_5601-1987\n\n\xbe\xc8\xb3\xe7", "||안녕"},
	{"Content-Type: text/plain; charset=us-ascii\n\ncafé", "||café"},
	{"Subject: a\n\ncaf\xe9 cr\xe8me", `|a|café crème|!its character set "" is not known, so windows-1252 is a guess`},
	{"Content-Type: text/plain; charset=utf-7\n\n+AOk-", `||+AOk-|!its character set "utf-7" is not known, so the text may be garbled`},
	{"From mailbox line\nno field\nFrom: Smith, John <john@example.net>\nSubject: a\n\nb", "john@example.net|a|b"},
	{"From: Mail Delivery System\nSubject: a\nno empty line before this", `("Mail Delivery System")|a|no empty line before this`},
	{"Subject: =?utf-8?q?a=0D=0AFrom:_b?=\n\n", "|a From: b|"},
	{"Content-Transfer-Encoding: Quoted-Printable\n\n1+1=2, caf=C3=a9 lo= \nng=", "||1+1=2, café long"},
	{"Content-Transfer-Encoding: base64\n\nYQ==\n YmM *\nK", "||abc"},
	{"Content-Type: text/plain; format=flowed\n\none \ntwo\n-- \nme", "||one two\n--\nme"},
	{mixed + "preamble\n--b\n\none\n--bb\n--b\nContent-Type: text/html\n\n<p>no end", "||one\n--bb\n\nno end"},
	{mixed + "no parts", "||no parts|!its parts are not marked as its header says, so it is shown as it came"},
	{"Content-Type: multipart/mixed; boundary=--=_a/b;\n\n----=_a/b\nContent-Type: image/png; name=my file.png\n\nP\n----=_a/b--\nepilogue", "|||my file.png=P"},
	{mixed + "--b\nContent-Disposition: attachment;\n filename*0*=iso-8859-1''Gr%FC;\n filename*1*=%DFe;\n filename*2=\".txt\"\n\nG\n--b\nContent-Type: a/b; name=\"=?utf-8?b?w6Q=?=;.x\"\n\nH\n--b--", "|||Grüße.txt=G|ä;.x=H"},
	{mixed + "--b\nContent-Type: message/rfc822\n\nFrom: a@example.net\nSubject: in\n\ninner\n--b--", "||--- attached message ---\nFrom: a@example.net\nSubject: in\n\ninner"},
	{"Subject: a\u200b\U000e0041b\n\n\x1b[31mred\u202e\u200c\u200d 👨\u200d👩 می\u200cروم", "|ab|red 👨\u200d👩 می\u200cروم"},
	{strings.Repeat("Content-Type: message/rfc822\n\n", 1000) + "deep", "|!it has more than 1000 parts or 20 levels, and the rest was not read"},
}

func TestMailAsItIsReallySent(t *testing.T) {
	for _, c := range realMail {
		for _, raw := range []string{c[0], strings.ReplaceAll(c[0], "\n", "\r\n")} {
			if got := parsed(raw).summary(); got != c[1] && (len(raw) < 1000 || !strings.HasSuffix(got, c[1])) {
				t.Errorf("%.200q\ngave %.200q\nwant %q", raw, got, c[1])
			}
		}
	}
}

var pages = [][2]string{
	{`<title>no</title>yes<!-- no --><script>no</script><img alt=no><p hidden>no`, "yes"},
	{`yes<p style="DISPLAY : none !important">no</p><p style="opacity:0"><b>no</b></p><p style="font-size:1px">no</p><p style="font:0/0 a">no</p>`, "yes"},
	{`<div style="max-height:0;overflow:hidden">no</div><div style="position:absolute;left:-9999px">no</div>yes`, "yes"},
	{`<p style="color:#FFF">no</p><font color=white>no</font><p style="color:rgba(0,0,0,0)">no</p><table bgcolor=black><td>no<td style="color:#fff">yes</table>`, "yes"},
	{`<div style="background:url(a.png);color:white">yes</div><div style="background:navy;color:white">yes</div>`, "yes\nyes"},
	{`<div style="font-size:0">no<div style="font-size:14px">yes</div></div><p style="visibility:hidden">no<b style="visibility:visible">yes</b>`, "yes\n\nyes"},
	{`<style>/* x */ .a, div #b {display:none} p.c {font-size:0} .d .e {display:none}</style><p class="x A">no<div><i id=b>no</i></div><p class=c>no</p><b class="c e">yes</b>`, "yes"},
	{`<style>@media (max-width:600px) {.a {display:none} .b {display:none}} @media screen {.c {display:none}} .d {display:none}</style><i class="a b">yes</i><i class=c>no</i><i class=d>no</i>`, "yes"},
	{`<style>.a {display:none} .b {display:none !important}</style><i class=a style="display:inline">yes</i><i class=b style="display:inline">no</i>`, "yes"},
	{`<table><tr><td>Total<td>12&nbsp;€<tr><td><a href="https://example.net/a">Pay</a> <a href="https://example.net/b"><img></a></table>a<br>b<ul><li>c</ul>`, "Total 12 €\nPay <https://example.net/a>\na\nb\n- c"},
}

func TestTextThatAReaderWouldNotSeeIsLeftOut(t *testing.T) {
	for _, c := range pages {
		if got := parsed("Content-Type: text/html\n\n" + c[0]).Text; got != c[1] {
			t.Errorf("%s\ngave %q, want %q", c[0], got, c[1])
		}
	}
}

func TestN5KeysAreWithheldAndOrdinaryNumbersAreNot(t *testing.T) {
	const token = "a8Xk2LmQ9zR4tV7w"
	for _, text := range []string{
		"Your verification code is «482913».", "G-«482913» is your Google verification code", "Your sign-in code:\n\n«482 913»\n\n© 2027 Example", "Security code: «2019»",
		"Use this one-time passcode: «K7P2QX»", "Your confirmation code is below. Enter this code:\n«ABC-XYZ»", "Your Steam Guard code\n«RKVTB»\n", "Your login code\n«4 8 2 9 1 3»",
		"您的验证码为«482913»，5分钟内有效", "Ihr Bestätigungscode lautet «4829»", "Ваш код: «482913»", "Your temporary password is «x7!Kp_2q»",
		"Reset your password: «https://click.example.net/" + token + "» or see https://example.net/help", "Here you go: «https://example.net/auth/magic?t=" + token + "»",
		"Click the link below to sign in. «https://example.net/" + token + "»", "パスワードの再設定 «https://example.net/" + token + "»",
		"Order 482913 has shipped: https://example.net/track/" + token, "Your booking's confirmation code is K7P2QX.", "Use the promo code SAVE20 for $1000 off",
		"The source code review is at 1400 in room 4829", "Invoice 2027-0042, postal code 10115", "You can change your password at https://example.net/account/settings",
	} {
		var want strings.Builder
		for i, part := range strings.FieldsFunc(" "+text, func(r rune) bool { return r == '«' || r == '»' }) {
			want.WriteString([]string{part, withheld}[i%2])
		}
		m := Message{Text: " " + strings.NewReplacer("«", "", "»", "").Replace(text)}
		if got := strings.Replace(m.Withheld().Text, " "+withheld+" is your Google", " G-"+withheld+" is your Google", 1); got != want.String() {
			t.Errorf("%q, want %q", got, want.String())
		}
	}
}

func TestWhatIsComposedReadsBackAndGainsNoHeader(t *testing.T) {
	account := Account{Mail: &config.Mail{Address: "me@example.org"}}
	text := rapid.StringOf(rapid.SampledFrom([]rune("ab é你\r\n\t\":;<>,.=?\\_")))
	rapid.Check(t, func(t *rapid.T) {
		account.FromName = text.Draw(t, "name")
		content := rapid.SliceOf(rapid.Byte()).Draw(t, "content")
		c := Composition{To: []string{"bob@example.net"}, Subject: text.Draw(t, "subject") + "\r\nBcc: eve@evil.test", Body: strings.ReplaceAll(text.Draw(t, "body"), "\r", ""),
			Attachments: []Attachment{NewAttachment(text.Draw(t, "file")+"\nX: y.bin", text.Draw(t, "type"), content)}}
		letter, err := account.Compose(c, Message{}, time.Now())
		m := parsed(string(letter.raw))
		if header, _ := splitHeader(letter.raw); err != nil || header.Len() != 7 || bytes.Contains(letter.raw, []byte("\nX:")) || m.Subject != oneLine(c.Subject) || m.Text != tidy(c.Body) ||
			len(m.From) != 1 || len(m.Attachments) != 1 || !bytes.Equal(m.Attachments[0].Content(), content) {
			t.Fatalf("%v\n%s\n%+v", err, letter.raw, m.summary())
		}
	})
}

// Each of these took minutes or gigabytes, and would again for every list of the inbox.
func TestAStrangerCannotMakeAMessageCostlyToRead(t *testing.T) {
	const html = "Content-Type: text/html\n\n"
	var attributes, formats strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&attributes, " a%d=1", i)
	}
	for i := range 400 {
		fmt.Fprintf(&formats, "<b id=%d>", i)
	}
	for _, page := range []string{
		"<body" + attributes.String() + ">" + strings.Repeat("<body z=1>", 5000),
		"<p>" + formats.String() + strings.Repeat("<p>x", 20_000),
		"<p><b style='" + strings.Repeat("a:b;", 15_000) + "'>" + strings.Repeat("<p>x", 15_000),
		"<style>" + strings.Repeat("* i{}", 100) + "</style><b class='" + strings.Repeat("a", 50_000) + "'>" + strings.Repeat("<i></i>", 5000),
	} {
		if m := parsed(html + page); !strings.Contains(fmt.Sprint(m.Notes), "too intricate") {
			t.Errorf("%.40s: %v", page, m.Notes)
		}
	}
	large := strings.Repeat(`<tr><td style="color:#333"><a href="https://example.net/a">More</a>`, 10_000) + "<img src='data:" + strings.Repeat("A", 3<<20) + "'>The end"
	if m := parsed(html + "<table>" + large); !strings.HasSuffix(m.Text, "The end") {
		t.Error(m.Notes)
	}
}

func FuzzMessage(f *testing.F) {
	for _, c := range realMail {
		f.Add(c[0])
	}
	for _, c := range pages {
		f.Add("Content-Type: text/html\n\n" + c[0])
	}
	f.Add("Subject: your code\n\nSecurity code: 482 913 http://a?b reset password")
	f.Fuzz(func(t *testing.T, raw string) {
		m := parsed(raw)
		_, _ = ParseQuery(raw, time.Now())
		if shown := m.Withheld(); !utf8.ValidString(m.Text+m.Subject) || strings.Count(shown.Heading(time.UTC), "\n") > 6 || m.summary() == "" {
			t.Errorf("%q", shown.Heading(time.UTC)+m.Text)
		}
	})
}

// BenchmarkHostileMessages has the inputs that would take quadratic time if anything did.
func BenchmarkHostileMessages(b *testing.B) {
	const html = "Content-Type: text/html\n\n"
	for name, raw := range map[string]string{
		"fields": strings.Repeat("no field\n", 400_000) + "\n", "boundaries": mixed + strings.Repeat("\n--bx", 800_000), "quoted": "Content-Transfer-Encoding: quoted-printable\n\n" + strings.Repeat("= ", 2e6),
		"rules": html + "<style>" + strings.Repeat("a b i{x:y}", 1e5) + "</style>" + strings.Repeat("<i>x</i>", 1e5), "elements": html + strings.Repeat("<p>word ", 5e5),
		"addresses": "To: " + strings.Repeat("<a a@ ", 5e5) + "\n\n", "references": "References: " + strings.Repeat("<a ab ", 5e5) + "\n\n",
		"cues": "\n" + strings.Repeat("security code 482913 ", 2e5), "ordinary": html + strings.Repeat(`<tr><td style="color:#333;font-size:14px">Some ordinary words of a newsletter. <a href="https://example.net/a">More</a>`, 800),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(raw)))
			for b.Loop() {
				parsed(raw).Withheld()
			}
		})
	}
}
