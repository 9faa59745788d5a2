package mail

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// A sign-in code or a reset link is the key to another account. These find the ones that a message plainly holds.

type keyPatterns struct{ codeCue, code, password, linkCue *regexp.Regexp }

var patterns = sync.OnceValue(func() keyPatterns {
	const purposes = `verification|verify|security|sign[- ]?(?:in|up)|log[- ]?(?:in|on)|authentication|authori[sz]ation|one[- ]?time|single[- ]use|access|reset|recovery|` +
		`backup|activation|temporary|launch|guard|2fa|two[- ](?:factor|step)|\d[- ]digit`
	return keyPatterns{
		codeCue: regexp.MustCompile(`(?i)(?:` + purposes + `) (?:\w+ )?(?:codes?|pin|password|key)\b|\b(?:otp|passcode)\b|your code\b|is your (?:\w+ ){0,3}code|` +
			`(?:enter|use|type) (?:this|the following) code|code (?:below )?to (?:sign|log|verify|confirm|reset|finish|complete)|code (?:will )?expires|` +
			`(?:bestätigungs|sicherheits|verifizierungs|anmelde|einmal|verificatie|beveiligings)code|einmalpasswort|` +
			`c[oó]di(?:go|ce) d[ei] (?:verifica|segur|sicurezza|acces|confirma|inicio)|code de (?:vérification|sécurité|connexion|confirmation)|code à usage unique|` +
			`код (?:подтвержд|для входа|безопасн)|(?:ваш|проверочный|одноразовый) код|[验驗][证證][码碼]|校验码|动态密?码|(?:認証|確認|セキュリティ ?)コード|認証番号|ワンタイム|인증 ?(?:번호|코드)`),
		code:     regexp.MustCompile(`\b(?:\d{3,4}(?:[- ]\d{3,4}){1,2}|\d(?:[ \n]+\d){3,7}|[A-Z0-9]{3,5}(?:-[A-Z0-9]{3,5}){1,3}|[A-Za-z0-9]{4,12})\b`),
		password: regexp.MustCompile(`(?i)(?:temporary|new|one[- ]time|initial|your) password(?: is:?|:)\s*(\S{6,64})`),
		linkCue: regexp.MustCompile(`(?i)(?:reset|forgot|recover|change|choose|set|create)\w* (?:\w+ ){0,3}password|password (?:reset|recovery)|magic link|(?:sign|log)[- ]?in link|` +
			`(?:link|button|below|here) to (?:\w+ )?(?:sign|log)[- ]?in\b|(?:sign|log)[- ]?in (?:request|attempt)|(?:verify|confirm|activate|recover|unlock) (?:your|this) (?:\w+ )?(?:e-?mail|account|identity|sign|log|device)|` +
			`link (?:will )?(?:expires?|is (?:only )?valid)|(?:passwort|kennwort)\W+(?:\w+ )?zurück|anmeldelink|réinitialis|restablecer|redefini\w+ (?:\w+ )?senha|reimposta|wachtwoord|` +
			`(?:сброс|восстановл)\S* парол|(?:重置|重设|找回).{0,6}密[码碼]|密[码碼]重[置设]|パスワード.{0,3}(?:再設定|リセット)|비밀번호 ?재설정`),
	}
})

// Each match of a cue has one of its anchors, so that the slow patterns see only what is around those.
const (
	codeAnchors = "code pin passw key otp digo codic код Код 码 碼 コード 認証 ワンタイム 인증"
	linkAnchors = "passw link sign log verify confirm activate recover unlock kennwort initialis restablecer senha reimposta wachtwoord парол 码 碼 パスワード 비밀번호"
)

// around returns the stretches of a text that are near an anchor, in order. lower is the text in small ASCII letters.
func around(lower, anchors string) (stretches [][2]int) {
	const reach = 96
	var all []int
	for anchor := range strings.FieldsSeq(anchors) {
		for at := 0; ; at += len(anchor) {
			found := strings.Index(lower[at:], anchor)
			if at += found; found < 0 {
				break
			}
			all = append(all, at)
		}
	}
	slices.Sort(all)
	for _, at := range all {
		if start, end, last := max(at-reach, 0), min(at+reach, len(lower)), len(stretches)-1; last >= 0 && start <= stretches[last][1] {
			stretches[last][1] = end
		} else {
			stretches = append(stretches, [2]int{start, end})
		}
	}
	return stretches
}

func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}

// cutLinks returns a text without its links, and those.
func cutLinks(text string) (prose string, links []string) {
	var kept strings.Builder
	for lower := lowerASCII(text); ; {
		at := strings.Index(lower, "http")
		if at < 0 {
			return kept.String() + text, links
		}
		end := at + len("http")
		if !strings.HasPrefix(lower[end:], "://") && !strings.HasPrefix(lower[end:], "s://") {
			kept.WriteString(text[:end])
		} else {
			if end = at + strings.IndexAny(lower[at:], " \t\r\n<>\""); end < at {
				end = len(text)
			}
			links = append(links, text[at:end])
			kept.WriteString(text[:at] + " ")
		}
		text, lower = text[end:], lower[end:]
	}
}

// nearBytes is how far from its cue a code may stand.
const nearBytes = 250

