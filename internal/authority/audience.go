package authority

import (
	"errors"
	"slices"
)

// Audience says whose a stored thing is, such as a note or a conversation. It is one of the constants, or
// another person's sender. So it stays theirs however the configuration comes to name them.
type Audience string

// The audiences that are no one sender's.
const (
	Owner  Audience = ""
	Group  Audience = "group"
	Guests Audience = "guests"
)

// Audience is that of whatever the turn stores.
func (a Authority) Audience() Audience {
	switch {
	case a.IsGuest():
		return Guests
	case !a.IsPrivate():
		return Group
	case a.person.IsOwner:
		return Owner
	}
	return Audience(a.origin.Acting().String())
}

// Private lists the audiences whose things the turn may be shown. It is never nil.
func (a Authority) Private() []Audience {
	audiences := []Audience{}
	if !a.IsPrivate() {
		return audiences
	}
	if a.person.IsOwner {
		audiences = append(audiences, Owner)
	}
	for _, sender := range a.person.Senders {
		audiences = append(audiences, Audience(sender.String()))
	}
	return audiences
}

// ErrNotTheirs says that a turn would show a conversation to somebody who could not read it before.
var ErrNotTheirs = errors.New("it is private to somebody else")

// Join returns the authority that is left in a stored conversation. All that the turn adds stays there for
// its audience to read, and all that is there reaches the turn's.
func (a Authority) Join(stored Audience) (Authority, error) {
	switch {
	case stored == Guests:
		return a.Narrow(Limit{Guest: true}), nil
	case stored == Group && !a.IsGuest():
		return a.Narrow(Limit{Shared: true}), nil
	case slices.Contains(a.Private(), stored):
		return a, nil
	}
	return Authority{}, ErrNotTheirs
}
