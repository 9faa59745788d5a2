package policy

import (
	"testing"

	"baihu/internal/authority"
)

func TestH5LoginIsOpenOnlyToItsPersonInPrivate(t *testing.T) {
	origin, _ := ParseURL("https://bank.example")
	fill := FillPassword{Place{URL: origin, Approved: true}, Login{"bank", "ann", origin}}
	as := func(name string, limit authority.Limit) authority.Authority {
		return authority.New(authority.Origin{}, authority.Person{Name: name, IsOwner: name == "owner"}, authority.Rights{Level: Supervised}).Narrow(limit)
	}
	for name, row := range map[string]struct {
		authority.Authority
		want Verdict
	}{
		"her own chat": {as("ann", authority.Limit{}), Allow}, "the owner": {as("owner", authority.Limit{}), Deny},
		"a group": {as("ann", authority.Limit{Shared: true}), Deny}, "a helper with no secrets": {as("ann", authority.Limit{Secrets: []string{}}), Deny},
	} {
		if got := fill.decide(rules{authority: row.Authority, Level: Supervised}); got.Verdict != row.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}
