// Package authority says who is acting, who will read the answer, and what they have. An authority is
// made once for a turn and never changes. Guests, groups, schedules and servers are narrower values of it.
package authority

import "slices"

// Level is how much the agent may do on its own. Any other value than these acts as ReadOnly.
type Level string

// The autonomy levels.
const (
	ReadOnly   Level = "readonly"
	Supervised Level = "supervised"
	Full       Level = "full"
)

// Acts reports whether the level permits any change at all.
func (l Level) Acts() bool { return l == Supervised || l == Full }

// Person is somebody whom the configuration names. The zero value is nobody.
type Person struct {
	Name    string
	IsOwner bool
	// Senders are their accounts at chat services.
	Senders []Sender
	// Addresses are their own, at which an outside tool reaches them.
	Addresses []string
}

// Rights are what the configuration gives. An approval can add a program or a host to them.
type Rights struct {
	Level           Level
	Programs, Hosts []string
	ActionsPerHour  int
}

// Limit takes something away, and no approval gives it back. Its zero value takes nothing.
type Limit struct {
	// Guest leaves only chatting, and Shared leaves nothing that is private.
	Guest, Shared bool
	ReadOnly      bool
	// NoGrants leaves the standing approvals out of account, and NoTasks forbids scheduling more than reminders.
	NoGrants, NoTasks bool
	// Helper is set once for each helper in a chain of them. Reader leaves only the public web.
	Helper, Reader bool
	// Hide lists paths, relative to the workspace, that cannot be read or changed.
	Hide []string
	// Unless one of these is nil, only what it lists is left. Hosts may be patterns.
	Tools, Programs, Hosts, Secrets []string
	// ActionsPerHour counts unless it is 0.
	ActionsPerHour int
}

// Authority is immutable. Its zero value is a guest's.
type Authority struct {
	origin Origin
	person Person
	rights Rights
	limits []Limit
}

// New is for front ends, which know who has signed in.
func New(origin Origin, person Person, rights Rights) Authority {
	person.Senders, rights.Programs, rights.Hosts = slices.Clone(person.Senders), slices.Clone(rights.Programs), slices.Clone(rights.Hosts)
	person.Addresses = slices.Clone(person.Addresses)
	return Authority{origin: origin, person: person, rights: rights}.Narrow(Limit{Guest: origin.Guest, Shared: origin.Shared, NoTasks: origin.From.Route == Schedule})
}

// Narrow is the only way to derive an authority. Every limit that was ever applied stays in force.
func (a Authority) Narrow(limits ...Limit) Authority {
	a.limits = slices.Clip(a.limits)
	for _, limit := range limits {
		for _, list := range []*[]string{&limit.Hide, &limit.Tools, &limit.Programs, &limit.Hosts, &limit.Secrets} {
			*list = slices.Clone(*list)
		}
		a.limits = append(a.limits, limit)
	}
	return a
}

func (a Authority) limited(by func(Limit) bool) bool { return slices.ContainsFunc(a.limits, by) }

// Limits returns all that have been applied, so that a helper can be given them after a restart.
func (a Authority) Limits() []Limit { return Authority{}.Narrow(a.limits...).limits }

// Depth is 0 unless it is a helper's, and 2 for a helper's helper.
func (a Authority) Depth() (depth int) {
	for _, l := range a.limits {
		if l.Helper {
			depth++
		}
	}
	return depth
}

// IsReader reports whether it has no files, memory, history or secrets.
func (a Authority) IsReader() bool { return a.limited(func(l Limit) bool { return l.Reader }) }

// Origin says where the turn came from.
func (a Authority) Origin() Origin { return a.origin }

// Name is that of the person who is acting.
func (a Authority) Name() string { return a.person.Name }

// OwnerActor is the owner's [Authority.Actor].
const OwnerActor = "owner"

// Actor tells the acting person's words and approvals from those of others in one conversation. Unlike a
// name, the configuration cannot hand it to somebody else.
func (a Authority) Actor() string {
	if a.person.IsOwner {
		return OwnerActor
	}
	return a.origin.Acting().String()
}

// Addresses are the acting person's own.
func (a Authority) Addresses() []string { return slices.Clone(a.person.Addresses) }

// IsGuest reports whether only chatting is left.
func (a Authority) IsGuest() bool {
	return a.person.Name == "" || a.limited(func(l Limit) bool { return l.Guest })
}

// IsOwner reports whether the owner is acting, whoever reads the answer.
func (a Authority) IsOwner() bool { return a.person.IsOwner && !a.IsGuest() }

// IsDemotedFrom reports whether the sender has ceased to be listed, or to be the owner.
func (a Authority) IsDemotedFrom(then Authority) bool {
	return a.IsGuest() && !then.IsGuest() || then.IsOwner() && !a.IsOwner()
}

// IsPrivate reports whether the person who is acting reads the answer alone.
func (a Authority) IsPrivate() bool {
	return !a.IsGuest() && !a.limited(func(l Limit) bool { return l.Shared })
}

// Level is the autonomy level that is left.
func (a Authority) Level() Level {
	if a.IsGuest() || a.limited(func(l Limit) bool { return l.ReadOnly || l.Reader }) {
		return ReadOnly
	}
	return a.rights.Level
}

// Programs are those that the configuration lists. A limit may still bar one.
func (a Authority) Programs() []string { return slices.Clone(a.rights.Programs) }

// Hosts are the patterns that the configuration lists, likewise.
func (a Authority) Hosts() []string { return slices.Clone(a.rights.Hosts) }

// UsesGrants reports whether standing approvals count.
func (a Authority) UsesGrants() bool { return !a.limited(func(l Limit) bool { return l.NoGrants }) }

// MakesTasks reports whether it may schedule tasks and commands.
func (a Authority) MakesTasks() bool { return !a.limited(func(l Limit) bool { return l.NoTasks }) }

// Hidden lists the paths that limits have hidden.
func (a Authority) Hidden() (paths []string) {
	for _, l := range a.limits {
		paths = append(paths, l.Hide...)
	}
	return paths
}

// ActionsPerHour is how full the owner's hourly budget may be for it to act.
func (a Authority) ActionsPerHour() int {
	least := a.rights.ActionsPerHour
	for _, l := range a.limits {
		if l.ActionsPerHour != 0 {
			least = min(least, l.ActionsPerHour)
		}
	}
	return least
}

func lacks(list []string, name string) bool { return list != nil && !slices.Contains(list, name) }

// BarsTool reports whether a limit leaves a tool out.
func (a Authority) BarsTool(name string) bool {
	return a.limited(func(l Limit) bool { return lacks(l.Tools, name) })
}

// BarsProgram reports whether a limit leaves a program out.
func (a Authority) BarsProgram(name string) bool {
	return a.limited(func(l Limit) bool { return lacks(l.Programs, name) })
}

// BarsSecret reports whether a limit leaves a stored secret out.
func (a Authority) BarsSecret(name string) bool {
	return a.limited(func(l Limit) bool { return lacks(l.Secrets, name) })
}

// BarsHost reports whether a limit has no pattern that matches.
func (a Authority) BarsHost(matches func(pattern string) bool) bool {
	return a.limited(func(l Limit) bool { return l.Hosts != nil && !slices.ContainsFunc(l.Hosts, matches) })
}
