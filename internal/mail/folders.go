package mail

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"
)

// Box is an account's mail, for the length of one action.
type Box struct {
	Account
	client *imapclient.Client

	// listed is nil until it is needed.
	listed []*imap.ListData
	// folder is the open one, with its count of messages and the version of their numbers.
	folder          string
	writable        bool
	count, validity uint32
}

// open opens a folder. One that is not writable cannot have a message marked as read.
func (b *Box) open(folder string, writable bool) error {
	if b.folder == folder && b.writable == writable {
		return nil
	}
	b.folder = ""
	opened, err := b.client.Select(folder, &imap.SelectOptions{ReadOnly: !writable}).Wait()
	if err != nil {
		return fmt.Errorf("the folder %.100q: %w", folder, err)
	}
	b.folder, b.writable, b.count, b.validity = folder, writable, opened.NumMessages, opened.UIDValidity
	return nil
}

// id names a message of the open folder. Its last part changes when the server renumbers the folder.
func (b *Box) id(uid imap.UID) string {
	return fmt.Sprintf("%s:%s/%d.%s", b.Name, b.folder, uid, b.tag())
}

func (b *Box) tag() string { return strconv.FormatUint(uint64(b.validity%46649), 36) }

// AccountOf returns the account in a message's ID, or "".
func AccountOf(id string) string { return id[:max(strings.IndexByte(id, ':'), 0)] }

// FolderOf returns the folder in it.
func FolderOf(id string) string {
	id = id[strings.IndexByte(id, ':')+1:]
	return id[:max(strings.LastIndexByte(id, '/'), 0)]
}

// locate opens the folder of a message.
func (b *Box) locate(id string, writable bool) (imap.UID, error) {
	folder := FolderOf(id)
	digits, tag, _ := strings.Cut(id[strings.LastIndexByte(id, '/')+1:], ".")
	uid, err := strconv.ParseUint(digits, 10, 32)
	if err != nil || uid == 0 || folder == "" {
		return 0, fmt.Errorf("%.100q is not a message's id; mail_search gives those", id)
	} else if account := AccountOf(id); account != "" && account != b.Name {
		return 0, fmt.Errorf("%.100q is of another account; make a call for each", id)
	} else if err := b.open(folder, writable); err != nil {
		return 0, err
	} else if tag != "" && tag != b.tag() {
		return 0, errGone(id)
	}
	return imap.UID(uid), nil
}

func errGone(id string) error {
	return fmt.Errorf("there is no message %.100q now; one that is moved gets a new id, so search again", id)
}

func (b *Box) folders() (_ []*imap.ListData, err error) {
	if b.listed == nil {
		caps := b.client.Caps()
		b.listed, err = b.client.List("", "*", &imap.ListOptions{ReturnSpecialUse: caps.Has(imap.CapSpecialUse) && caps.Has(imap.CapListExtended)}).Collect()
		b.listed = slices.DeleteFunc(b.listed, func(f *imap.ListData) bool {
			return hasAttribute(f, imap.MailboxAttrNoSelect) || hasAttribute(f, imap.MailboxAttrNonExistent)
		})
	}
	return b.listed, err
}

func hasAttribute(folder *imap.ListData, attribute imap.MailboxAttr) bool {
	return slices.ContainsFunc(folder.Attrs, func(a imap.MailboxAttr) bool { return strings.EqualFold(string(a), string(attribute)) })
}

// roles has the names that stand for a special folder. The first is what a new one is called.
func roles() map[imap.MailboxAttr][]string {
	return map[imap.MailboxAttr][]string{
		imap.MailboxAttrSent:    {"Sent", "Sent Items", "Sent Messages", "Sent Mail"},
		imap.MailboxAttrDrafts:  {"Drafts", "Draft"},
		imap.MailboxAttrTrash:   {"Trash", "bin", "Deleted Items", "Deleted Messages", "Deleted"},
		imap.MailboxAttrJunk:    {"Junk", "Spam", "Junk Email", "Bulk"},
		imap.MailboxAttrArchive: {"Archive", "Archives"},
	}
}

func roleNamed(name string) imap.MailboxAttr {
	for role, names := range roles() {
		if slices.ContainsFunc(names, func(known string) bool { return strings.EqualFold(known, name) }) {
			return role
		}
	}
	return ""
}

// plainName is a folder's name with / between its parts, and without the INBOX that some servers put first.
func plainName(folder *imap.ListData) string {
	return strings.TrimPrefix(strings.ReplaceAll(folder.Mailbox, string(folder.Delim), "/"), "INBOX/")
}

// roleOf goes by the name where the server does not say.
func roleOf(folder *imap.ListData) imap.MailboxAttr {
	for role := range roles() {
		if hasAttribute(folder, role) {
			return role
		}
	}
	return roleNamed(plainName(folder))
}

// find returns the folder that a name or a role's name means, or nil.
func (b *Box) find(name string) (*imap.ListData, error) {
	folders, err := b.folders()
	role := roleNamed(name)
	for _, fits := range []func(*imap.ListData) bool{
		func(f *imap.ListData) bool { return role != "" && hasAttribute(f, role) },
		func(f *imap.ListData) bool { return f.Mailbox == name },
		func(f *imap.ListData) bool {
			return strings.EqualFold(f.Mailbox, name) || strings.EqualFold(plainName(f), name)
		},
		func(f *imap.ListData) bool { return role != "" && roleOf(f) == role },
		func(f *imap.ListData) bool {
			return role == imap.MailboxAttrArchive && hasAttribute(f, imap.MailboxAttrAll)
		}, // Gmail's way.
	} {
		if i := slices.IndexFunc(folders, fits); i >= 0 {
			return folders[i], nil
		}
	}
	return nil, err
}

// place returns a folder for messages to go to, which may not exist yet. It is never one that others read.
func (b *Box) place(name string) (_ *imap.ListData, exists bool, _ error) {
	folder, err := b.find(name)
	spaces := &imap.NamespaceData{}
	if err == nil && b.client.Caps().Has(imap.CapNamespace) {
		spaces, err = b.client.Namespace().Wait()
	}
	if err != nil {
		return nil, false, err
	}
	if exists = folder != nil; !exists {
		own := append(spaces.Personal, imap.NamespaceDescriptor{Delim: '/'})[0]
		if role := roleNamed(name); role != "" {
			name = roles()[role][0]
		}
		folder = &imap.ListData{Delim: cmp.Or(own.Delim, '/')}
		folder.Mailbox = own.Prefix + strings.TrimPrefix(strings.ReplaceAll(strings.Trim(name, "/"), "/", string(folder.Delim)), own.Prefix)
	}
	for _, space := range slices.Concat(spaces.Other, spaces.Shared) {
		if space.Prefix != "" && strings.HasPrefix(strings.ToLower(folder.Mailbox)+string(space.Delim), strings.ToLower(space.Prefix)) {
			return nil, false, fmt.Errorf("%.100q is shared with other people, so mail is not filed there; forward it instead", folder.Mailbox)
		}
	}
	return folder, exists, nil
}

func (b *Box) create(folder string) error {
	b.listed = nil
	if err := b.client.Create(folder, nil).Wait(); err != nil {
		return fmt.Errorf("the folder %.100q could not be made: %w", folder, err)
	}
	_ = b.client.Subscribe(folder).Wait() // Without it, some programs do not show the folder.
	return nil
}

// Folders lists their names.
func (b *Box) Folders() (names []string, _ error) {
	folders, err := b.folders()
	for _, folder := range folders {
		names = append(names, folder.Mailbox)
	}
	slices.Sort(names)
	return names, err
}