// keysIn returns the codes and links of a text.
func keysIn(text string) (keys []string) {
	p := patterns()
	prose, links := cutLinks(text)
	lower := lowerASCII(prose)
	var cues [][2]int
	for _, stretch := range around(lower, codeAnchors) {
		for _, cue := range p.codeCue.FindAllStringIndex(prose[stretch[0]:stretch[1]], -1) {
			cues = append(cues, [2]int{stretch[0] + cue[0], stretch[0] + cue[1]})
		}
	}
	var covered int
	for _, cue := range cues {
		start, end := max(cue[0]-nearBytes, covered), min(cue[1]+nearBytes, len(prose))
		// A code is not cut at either end.
		start = strings.LastIndexByte(prose[max(start-32, 0):start], '\n') + 1 + max(start-32, 0)
		for limit := min(end+32, len(prose)); end < limit && prose[end] != '\n'; {
			end++
		}
		for _, at := range p.code.FindAllStringIndex(prose[start:end], -1) {
			if before, code, after := prose[:start+at[0]], prose[start+at[0]:start+at[1]], prose[start+at[1]:]; isCode(before, code, after) {
				keys = append(keys, code)
			}
		}
		covered = min(cue[1]+nearBytes, len(prose))
	}
	for _, stretch := range around(lower, "password") {
		for _, found := range p.password.FindAllStringSubmatch(prose[stretch[0]:stretch[1]], -1) {
			if strings.ContainsFunc(strings.TrimRight(found[1][1:], ".,"), func(r rune) bool { return !unicode.IsLower(r) }) {
				keys = append(keys, found[1])
			}
		}
	}
	links = slices.DeleteFunc(slices.Compact(links), func(link string) bool { return !hasToken(link) })
	// Senders wrap their links for counting, so with a cue any long one may be the key.
	if len(links) == 0 || len(keys) > 0 || slices.ContainsFunc(around(lower, linkAnchors), func(s [2]int) bool { return p.linkCue.MatchString(prose[s[0]:s[1]]) }) {
		return append(keys, links...)
	}
	return slices.DeleteFunc(links, func(link string) bool { return len(around(lowerASCII(link), keyPaths)) == 0 })
}

// keyPaths mark a link as a key, whatever the text says.
const keyPaths = "reset magic passw recover verif login log-in log_in signin sign-in sign_in oobcode /otp ?otp &otp /auth/"

// isCode passes over words, years, amounts and the parts of dates.
func isCode(before, code, after string) bool {
	var digits int
	for _, c := range code {
		if unicode.IsDigit(c) {
			digits++
		}
	}
	standsAlone := strings.HasSuffix(before, "\n") && (after == "" || after[0] == '\n') || strings.HasSuffix(before, ": ") || strings.HasSuffix(before, " is ")
	switch {
	case digits == 0:
		return code == strings.ToUpper(code) && len(code) > 4 && (standsAlone || strings.Contains(code, "-"))
	case digits == 4 && len(code) == 4 && (code[:2] == "19" || code[:2] == "20"):
		return standsAlone && !strings.HasPrefix(after, "-") || strings.HasPrefix(after, " is your")
	}
	return !strings.HasSuffix(before, "$") && !strings.HasPrefix(after, "@") && (digits > 1 || len(code) > 5 || code == strings.ToUpper(code))
}

// hasToken reports whether a link has, after its host, a run of characters that could be a secret.
func hasToken(link string) bool {
	_, rest, _ := strings.Cut(link[strings.Index(link, "://")+len("://"):], "/")
	if _, query, found := strings.Cut(link, "?"); rest == "" && found {
		rest = query
	}
	return slices.ContainsFunc(strings.FieldsFunc(rest, func(r rune) bool { return strings.ContainsRune("/?&=#", r) }), func(run string) bool {
		digits := strings.ContainsFunc(run, unicode.IsDigit)
		return len(run) >= 12 && (digits || run[1:] != strings.ToLower(run[1:])) || len(run) >= 6 && digits && !strings.ContainsAny(run, "-_.") || len(run) >= 20 && !strings.ContainsAny(run, "-_")
	})
}

// maxKeys bounds the work of withholding. Past it, the whole text is.
const maxKeys = 2000

// HoldsKeys is for an attachment's text, which can be read in pieces, and so is withheld as a whole.
func HoldsKeys(text string) bool { return len(keysIn(text)) > 0 }

const withheld = "[withheld]"

func hider(text string) (hide func(string) string, count int) {
	keys := slices.Compact(slices.Sorted(slices.Values(keysIn(text))))
	if len(keys) > maxKeys {
		return func(string) string { return withheld }, len(keys)
	}
	slices.SortStableFunc(keys, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, key := range keys {
		pairs = append(pairs, key, withheld)
	}
	return strings.NewReplacer(pairs...).Replace, len(keys)
}

// Withheld is the message as the model may see it: with no keys, and no content of its attachments.
func (m Message) Withheld() Message {
	m = m.withoutContent()
	hide, count := hider(m.Subject + "\n" + m.Text)
	if m.Keys = count; count == 0 {
		return m
	}
	m.Subject, m.Text, m.From = hide(m.Subject), hide(m.Text), slices.Clone(m.From)
	for i := range m.From {
		m.From[i].Name = hide(m.From[i].Name)
	}
	for i := range m.Attachments {
		m.Attachments[i].Name = hide(m.Attachments[i].Name)
	}
	return m
}

// Revealed is the message with its keys, but no content of its attachments.
func (m Message) Revealed() Message { return m.withoutContent() }
