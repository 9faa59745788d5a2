package mail

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/emersion/go-imap/v2"
)

// Query is a search as people type it at Gmail. A message must fit every part.
type Query struct {
	// Folder is "" for the inbox.
	Folder   string
	criteria imap.SearchCriteria
	// words are all that the server looks for in a subject or a text.
	words       []string
	attachments bool
	// since and before are exact. The server knows only days, in a zone of its own.
	since, before time.Time
	after         imap.UID
}

// QuerySyntax says what [ParseQuery] takes.
const QuerySyntax = `words "a phrase" from: to: subject: is:unread|read|flagged has:attachment after:2027-01-31 before: newer_than:2d older_than: in:FOLDER|all`

// ParseQuery reads dates in the zone of now.
func ParseQuery(text string, now time.Time) (q Query, _ error) {
	var quoted bool
	parts := strings.FieldsFunc(text, func(r rune) bool {
		quoted = quoted != (r == '"')
		return !quoted && unicode.IsSpace(r)
	})
	for _, part := range parts {
		if err := q.add(part, now); err != nil {
			return q, fmt.Errorf("%.60q: %w; a query takes %s", part, err, QuerySyntax)
		}
	}
	if !q.since.IsZero() {
		q.criteria.Since = q.since.AddDate(0, 0, -2)
	}
	if !q.before.IsZero() {
		q.criteria.Before = q.before.AddDate(0, 0, 2)
	}
	return q, nil
}

func (q *Query) add(part string, now time.Time) (err error) {
	unquoted := func(text string) string { return oneLine(strings.ReplaceAll(text, `"`, "")) }
	key, value, hasKey := strings.Cut(part, ":")
	if key, value = strings.ToLower(key), unquoted(value); !hasKey {
		key = ""
	}
	switch c := &q.criteria; key {
	case "from", "to", "cc":
		c.Header = append(c.Header, imap.SearchCriteriaHeaderField{Key: key, Value: value})
		if key == "from" && strings.ContainsFunc(value, unicode.IsDigit) { // A code can be in the sender's name.
			q.words = append(q.words, value)
		}
	case "subject":
		c.Header, q.words = append(c.Header, imap.SearchCriteriaHeaderField{Key: key, Value: value}), append(q.words, value)
	case "in", "folder", "label":
		q.Folder = value
	case "is", "has":
		return q.addState(strings.ToLower(value))
	case "after", "since":
		q.since, err = time.ParseInLocation("2006-1-2", strings.ReplaceAll(value, "/", "-"), now.Location())
	case "before":
		q.before, err = time.ParseInLocation("2006-1-2", strings.ReplaceAll(value, "/", "-"), now.Location())
	case "newer_than":
		q.since, err = ago(value, now)
	case "older_than":
		q.before, err = ago(value, now)
	default:
		if part == "OR" || len(part) > 1 && part[0] == '-' {
			return fmt.Errorf("there is no OR and no minus, so search once for each or quote it")
		} else if word := unquoted(part); word != "" && part != "AND" && part != "*" {
			c.Text, q.words = append(c.Text, word), append(q.words, word)
		}
	}
	return err
}

func (q *Query) addState(state string) error {
	switch c := &q.criteria; state {
	case "unread", "unseen":
		c.NotFlag = append(c.NotFlag, imap.FlagSeen)
	case "read", "seen":
		c.Flag = append(c.Flag, imap.FlagSeen)
	case "flagged", "starred":
		c.Flag = append(c.Flag, imap.FlagFlagged)
	case "attachment", "attachments":
		q.attachments = true
		c.Header = append(c.Header, imap.SearchCriteriaHeaderField{Key: "Content-Type", Value: "/"})
		c.Not = append(c.Not, withHeader("Content-Type", "text/"))
	default:
		return fmt.Errorf("that is not known")
	}
	return nil
}

func ago(text string, now time.Time) (time.Time, error) {
	digits := strings.TrimRight(text, "hdwmy")
	if n, err := strconv.Atoi(digits); err == nil && n >= 0 && n < 10000 {
		if then, known := map[string]time.Time{
			"h": now.Add(-time.Duration(n) * time.Hour), "d": now.AddDate(0, 0, -n), "w": now.AddDate(0, 0, -7*n), "m": now.AddDate(0, -n, 0), "y": now.AddDate(-n, 0, 0),
		}[text[len(digits):]]; known {
			return then, nil
		}
	}
	return now, fmt.Errorf("it is no number of h, d, w, m or y")
}

// isServers reports whether all that the server finds is admitted.
func (q Query) isServers() bool {
	return len(q.words) == 0 && !q.attachments && q.since.IsZero() && q.before.IsZero()
}

// admits does what the server cannot. A message with keys is found only by what the model may see of it,
// or searching would give a code away digit by digit.
func (q Query) admits(m Message) bool {
	if m.uid <= q.after || m.Received.Before(q.since) || !q.before.IsZero() && !m.Received.Before(q.before) || q.attachments && len(m.Attachments) == 0 && !m.Partial {
		return false
	}
	if len(q.words) == 0 {
		return true
	}
	shown := m.Withheld()
	if shown.Keys == 0 && !slices.ContainsFunc(m.Attachments, isTextWithKeys) {
		return true
	}
	seen := strings.ToLower(oneLine(shown.From.String() + " " + shown.To.String() + " " + shown.Subject + " " + shown.Text))
	return !slices.ContainsFunc(q.words, func(word string) bool { return !strings.Contains(seen, strings.ToLower(word)) })
}

// isTextWithKeys is for the attachments that a server searches too.
func isTextWithKeys(a Attachment) bool {
	return strings.HasPrefix(a.Type, "text/") && HoldsKeys(string(a.Content()))
}

func withHeader(name, value string) imap.SearchCriteria {
	return imap.SearchCriteria{Header: []imap.SearchCriteriaHeaderField{{Key: name, Value: value}}}
}

// anyOf takes at least one.
func anyOf(choices []imap.SearchCriteria) imap.SearchCriteria {
	if len(choices) == 1 {
		return choices[0]
	}
	return imap.SearchCriteria{Or: [][2]imap.SearchCriteria{{anyOf(choices[:len(choices)/2]), anyOf(choices[len(choices)/2:])}}}
}
