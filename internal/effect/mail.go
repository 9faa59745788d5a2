package effect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"baihu/internal/document"
	"baihu/internal/gate"
	"baihu/internal/hint"
	"baihu/internal/mail"
	"baihu/internal/policy"
	"baihu/internal/safetext"
)

// The audit trail cannot be erased, so its records hold neither a query nor what a message says.

// Mail is a message. Its codes and reset links are withheld, unless the owner has approved.
type Mail = mail.Message

// MailQuerySyntax says what a search takes.
const MailQuerySyntax = mail.QuerySyntax

func (t *Turn) mailAccount(name string) (mail.Account, error) {
	name, err := pick(t.Accounts().Mail, name)
	if err != nil {
		return mail.Account{}, err
	}
	return t.m.MailAccount(name), nil
}

// shown notes whose words the conversation is about to read.
func (t *Turn) shown(messages []Mail) ([]Mail, error) {
	var authors []string
	for i, m := range messages {
		authors, messages[i] = slices.Concat(authors, m.From.Bare(), m.ReplyTo.Bare()), m.Withheld()
	}
	return messages, gate.AsFault(t.seen.ReadFrom(authors))
}

// SearchMail looks in one account or, with no name, in each.
type SearchMail struct {
	observing
	Account, Query string
	Skip, Limit    int
}

// FoundMail is what one account gave.
type FoundMail struct {
	Account  string
	Messages []Mail
	More     bool
	Folders  []string
	Err      error
}

func (e SearchMail) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[[]FoundMail], error) {
	names := t.Accounts().Mail
	query, err := mail.ParseQuery(e.Query, time.Now().In(t.m.Zone))
	if err == nil && (e.Account != "" || len(names) == 0) {
		_, err = pick(names, e.Account)
		names = []string{e.Account}
	}
	if err != nil {
		return gate.Request{}, nil, err
	}
	return request(strings.Join(names, ", "), policy.UseAccount{Person: t.m.Config.Mail[names[0]].Person}), func(ctx context.Context, _ gate.Permit) (all []FoundMail, err error) {
		for _, name := range names {
			found := FoundMail{Account: name}
			found.Err = hint.Inline(t.m.MailAccount(name).With(ctx, func(box *mail.Box) (err error) {
				if found.Messages, found.More, err = box.Search(query, e.Skip, e.Limit); err == nil {
					found.Folders, err = box.Folders()
				}
				return err
			}))
			if found.Messages, err = t.shown(found.Messages); err != nil {
				return nil, err
			}
			all = append(all, found)
		}
		return all, nil
	}, nil
}

// ReadMail reads a message, its thread or one of its attachments, which it can save too.
type ReadMail struct {
	ID     string
	Thread bool
	// Attachment is a name or a number.
	Attachment string
	Save       bool
	// Reveal asks for the codes and links that are withheld.
	Reveal bool
}

// ReadOut is the handle of [ReadMail]. It has messages, an attachment's content, or the path that it was saved at.
type ReadOut struct {
	Messages []Mail
	Content  io.Reader
	Saved    string
}

func (e ReadMail) observes(*Turn) bool { return !e.Save && !e.Reveal }

func (e ReadMail) prepare(ctx context.Context, t *Turn, _ string) (gate.Request, opener[ReadOut], error) {
	account, err := t.mailAccount(mail.AccountOf(e.ID))
	if err != nil {
		return gate.Request{}, nil, err
	}
	load := func(ctx context.Context) (thread []Mail, err error) {
		err = account.With(ctx, func(box *mail.Box) error {
			m, err := box.Load(e.ID)
			if thread = []Mail{m}; err == nil && e.Thread && e.Attachment == "" && !e.Reveal {
				thread, err = box.Thread(m)
			}
			return err
		})
		return thread, hint.Inline(err)
	}
	reading := request(strings.TrimSpace(e.ID+" "+e.Attachment), policy.UseAccount{Person: account.Person})
	if e.Reveal {
		thread, err := load(ctx)
		if err != nil {
			return reading, nil, err
		}
		reading.Effect, reading.Diff = policy.ShowKeys{UseAccount: policy.UseAccount{Person: account.Person}}, asAdded(thread[0].Withheld().Heading(t.m.Zone))
		load = func(context.Context) ([]Mail, error) { return thread, gate.AsFault(t.seen.MarkSensitive()) }
	}
	return reading, func(ctx context.Context, _ gate.Permit) (out ReadOut, _ error) {
		thread, err := load(ctx)
		if err != nil {
			return out, err
		}
		whole := thread[0]
		if out.Messages, err = t.shown(thread); err == nil && e.Attachment != "" {
			return e.open(ctx, t, whole, out.Messages[0].Attachments)
		} else if e.Reveal {
			out.Messages[0] = whole.Revealed()
		}
		return out, err
	}, nil
}

