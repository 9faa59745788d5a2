package mail

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-imap/v2"
)

// Reversal is what takes a change back: a move to To, or else a change of Flag.
type Reversal struct {
	Folder   string     `json:"folder"`
	Messages []identity `json:"messages"`
	To       string     `json:"to,omitempty"`
	// Made is set if Folder was made for the change, and so goes once it is empty.
	Made bool      `json:"made,omitempty"`
	Flag imap.Flag `json:"flag,omitempty"`
	Set  bool      `json:"set,omitempty"`
}

// identity finds a message wherever it has been moved, which its number does not.
type identity struct {
	MessageID string `json:"id,omitempty"`
	Received  int64  `json:"received"`
	// Size counts only without a MessageID, since some servers estimate it.
	Size int64 `json:"size,omitempty"`
}

// Journal stores a reversal before its change is made, so that a crash loses none. drop is for a change that was refused.
type Journal func(Reversal) (drop func(), _ error)

func (j Journal) around(reversal Reversal, change func() error) error {
	drop, err := j(reversal)
	if err != nil {
		return err
	}
	if err = change(); isIMAPRefusal(err) {
		drop()
	}
	return err
}

// held is a message of the open folder.
type held struct {
	uid imap.UID
	identity
	flags []imap.Flag
}

func (b *Box) identify(uids []imap.UID) (all []held, _ error) {
	if len(uids) == 0 {
		return nil, nil
	}
	section := &imap.FetchItemBodySection{Specifier: imap.PartSpecifierHeader, HeaderFields: []string{"Message-ID"}, Peek: true}
	fetched, err := b.client.Fetch(imap.UIDSetNum(uids...), &imap.FetchOptions{
		UID: true, Flags: true, InternalDate: true, RFC822Size: true, BodySection: []*imap.FetchItemBodySection{section},
	}).Collect()
	for _, f := range fetched {
		if len(f.BodySection) > 0 {
			header, _ := splitHeader(f.BodySection[0].Bytes)
			h := held{f.UID, identity{Received: f.InternalDate.Unix(), Size: f.RFC822Size}, f.Flags}
			if ids := messageIDs(header.Get("Message-ID")); len(ids) > 0 {
				h.MessageID, h.Size = ids[0], 0
			}
			all = append(all, h)
		}
	}
	return all, err
}

func unzip(messages []held) (uids imap.UIDSet, identities []identity) {
	for _, m := range messages {
		uids.AddNum(m.uid)
		identities = append(identities, m.identity)
	}
	return uids, identities
}

// eachFolder finds all of the messages before it changes any. It returns how many change has seen to.
func (b *Box) eachFolder(ids []string, change func([]held) error) (done int, _ error) {
	uids, found := map[string][]imap.UID{}, map[string][]held{}
	var folders []string
	for _, id := range slices.Sorted(slices.Values(ids)) {
		uid, err := b.locate(id, true)
		if err != nil {
			return 0, err
		} else if uids[b.folder] == nil {
			folders = append(folders, b.folder)
		}
		uids[b.folder] = append(uids[b.folder], uid)
	}
	for _, folder := range folders {
		err := b.open(folder, true)
		if err == nil {
			found[folder], err = b.identify(uids[folder])
		}
		if err != nil {
			return 0, err
		}
		for _, uid := range uids[folder] {
			if !slices.ContainsFunc(found[folder], func(h held) bool { return h.uid == uid }) {
				return 0, fmt.Errorf("nothing was changed: %w", errGone(b.id(uid)))
			}
		}
	}
	for _, folder := range folders {
		if err := b.open(folder, true); err != nil {
			return done, err
		} else if err := change(found[folder]); err != nil {
			return done, err
		}
		done += len(found[folder])
	}
	return done, nil
}

// Move files messages in a folder, which it makes if need be.
func (b *Box) Move(ids []string, to string, journal Journal) (int, error) {
	folder, exists, err := b.place(to)
	if err != nil {
		return 0, err
	}
	// A stranger's message would pass for the owner's there, and some servers send what is put in an outbox.
	if role := roleOf(folder); role == imap.MailboxAttrSent || role == imap.MailboxAttrDrafts || strings.EqualFold(plainName(folder), "outbox") {
		return 0, fmt.Errorf("%.100q is only for the account's own messages; choose another folder", folder.Mailbox)
	}
	made := !exists
	return b.eachFolder(ids, func(messages []held) error {
		if b.folder == folder.Mailbox {
			return nil
		}
		uids, identities := unzip(messages)
		return journal.around(Reversal{Folder: folder.Mailbox, Messages: identities, To: b.folder, Made: made}, func() error {
			if !exists {
				if err := b.create(folder.Mailbox); err != nil {
					return err
				}
				exists = true
			}
			return b.move(uids, folder.Mailbox)
		})
	})
}

// move does not use the library's stand-in for MOVE, which deletes before it knows that the copy was made.
func (b *Box) move(uids imap.UIDSet, to string) error {
	if b.client.Caps().Has(imap.CapMove) {
		_, err := b.client.Move(uids, to).Wait()
		return err
	}
	if _, err := b.client.Copy(uids, to).Wait(); err != nil {
		return err
	}
	err := b.store(uids, imap.FlagDeleted, true)
	if err == nil && b.client.Caps().Has(imap.CapUIDPlus) { // A plain EXPUNGE would destroy what the owner has marked.
		err = b.client.UIDExpunge(uids).Close()
	}
	return err
}

func (b *Box) store(uids imap.UIDSet, flag imap.Flag, set bool) error {
	change := &imap.StoreFlags{Op: imap.StoreFlagsDel, Silent: true, Flags: []imap.Flag{flag}}
	if set {
		change.Op = imap.StoreFlagsAdd
	}
	return b.client.Store(uids, change, nil).Close()
}

