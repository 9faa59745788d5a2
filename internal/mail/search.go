package mail

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"baihu/internal/sorting"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"
)

const (
	// MaxMessageBytes holds 25 MB of attachments twice over, once they are encoded.
	MaxMessageBytes = 72 << 20
	// glanceBytes is how much of a message a list looks at. Its text comes first.
	glanceBytes = 128 << 10
)

// search looks in the open folder, and leaves out what is marked as deleted.
func (b *Box) search(criteria imap.SearchCriteria) ([]imap.UID, error) {
	criteria.NotFlag = append(slices.Clip(criteria.NotFlag), imap.FlagDeleted)
	found, err := b.client.UIDSearch(&criteria, nil).Wait()
	if err != nil {
		return nil, err
	}
	if set, _ := found.All.(imap.UIDSet); set.Dynamic() {
		return nil, fmt.Errorf("the server's answer to a search is not valid")
	}
	return found.AllUIDs(), nil
}

// fetch gives the start of each message of the open folder, newest first.
func (b *Box) fetch(uids []imap.UID, maxBytes int64) (messages []Message, _ error) {
	if len(uids) == 0 {
		return nil, nil
	}
	section := &imap.FetchItemBodySection{Peek: true, Partial: &imap.SectionPartial{Size: maxBytes}}
	fetching := b.client.Fetch(imap.UIDSetNum(uids...), &imap.FetchOptions{UID: true, Flags: true, InternalDate: true, BodySection: []*imap.FetchItemBodySection{section}})
	for next := fetching.Next(); next != nil; next = fetching.Next() {
		var m Message
		for item := next.Next(); item != nil; item = next.Next() {
			switch item := item.(type) {
			case imapclient.FetchItemDataUID:
				m.uid, m.ID = item.UID, b.id(item.UID)
			case imapclient.FetchItemDataFlags:
				m.Unread, m.Flagged = !slices.Contains(item.Flags, imap.FlagSeen), slices.Contains(item.Flags, imap.FlagFlagged)
			case imapclient.FetchItemDataInternalDate:
				m.Received = item.Time
			case imapclient.FetchItemDataBodySection:
				if item.Literal != nil {
					m.raw = make([]byte, min(item.Literal.Size(), maxBytes))
					_, _ = io.ReadFull(item.Literal, m.raw) // Closing reports a failure.
				}
			}
		}
		if m.Partial = int64(len(m.raw)) == maxBytes; m.raw != nil { // Otherwise it is news of another message's flags.
			m.parse()
			messages = append(messages, m)
		}
	}
	sorting.By(messages, func(a, b Message) int { return int(int64(b.uid) - int64(a.uid)) })
	return messages, fetching.Close()
}

// Load returns a whole message.
func (b *Box) Load(id string) (Message, error) {
	uid, err := b.locate(id, false)
	if err != nil {
		return Message{}, err
	}
	messages, err := b.fetch([]imap.UID{uid}, MaxMessageBytes)
	if err != nil {
		return Message{}, err
	} else if len(messages) == 0 {
		return Message{}, errGone(id)
	}
	return messages[0], nil
}

// Search returns the newest messages that fit, after skipping some, and whether there are more.
func (b *Box) Search(q Query, skip, limit int) (found []Message, more bool, _ error) {
	folders, err := b.foldersIn(q.Folder)
	var unfetched int
	if len(folders) == 1 && q.isServers() {
		unfetched, skip = skip, 0
	}
	for i := 0; i < len(folders) && err == nil; i++ {
		var some []Message
		if err = b.open(folders[i], false); err == nil {
			some, err = b.newest(q, unfetched, skip+limit+1)
		}
		found = append(found, some...)
	}
	if len(folders) > 1 {
		sorting.By(found, func(a, b Message) int { return b.Received.Compare(a.Received) })
	}
	return found[min(skip, len(found)):min(skip+limit, len(found))], len(found) > skip+limit, err
}

