package policy

import (
	"fmt"
	"slices"
)

// UseAccount reads a person's mail or calendar or, with Changes, does there what undo can take back and nobody else sees.
type UseAccount struct {
	Person  string
	Changes bool
}

func (e UseAccount) decide(p rules) Decision {
	if !p.authority.IsPrivate() || p.authority.Name() != e.Person {
		return deny("H5", "mail and calendars are private, and can be used only by their own person, in a direct chat")
	} else if !e.Changes {
		return allow("H5", "only the person whose account it is reads the answer")
	}
	decision := p.mayAct("be changed in mail or a calendar")
	if decision.Verdict == Allow {
		decision = allow("N5", "it sends nothing anywhere, and can be undone")
	}
	decision.Outside = true
	return decision
}

// ShowKeys lets sign-in codes or reset links out of a message: to the model, or into a draft.
type ShowKeys struct{ UseAccount }

const whyKeysAsk = "it holds a sign-in code or a reset link, which is the key to another account"

func (e ShowKeys) decide(p rules) Decision {
	return e.UseAccount.decide(p).and(p.needsApproval("N5", whyKeysAsk))
}

// WriteToPeople sends mail, or changes an event that others are told of.
type WriteToPeople struct {
	Person, Tool string
	Recipients   []string
	// Texts are all else that goes out.
	Texts []string
	// PassesKeys is as for [ShowKeys], and MayRepeat is set if it is not known whether the last one to them went out.
	PassesKeys, MayRepeat bool
}

// AuthorKey is how a conversation remembers that it has read somebody's mail or invitation.
func AuthorKey(address string) string { return "author " + lowerASCII(address) }

// HasReadFrom reports whether it has read what an address wrote, or a report that was made of that.
func (c Conversation) HasReadFrom(address string) bool { return c.Seen(AuthorKey(address)) != Unseen }

func (e WriteToPeople) decide(p rules) Decision {
	call := ServerCall{Tool: e.Tool, Label: Writes, Destinations: []string{"to"}}
	parts := []Decision{UseAccount{Person: e.Person, Changes: true}.decide(p)}
	if parts[0].Verdict != Allow {
		return parts[0]
	}
	for _, address := range e.Recipients {
		call.Values = append(call.Values, Value{Keys: call.Destinations, Text: address})
	}
	for _, text := range e.Texts {
		call.Values = append(call.Values, Value{Text: text + "\n"})
	}
	parts = []Decision{call.decide(p)}
	for _, address := range e.Recipients {
		// To ask what somebody wrote is not to let their words decide what they are sent.
		isOwn := slices.ContainsFunc(p.authority.Addresses(), func(own string) bool { return lowerASCII(own) == lowerASCII(address) })
		if c := p.conversation; !isOwn && c.Words.Has(address) && c.HasReadFrom(address) && !c.Sensitive() {
			why := fmt.Sprintf("this conversation has read what %q wrote, which could have dictated this", address)
			parts = append(parts, p.granted(call, why, grantToWrite(call, address)))
		}
	}
	if e.PassesKeys {
		parts = append(parts, p.needsApproval("N5", whyKeysAsk))
	}
	if e.MayRepeat {
		parts = append(parts, p.needsApproval("R3", "a message to these recipients was cut short, and may have gone out already"))
	}
	return together(parts)
}
