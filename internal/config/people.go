package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"baihu/internal/hint"
)

// Owner is the name of the person whose baihu this is.
const Owner = "owner"

// Identity is a person's account at a chat service. ID is spelt as the service spells a sender.
type Identity struct{ Service, ID string }

func (i Identity) String() string { return i.Service + ":" + i.ID }

func parseIdentity(text string) Identity {
	service, id, _ := strings.Cut(text, ":")
	return Identity{service, id}
}

// person is a [people.NAME] section.
type person struct{ ids, addresses []string }

// AddressesOf returns a person's own addresses.
func (c *Config) AddressesOf(name string) []string {
	if p := c.people[name]; p != nil {
		return slices.Concat(c.mailAddressesOf(name), p.addresses)
	}
	return c.mailAddressesOf(name)
}

// PersonOf says who a sender is. The first ID of each allowlist is [Owner], one under [people.NAME] is
// NAME, and any other is a person of its own, named SERVICE:ID. Someone who is on no allowlist, or is
// admitted only by "*", is nobody.
func (c *Config) PersonOf(service, id string) (name string, listed bool) {
	switch slices.Index(c.Channel(service).ids(), id) {
	case -1:
		return "", false
	case 0:
		return Owner, true
	}
	identity := Identity{service, id}.String()
	for name, p := range c.people {
		if slices.Contains(p.ids, identity) {
			return name, true
		}
	}
	return identity, true
}

// IDsOf returns every identity for which [Config.PersonOf] gives name, in the order of the allowlists.
func (c *Config) IDsOf(name string) (identities []Identity) {
	for _, channel := range c.channels {
		for _, id := range channel.ids() {
			if found, _ := c.PersonOf(channel.section.Name, id); found == name {
				identities = append(identities, Identity{channel.section.Name, id})
			}
		}
	}
	return identities
}

// ids returns the senders that the allowlist names, each once. "*" and handles name none.
func (c Channel) ids() (ids []string) {
	seen := map[string]bool{"": true}
	for _, entry := range c.Allowed {
		if id := c.section.ID(entry); entry != "*" && !seen[id] {
			ids, seen[id] = append(ids, id), true
		}
	}
	return ids
}

// peopleSchema is strict, since a key that was ignored would hand a person's things to someone else.
func (c *Config) peopleSchema() field {
	return field{name: "people", strict: true, entry: members(&c.people, person{}, func(p *person) field {
		return field{fields: []field{{name: "ids", into: &p.ids, check: c.identity}, {name: "addresses", into: &p.addresses}}}
	})}
}

func (c *Config) identity(text string) (string, error) {
	identity := parseIdentity(text)
	section := c.Channel(identity.Service).section
	if section.Name == "" {
		return "", errors.New("must be written SERVICE:ID with one of " + c.channelNames())
	}
	entry := strings.TrimSpace(identity.ID)
	if identity.ID = section.ID(entry); identity.ID == "" || entry == "*" {
		return "", fmt.Errorf("must be the ID of one sender on %s, as its allowlist takes it", section.Name)
	}
	return identity.String(), nil
}

// checkPeople finds what only the people and the allowlists together can show.
func (r *reading) checkPeople(people *node) {
	if people == nil || !people.isTable() {
		return
	}
	claimedBy := map[string]*node{}
	for _, section := range people.children {
		if err := checkPersonName(section.name); err != nil {
			r.fail(section, err)
		}
		for i, id := range r.config.people[section.name].ids {
			entry := section.get("ids").children[i]
			if other := claimedBy[id]; other != nil && other != section {
				r.fail(entry, hint.With(fmt.Errorf("%s is under both %s and %s", id, other.key(), section.key()), "an ID belongs to one person: take it out of one of them"))
			}
			claimedBy[id] = section
			r.checkListing(entry, section, parseIdentity(id))
		}
	}
}

func (r *reading) checkListing(entry, section *node, identity Identity) {
	channel := r.config.Channel(identity.Service)
	allowlist := joinKey([]string{"channels_config", identity.Service, channel.section.Allowlist})
	switch place := slices.Index(channel.ids(), identity.ID); {
	case place < 0:
		r.warn(entry, "%s under %s has no effect until it is in %s too", identity, section.key(), allowlist)
	case place == 0 && section.name != Owner:
		r.fail(entry, hint.With(fmt.Errorf("%s is under %s, but as the first ID in %s it is the owner's", identity, section.key(), allowlist),
			"if it is yours, move it to [people.%s]; if not, put your own ID first in %s", Owner, allowlist))
	}
}

// checkPersonName keeps a name from being taken for the owner's, or for that of someone who has only an ID.
func checkPersonName(name string) error {
	const longest = 32
	isOdd := func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && r != '-' && r != '_'
	}
	switch {
	case name == "" || utf8.RuneCountInString(name) > longest || strings.ContainsFunc(name, isOdd):
		return fmt.Errorf("the name %.40q under people must be 1 to %d letters, digits, - and _", name, longest)
	case name != Owner && strings.EqualFold(name, Owner):
		return hint.With(fmt.Errorf("people.%s would be someone other than the owner", name), "write [people.%s], or choose another name", Owner)
	}
	return nil
}