func (b *Box) foldersIn(name string) (names []string, _ error) {
	if name == "" || strings.EqualFold(name, "inbox") {
		return []string{"INBOX"}, nil
	}
	folder, err := b.find(name)
	if folder != nil {
		return []string{folder.Mailbox}, nil
	} else if err != nil {
		return nil, err
	} else if name = strings.ToLower(name); name != "all" && name != "anywhere" {
		names, _ = b.Folders()
		return nil, fmt.Errorf("there is no folder %.100q, only %.2000s", name, strings.Join(names, ", "))
	}
	for _, folder := range b.listed {
		if hasAttribute(folder, imap.MailboxAttrAll) {
			return []string{folder.Mailbox}, nil
		} else if role := roleOf(folder); role != imap.MailboxAttrTrash && role != imap.MailboxAttrJunk {
			names = append(names, folder.Mailbox)
		}
	}
	return names, nil
}

// newest searches the open folder from its end, in stretches that grow, so that a large one costs no more than a small one.
func (b *Box) newest(q Query, skip, wanted int) (found []Message, _ error) {
	for last, stretch := int64(b.count), int64(500); last > 0 && len(found) < wanted; last, stretch = last-stretch, stretch*16 {
		criteria := q.criteria
		criteria.SeqNum = []imap.SeqSet{{{Start: uint32(max(last-stretch+1, 1)), Stop: uint32(last)}}}
		uids, err := b.search(criteria)
		if err != nil {
			return nil, err
		}
		skipped := min(skip, len(uids))
		uids, skip = uids[:len(uids)-skipped], skip-skipped
		for batch := wanted - len(found); len(uids) > 0 && len(found) < wanted; batch = max(wanted-len(found), 20) {
			rest := max(len(uids)-batch, 0)
			messages, err := b.fetch(uids[rest:], glanceBytes)
			if err != nil {
				return nil, err
			}
			for _, m := range messages {
				if q.admits(m) {
					found = append(found, m.withoutContent())
				}
			}
			uids = uids[:rest]
		}
	}
	return found, nil
}

// maxThread is how many of a thread's messages are read, counting from the newest.
const maxThread = 20

// Thread returns a message with those before and after it, oldest first.
func (b *Box) Thread(m Message) ([]Message, error) {
	thread := []Message{m}
	if m.MessageID == "" {
		return thread, nil
	}
	root := append(m.References, m.MessageID)[0]
	choices := []imap.SearchCriteria{withHeader("References", root), withHeader("In-Reply-To", root), withHeader("In-Reply-To", m.MessageID), withHeader("Message-ID", root)}
	if len(m.References) > 1 {
		choices = append(choices, withHeader("Message-ID", m.References[len(m.References)-1]))
	}
	var searched []string
	for _, name := range []string{FolderOf(m.ID), "INBOX", "Sent", "Archive"} {
		folder, err := b.find(name)
		if err != nil {
			return nil, err
		} else if folder == nil || slices.Contains(searched, folder.Mailbox) {
			continue
		} else if err := b.open(folder.Mailbox, false); err != nil {
			return nil, err
		}
		searched = append(searched, folder.Mailbox)
		others, err := b.newest(Query{criteria: anyOf(choices)}, 0, maxThread)
		if err != nil {
			return nil, err
		}
		for _, other := range others {
			if !slices.ContainsFunc(thread, func(known Message) bool { return known.MessageID == other.MessageID }) {
				thread = append(thread, other)
			}
		}
	}
	sorting.By(thread, func(a, b Message) int { return a.Received.Compare(b.Received) })
	return thread[max(len(thread)-maxThread, 0):], nil
}

// HasWrittenTo reports whether the Sent folder has a message to exactly that address.
func (b *Box) HasWrittenTo(address string) (bool, error) {
	folder, err := b.find("Sent")
	if folder == nil {
		return false, err
	} else if err := b.open(folder.Mailbox, false); err != nil {
		return false, err
	}
	uids, err := b.search(anyOf([]imap.SearchCriteria{withHeader("To", address), withHeader("Cc", address), withHeader("Bcc", address)}))
	// The server also finds it inside a longer address, or a name.
	const perFetch, headerBytes = 10, 16 << 10
	for ; err == nil && len(uids) > 0; uids = uids[:max(len(uids)-perFetch, 0)] {
		var messages []Message
		messages, err = b.fetch(uids[max(len(uids)-perFetch, 0):], headerBytes)
		if slices.ContainsFunc(messages, func(m Message) bool { return slices.Concat(m.To, m.Cc, m.Bcc).Has(address) }) {
			return true, nil
		}
	}
	return false, err
}
