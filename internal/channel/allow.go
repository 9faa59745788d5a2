package channel

import (
	"fmt"
	"strings"
)

// role is what a sender may do.
type role int

const (
	stranger role = iota
	guest
	listed
)

const everybody = "*"

// roleOf is the one rule of every allowlist (H1, H2, H3).
func (k Kind) roleOf(allowed []string, sender string) role {
	found := stranger
	for _, entry := range allowed {
		if entry == everybody {
			found = guest
		} else if sender != "" && k.ID(entry) == sender {
			return listed
		}
	}
	return found
}

// Flaws says what is wrong with an allowlist.
func (k Kind) Flaws(allowed []string) []string {
	advice := fmt.Sprintf("`baihu channel add %s` finds your ID, and the log shows that of each sender who is refused", k.Name)
	if len(allowed) == 0 {
		return []string{"the allowlist is empty, so nobody is admitted; " + advice}
	}
	var flaws []string
	for _, entry := range allowed {
		if entry != everybody && k.ID(entry) == "" {
			flaws = append(flaws, fmt.Sprintf("%q in the allowlist is not an ID and admits nobody, since a handle can change hands; %s", entry, advice))
		}
	}
	return flaws
}

// NumericID is [Kind.ID] for a service that numbers its users.
func NumericID(entry string) string {
	if strings.Trim(entry, "0123456789") != "" {
		return ""
	}
	return entry
}
