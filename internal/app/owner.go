package app

import (
	"context"

	"baihu/internal/audit"
	"baihu/internal/authority"
	"baihu/internal/config"
	"baihu/internal/gate"
	"baihu/internal/memory"
	"baihu/internal/policy"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// Administer records a change that the owner is about to make in person (R1). It needs no configuration, so
// that a broken one keeps nobody from revoking or erasing. So the target must hold nothing secret.
func Administer(ctx context.Context, db *store.Store, home string, by authority.Origin, what, target string) error {
	owner := authority.New(by, authority.Person{Name: config.Owner, IsOwner: true}, authority.Rights{})
	return gate.New(db, audit.New(db, home), nil, policy.Paths{}).Begin(gate.Caller{Authority: owner}).Administer(ctx, what, target)
}

// EraseConversation removes a conversation for good, with its saved outputs.
func EraseConversation(db *store.Store, home, name string) (found bool, _ error) {
	return memory.Memory{Store: db}.EraseConversation(name, func() error { return workspace.EraseOutputs(home, name) })
}
