package effect

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"baihu/internal/gate"
	"baihu/internal/hint"
	"baihu/internal/mail"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// Composition is a message as the model words it.
type Composition = mail.Composition

// WriteMail saves a draft, or sends a message. Its handle says what became of it.
type WriteMail struct {
	changing
	Account string
	Composition
	// Files are paths to attach.
	Files []string
	Send  bool
	// Draft is the ID of one to send as it is.
	Draft string
}

func (e WriteMail) prepare(ctx context.Context, t *Turn, tool string) (gate.Request, opener[string], error) {
	account, err := t.mailAccount(cmp.Or(mail.AccountOf(cmp.Or(e.Draft, e.ReplyTo, e.Forward)), e.Account))
	if err != nil {
		return gate.Request{}, nil, err
	} else if refusal := t.refusesChanges(tool, account.Person); refusal != nil {
		return request(account.Name, refusal), nil, nil
	}
	letter, err := e.letter(ctx, t, tool, account)
	if refusal, refused := errors.AsType[policy.Refusal](err); refused {
		return request(account.Name, refusal), nil, nil
	} else if err != nil {
		return gate.Request{}, nil, hint.Inline(err)
	}
	// Refusals quote what they judge, and so must not see the keys either.
	shown := letter.Withheld()
	target := fmt.Sprintf("to %s: %s", cmp.Or(strings.Join(letter.Recipients(), ", "), "nobody yet"), shown.Subject)
	if !e.Send {
		drafting := request(target, policy.UseAccount{Person: account.Person, Changes: true})
		if letter.Passes {
			drafting.Effect, drafting.Diff = policy.ShowKeys{UseAccount: policy.UseAccount{Person: account.Person, Changes: true}}, describe(letter, nil)
		}
		return drafting, func(ctx context.Context, _ gate.Permit) (id string, _ error) {
			err := account.With(ctx, func(box *mail.Box) (err error) {
				id, err = box.SaveDraft(letter, journal[mail.Reversal](t, "mail."+account.Name, "a draft "+target))
				return err
			})
			return fmt.Sprintf("saved a draft %s\nid: %s", target, id), hint.Inline(err)
		}, nil
	} else if len(letter.Recipients()) == 0 {
		return gate.Request{}, nil, errors.New("it has no recipient")
	}
	texts, mark := []string{letter.Subject, letter.Text}, t.sendingMark(account, letter)
	if letter.Passes {
		texts = []string{shown.Subject, shown.Text}
	}
	sending := request(target, policy.WriteToPeople{
		Person: account.Person, Tool: tool, Recipients: letter.Recipients(), Texts: texts, PassesKeys: letter.Passes, MayRepeat: t.mayHaveSent(mark),
	})
	if sending.Conversation = t.seen.Facts(ctx); t.gate.NeedsAnswer(t.gate.Judge(sending)) {
		sending.Diff = describe(letter, acquaintance(ctx, account, letter))
	}
	return sending, func(ctx context.Context, _ gate.Permit) (string, error) {
		notes, err := t.send(ctx, account, letter, mark)
		return "sent " + target + notes, hint.Inline(err)
	}, nil
}

func (e WriteMail) letter(ctx context.Context, t *Turn, tool string, account mail.Account) (letter mail.Letter, err error) {
	var source Mail
	now := time.Now().In(t.m.Zone)
	if e.Attachments, err = t.attach(tool, e.Files); err == nil && e.Draft+e.ReplyTo+e.Forward != "" {
		err = account.With(ctx, func(box *mail.Box) (err error) {
			if e.Draft != "" {
				letter, err = box.LoadDraft(e.Draft, now)
			} else {
				source, err = box.Load(cmp.Or(e.ReplyTo, e.Forward))
			}
			return err
		})
	}
	if err == nil && e.Draft == "" {
		letter, err = account.Compose(e.Composition, source, now)
	}
	// An attachment that is kept from the model is not passed on by it either.
	var passedOn []mail.Attachment
	if e.Draft != "" {
		passedOn = letter.Attachments
	} else if e.Forward != "" {
		passedOn = source.Attachments
	}
	letter.Passes = letter.Passes || slices.ContainsFunc(passedOn, func(a mail.Attachment) bool { return mail.HoldsKeys(t.textOf(ctx, a.Content())) })
	if err == nil && t.holdsSecret(letter.Subject+"\n"+letter.Text) {
		err = policy.Refuse("S6", "the message holds one of baihu's credentials")
	}
	return letter, err
}

