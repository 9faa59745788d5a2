package store

import (
	"fmt"

	"baihu/internal/hint"
)

// migrations[n] takes the schema from version n to n+1. One that has been released never changes.
// Times are Unix milliseconds.
var migrations = []string{
	conversationSchema + spendingSchema + actionSchema + grantSchema + inboxSchema + outboxSchema + pairingSchema + partSchema +
		recordSchema + channelSchema + assistantSchema + extensionSchema,
}

func (s *Store) migrate() error {
	var version int
	readVersion := func(t *tx) error {
		if _, err := t.row(columns{&version}, "PRAGMA user_version"); err != nil || version <= len(s.migrations) {
			return err
		}
		return hint.With(fmt.Errorf("%s has format %d, and this baihu knows only up to %d", s.path, version, len(s.migrations)),
			"it was written by a newer baihu; upgrade this one")
	}
	if err := s.read(readVersion); err != nil || version == len(s.migrations) {
		return err
	}
	return s.write(func(t *tx) error {
		// Another process may have done it meanwhile.
		if err := readVersion(t); err != nil {
			return err
		}
		for ; version < len(s.migrations); version++ {
			if err := t.script(s.migrations[version] + fmt.Sprintf("PRAGMA user_version = %d", version+1)); err != nil {
				return err
			}
		}
		return nil
	})
}