// Mark takes read, unread, flagged or unflagged.
func (b *Box) Mark(ids []string, as string, journal Journal) (int, error) {
	name, unset := strings.CutPrefix(as, "un")
	flag, known := map[string]imap.Flag{"read": imap.FlagSeen, "flagged": imap.FlagFlagged}[name]
	if !known {
		return 0, fmt.Errorf("mark is read, unread, flagged or unflagged, not %.40q", as)
	}
	return b.setFlag(ids, flag, !unset, journal)
}

func (b *Box) setFlag(ids []string, flag imap.Flag, set bool, journal Journal) (int, error) {
	return b.eachFolder(ids, func(messages []held) error {
		uids, identities := unzip(slices.DeleteFunc(slices.Clone(messages), func(h held) bool { return slices.Contains(h.flags, flag) == set }))
		if len(identities) == 0 {
			return nil
		}
		return journal.around(Reversal{Folder: b.folder, Messages: identities, Flag: flag, Set: !set}, func() error { return b.store(uids, flag, set) })
	})
}

// add appends a message to the folder of a role.
func (b *Box) add(role imap.MailboxAttr, raw []byte, received time.Time, flags ...imap.Flag) error {
	folder, exists, err := b.place(roles()[role][0])
	if err == nil && !exists {
		err = b.create(folder.Mailbox)
	}
	if err != nil {
		return err
	}
	appending := b.client.Append(folder.Mailbox, int64(len(raw)), &imap.AppendOptions{Flags: flags, Time: received})
	_, _ = appending.Write(raw) // Waiting reports a failure.
	_ = appending.Close()
	_, err = appending.Wait()
	b.folder = "" // Its count has changed.
	return err
}

// SaveDraft returns the draft's ID. Taking it back moves it to the bin.
func (b *Box) SaveDraft(letter Letter, journal Journal) (string, error) {
	folder, _, err := b.place("Drafts")
	if err != nil {
		return "", err
	}
	now := time.Now()
	reversal := Reversal{Folder: folder.Mailbox, Messages: []identity{{MessageID: letter.MessageID, Received: now.Unix()}}, To: "bin"}
	err = journal.around(reversal, func() error {
		return b.add(imap.MailboxAttrDrafts, letter.raw, now, imap.FlagDraft, imap.FlagSeen)
	})
	if err != nil {
		return "", err
	}
	found, err := b.recover(reversal)
	if err != nil || len(found) == 0 {
		return "not known yet; search in:drafts", nil //nolint:nilerr // The draft is saved, and must not be saved again.
	}
	return b.id(found[0].uid), nil
}

// recover opens a reversal's folder, and returns those of its messages that are still there.
func (b *Box) recover(r Reversal) (found []held, _ error) {
	if folder, err := b.find(r.Folder); folder == nil {
		return nil, err
	} else if err := b.open(r.Folder, true); err != nil {
		return nil, err
	}
	const perSearch = 20
	for some := range slices.Chunk(r.Messages, perSearch) {
		var choices []imap.SearchCriteria
		for _, m := range some {
			if m.MessageID != "" {
				choices = append(choices, withHeader("Message-ID", m.MessageID))
			} else {
				choices = append(choices, imap.SearchCriteria{Larger: m.Size - 1, Smaller: m.Size + 1})
			}
		}
		uids, err := b.search(anyOf(choices))
		if err != nil {
			return nil, err
		}
		candidates, err := b.identify(uids)
		if err != nil {
			return nil, err
		}
		slices.Reverse(candidates) // Of two copies, the one that came last is the one that was moved.
		for _, m := range some {
			if i := slices.IndexFunc(candidates, func(h held) bool {
				return h.identity == m && !slices.ContainsFunc(found, func(f held) bool { return f.uid == h.uid })
			}); i >= 0 {
				found = append(found, candidates[i])
			}
		}
	}
	return found, nil
}

// Reverse takes a change back. It returns what would bring it back, and how many of its messages have gone elsewhere.
func (b *Box) Reverse(r Reversal) (again Reversal, missing int, err error) {
	found, err := b.recover(r)
	if err != nil {
		return again, 0, err
	}
	uids, identities := unzip(found)
	again, missing = Reversal{Folder: r.Folder, Messages: identities, Flag: r.Flag, Set: !r.Set}, len(r.Messages)-len(found)
	if len(found) == 0 {
		return again, missing, nil
	} else if r.To == "" {
		return again, missing, b.store(uids, r.Flag, r.Set)
	}
	to, exists, err := b.place(r.To)
	if err == nil && !exists {
		err = b.create(to.Mailbox)
	}
	if err != nil {
		return again, missing, err
	}
	if err = b.move(uids, to.Mailbox); err == nil && r.Made {
		b.removeIfEmpty(r.Folder)
	}
	return Reversal{Folder: to.Mailbox, Messages: identities, To: r.Folder, Made: !exists}, missing, err
}

// removeIfEmpty leaves the folder if anything is in doubt.
func (b *Box) removeIfEmpty(name string) {
	folders, err := b.folders()
	hasChild := slices.ContainsFunc(folders, func(f *imap.ListData) bool { return strings.HasPrefix(f.Mailbox, name+string(f.Delim)) })
	if err != nil || hasChild || b.open("INBOX", false) != nil {
		return
	}
	if status, err := b.client.Status(name, &imap.StatusOptions{NumMessages: true}).Wait(); err == nil && status.NumMessages != nil && *status.NumMessages == 0 {
		_, _, b.listed = b.client.Unsubscribe(name).Wait(), b.client.Delete(name).Wait(), nil
	}
}