func (t *Turn) attach(tool string, paths []string) (attachments []mail.Attachment, _ error) {
	var size int
	for _, path := range paths {
		decision := t.gate.Judge(request(path, policy.Call{Tool: tool, Effect: policy.ReadPath{Path: path}})).Decision()
		if decision.Verdict != policy.Allow {
			return nil, policy.Refusal{Decision: decision}
		}
		content, err := t.sendable(decision.Path)
		if size += len(content); err != nil {
			return nil, err
		} else if size > mail.MaxAttachmentBytes {
			return nil, fmt.Errorf("the attachments have more than %s together", mail.Size(mail.MaxAttachmentBytes))
		}
		kind, _, _ := strings.Cut(cmp.Or(mime.TypeByExtension(filepath.Ext(path)), http.DetectContentType(content)), ";")
		attachments = append(attachments, mail.NewAttachment(filepath.Base(decision.Path), kind, content))
	}
	return attachments, nil
}

// acquaintance says of each recipient what the owner would want to know before a yes.
func acquaintance(ctx context.Context, account mail.Account, letter mail.Letter) map[string]string {
	said := map[string]string{}
	_ = account.With(ctx, func(box *mail.Box) error { // The question says what is not known.
		for _, address := range letter.Recipients() {
			written, err := box.HasWrittenTo(address)
			if err != nil {
				return err
			}
			said[address] = map[bool]string{true: "you have written to this address before", false: "you have NEVER written to this address"}[written]
		}
		return nil
	})
	for _, address := range letter.Recipients() {
		if said[address] = cmp.Or(said[address], "your sent mail could not be checked"); strings.EqualFold(address, account.Address) {
			said[address] = "your own address"
		} else if source := letter.Source; source.ReplyTo.Has(address) && !source.From.Has(address) {
			said[address] += "; the message asks for replies there, but came from " + strings.Join(source.From.Bare(), ", ")
		}
	}
	return said
}

// describe is all of a letter, for a question. An answer counts only for what it shows, hence each attachment's digest.
func describe(letter mail.Letter, about map[string]string) string {
	var lines strings.Builder
	fmt.Fprintf(&lines, " From: %s\n", letter.From)
	for i, list := range []mail.Addresses{letter.To, letter.Cc, letter.Bcc} {
		for _, address := range list.Bare() {
			fmt.Fprintf(&lines, " %s: %s%s\n", []string{"To", "Cc", "Bcc"}[i], address, strings.TrimSuffix(" ("+about[address]+")", " ()"))
		}
	}
	fmt.Fprintf(&lines, " Subject: %s\n", letter.Subject)
	for _, attachment := range letter.Attachments {
		fmt.Fprintf(&lines, " Attached: %s, SHA-256 %.8x…\n", attachment, sha256.Sum256(attachment.Content()))
	}
	for _, note := range letter.Notes {
		fmt.Fprintf(&lines, " Note: %s\n", note)
	}
	return lines.String() + asAdded(letter.Text)
}

// sendingMark is set from just before a message goes out until its turn has ended knowing what became of it. A model
// that tries again after a crash may reword it, so the mark goes by the recipients alone.
func (t *Turn) sendingMark(account mail.Account, letter mail.Letter) store.MarkKey {
	recipients := strings.ToLower(strings.Join(slices.Sorted(slices.Values(letter.Recipients())), " "))
	return store.MarkKey{Channel: "(mail)", Kind: "sending", Name: fmt.Sprintf("%x", sha256.Sum256([]byte(t.caller.Conversation+"\x00"+account.Name+"\x00"+recipients)))}
}

// knownSent outlasts a helper, whose report a crash could still keep from its parent.
func (t *Turn) knownSent() *sync.Map {
	if t.caller.parent != nil {
		return t.caller.parent.knownSent()
	}
	return &t.sent
}

func (t *Turn) mayHaveSent(mark store.MarkKey) bool {
	stored, err := t.m.Store.Mark(mark)
	started, _ := time.Parse(time.RFC3339, stored)
	_, isKnown := t.knownSent().Load(mark)
	return err != nil || time.Since(started) < 24*time.Hour && !isKnown
}

func (t *Turn) send(ctx context.Context, account mail.Account, letter mail.Letter, mark store.MarkKey) (notes string, _ error) {
	var started bool
	err := account.Send(ctx, letter, func() error {
		started = true
		t.knownSent().Delete(mark)
		return t.m.Store.SetMark(mark, time.Now().Format(time.RFC3339))
	})
	if started && !errors.Is(err, mail.ErrUnsure) {
		t.knownSent().Store(mark, true)
	} else if started {
		t.Tell(fmt.Sprintf("mail to %s was cut short, and may or may not have gone out", strings.Join(letter.Recipients(), ", ")))
	}
	if err != nil {
		return "", err
	}
	// A stop must not leave the draft behind, to be sent again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err := account.With(ctx, func(box *mail.Box) error { return box.FileAsSent(letter) }); err != nil {
		return "\nIt has gone out, so do not send it again, but it could not be filed as sent: " + err.Error(), nil
	}
	return "", nil
}

// settleSending clears the marks of the messages whose fate is known.
func (t *Turn) settleSending() (err error) {
	for mark := range t.sent.Range {
		err = errors.Join(err, t.m.Store.SetMark(mark.(store.MarkKey), ""))
	}
	return err
}
