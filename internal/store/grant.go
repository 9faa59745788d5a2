package store

import (
	"time"

	"baihu/internal/policy"
)

// Grant is a stored standing approval.
type Grant struct {
	ID        int64            `json:"id"`
	Workspace string           `json:"workspace"`
	Kind      policy.GrantKind `json:"kind"`
	Subject   string           `json:"subject"`
	Time      time.Time        `json:"time"`
}

func (g Grant) String() string { return policy.Grant{Kind: g.Kind, Subject: g.Subject}.String() }

// AddGrants stores standing approvals for a workspace.
func (s *Store) AddGrants(workspace string, grants []policy.Grant) error {
	return s.write(func(t *tx) error {
		for _, grant := range grants {
			err := t.exec("INSERT OR IGNORE INTO grants (workspace, kind, subject, time) VALUES (?, ?, ?, ?)",
				workspace, string(grant.Kind), grant.Subject, time.Now().UnixMilli())
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Granted reports whether a standing approval holds in a workspace.
func (s *Store) Granted(workspace string, grant policy.Grant) (bool, error) {
	return s.get(columns{new(int64)}, "SELECT id FROM grants WHERE workspace = ? AND kind = ? AND subject = ?", workspace, string(grant.Kind), grant.Subject)
}

// Grants lists the standing approvals of every workspace.
func (s *Store) Grants() ([]Grant, error) {
	return list(s, func(g *Grant) columns { return columns{&g.ID, &g.Workspace, &g.Kind, &g.Subject, timeColumn{&g.Time}} },
		"SELECT id, workspace, kind, subject, time FROM grants ORDER BY id")
}

// RevokeGrant removes a standing approval, and reports whether there was one with that ID.
func (s *Store) RevokeGrant(id int64) (found bool, err error) {
	err = s.write(func(t *tx) error {
		found, err = t.change("DELETE FROM grants WHERE id = ?", id)
		return err
	})
	return found, err
}
