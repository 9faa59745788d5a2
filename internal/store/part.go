package store

import "time"

// Part is the health of one part of the daemon.
type Part struct {
	Name    string    `json:"name"`
	Healthy bool      `json:"healthy"`
	Detail  string    `json:"detail"`
	Since   time.Time `json:"since"`
}

// SetParts replaces what is known of the daemon's parts.
func (s *Store) SetParts(parts []Part) error {
	return s.write(func(t *tx) error {
		err := t.exec("DELETE FROM parts")
		for _, p := range parts {
			if err == nil {
				err = t.exec("INSERT INTO parts (name, healthy, detail, since) VALUES (?, ?, ?, ?)", p.Name, p.Healthy, p.Detail, p.Since.UnixMilli())
			}
		}
		return err
	})
}

// Parts returns what a daemon last said of its parts. It may have died since.
func (s *Store) Parts() ([]Part, error) {
	return list(s, func(p *Part) columns { return columns{&p.Name, &p.Healthy, &p.Detail, timeColumn{&p.Since}} },
		"SELECT name, healthy, detail, since FROM parts ORDER BY name")
}