// open goes by the names that the model was shown.
func (e ReadMail) open(ctx context.Context, t *Turn, m Mail, shown []mail.Attachment) (out ReadOut, err error) {
	i := slices.IndexFunc(shown, func(a mail.Attachment) bool { return a.Name == e.Attachment })
	if number, _ := strconv.Atoi(e.Attachment); i < 0 {
		i = number - 1
	}
	if i < 0 || i >= len(shown) {
		return out, fmt.Errorf("there is no attachment %.100q; the message has %d: %.2000s", e.Attachment, len(shown), fmt.Sprint(shown))
	} else if m.Partial && i == len(shown)-1 {
		return out, fmt.Errorf("the message is larger than %s, so this attachment cannot be read whole", mail.Size(mail.MaxMessageBytes))
	}
	content := m.Attachments[i].Content()
	if !e.Reveal && mail.HoldsKeys(t.textOf(ctx, content)) {
		return out, errors.New("it seems to hold a sign-in code or a reset link; if that is needed, add reveal: true, and the owner is asked")
	} else if e.Save {
		out.Saved, err = t.SaveAttachment(ctx, shown[i].Name, content)
		return out, err
	}
	return ReadOut{Content: bytes.NewReader(content)}, nil
}

// textOf returns the start of what a file says.
func (t *Turn) textOf(ctx context.Context, content []byte) string {
	const maxBytes = 256 << 10
	if !document.Is(content[:min(len(content), document.HeadBytes)]) {
		text, _ := safetext.Decode(content[:min(len(content), maxBytes)])
		return map[bool]string{true: text}[!strings.Contains(text, "\x00")]
	}
	converted := t.OpenDocument(ctx, bytes.NewReader(content), 0)
	defer converted.Close()
	text, _ := io.ReadAll(io.LimitReader(converted, maxBytes)) // Reading it fails likewise.
	return string(text)
}

// FileMail marks messages, moves them to a folder, or both. Its handle is how many.
type FileMail struct {
	changing
	IDs          []string
	Folder, Mark string
}

const maxFiled = 500

func (e FileMail) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[int], error) {
	if len(e.IDs) == 0 || len(e.IDs) > maxFiled || e.Folder == "" && e.Mark == "" {
		return gate.Request{}, nil, fmt.Errorf("give 1 to %d ids, and a folder or a mark", maxFiled)
	}
	account, err := t.mailAccount(mail.AccountOf(e.IDs[0]))
	if err != nil {
		return gate.Request{}, nil, err
	}
	target := fmt.Sprintf("%d message(s) in %s", len(e.IDs), mail.FolderOf(e.IDs[0]))
	if slices.ContainsFunc(e.IDs, func(id string) bool { return mail.FolderOf(id) != mail.FolderOf(e.IDs[0]) }) {
		target += " and elsewhere"
	}
	marking, moving := target+" marked "+e.Mark, target+" moved to "+e.Folder
	if e.Mark == "" {
		target = moving
	} else if target = marking; e.Folder != "" {
		target += " and moved to " + e.Folder
	}
	return request(target, policy.UseAccount{Person: account.Person, Changes: true}), func(ctx context.Context, _ gate.Permit) (count int, _ error) {
		err := account.With(ctx, func(box *mail.Box) (err error) {
			if e.Mark != "" {
				count, err = box.Mark(e.IDs, e.Mark, journal[mail.Reversal](t, "mail."+account.Name, marking))
			}
			if e.Folder != "" && err == nil {
				count, err = box.Move(e.IDs, e.Folder, journal[mail.Reversal](t, "mail."+account.Name, moving))
			}
			return err
		})
		return count, hint.Inline(err)
	}, nil
}

// mayWatch checks the query of a task that mail is to start, if there is one.
func (t *Turn) mayWatch(query string) error {
	if query == "" {
		return nil
	} else if len(t.Accounts().Mail) == 0 {
		return errors.New("there is no mail account to watch here; `baihu mail add` connects one, and it can be used only in its person's direct chat")
	}
	parsed, err := mail.ParseQuery(query, time.Now())
	if err == nil && parsed.Folder != "" && !strings.EqualFold(parsed.Folder, "inbox") {
		err = errors.New("only the inbox is watched, so name no folder")
	}
	return err
}
