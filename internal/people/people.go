// Package people says who a sender is by the configuration, what authority that gives, and which chats are theirs alone.
package people

import (
	"slices"
	"strconv"

	"baihu/internal/authority"
	"baihu/internal/config"
	"baihu/internal/store"
)

// Directory is the people of one configuration.
type Directory struct {
	Config *config.Config
	Store  *store.Store
	// ChatIsSender lists the services on which a direct chat has the ID of its user.
	ChatIsSender []string
}

// Person returns nobody for a sender who is on no allowlist.
func (d Directory) Person(sender authority.Sender) authority.Person {
	name := config.Owner
	switch sender.Route {
	case authority.Terminal, authority.API, authority.Webhook, authority.OpenAI, authority.MCP, authority.Schedule:
	default:
		var listed bool
		if name, listed = d.Config.PersonOf(sender.Route, sender.ID); !listed {
			return authority.Person{}
		}
	}
	person := authority.Person{Name: name, IsOwner: name == config.Owner, Addresses: d.Config.AddressesOf(name)}
	for _, identity := range d.Config.IDsOf(name) {
		person.Senders = append(person.Senders, authority.Sender{Route: identity.Service, ID: identity.ID})
	}
	return person
}

// Authority is worked out when a turn starts, so that a message which has waited gains nothing that was revoked meanwhile.
func (d Directory) Authority(origin authority.Origin) authority.Authority {
	autonomy := d.Config.Autonomy
	return authority.New(origin, d.Person(origin.Acting()), authority.Rights{
		Level: authority.Level(autonomy.Level), Programs: autonomy.AllowedCommands, Hosts: d.Config.Network.AllowedHosts, ActionsPerHour: autonomy.MaxActionsPerHour,
	})
}

// DirectChats lists the chats that a sender's person reads alone, the last used first.
func (d Directory) DirectChats(of authority.Sender) (chats []store.Address, _ error) {
	person := d.Person(of)
	used, err := d.Store.DirectChats()
	for _, chat := range used {
		if slices.Contains(person.Senders, chat.From) {
			chats = append(chats, chat.Address)
		}
	}
	for _, sender := range person.Senders {
		if slices.Contains(d.ChatIsSender, sender.Route) {
			chats = append(chats, store.Address{Channel: sender.Route, Chat: sender.ID})
		}
	}
	return chats, err
}

// DefaultChat is where a person's results go when nothing says where. It is zero if no chat is known.
func (d Directory) DefaultChat(of authority.Sender) (store.Address, error) {
	chats, err := d.DirectChats(of)
	if len(chats) == 0 {
		return store.Address{}, err
	}
	return chats[0], err
}

// OriginOf is that of a job's run whose result goes to a chat. Any but its maker's own may be a group.
func (d Directory) OriginOf(job store.Job, to store.Address) (authority.Origin, error) {
	origin := authority.Origin{From: authority.Sender{Route: authority.Schedule, ID: strconv.FormatInt(job.ID, 10)}, Maker: job.From, Wording: job.Wording()}
	if to.Channel == "" {
		return origin, nil
	}
	chats, err := d.DirectChats(origin.Acting())
	origin.Shared = !slices.Contains(chats, to)
	return origin, err
}

// Disowned reports whether a job was made by someone whom the allowlist no longer names (H1).
func (d Directory) Disowned(job store.Job) bool { return d.Person(job.From).Name == "" }
