package store

import "time"

// Pairing is the state of the gateway's pairing code.
type Pairing struct {
	// Code is "" if there is none.
	Code        string
	Expires     time.Time
	Failures    int
	LockedUntil time.Time
}

// UpdatePairing lets change alter the state while no other process or request can see it.
func (s *Store) UpdatePairing(change func(*Pairing)) error {
	return s.write(func(t *tx) error {
		var p Pairing
		_, err := t.row(columns{&p.Code, timeColumn{&p.Expires}, &p.Failures, timeColumn{&p.LockedUntil}},
			"SELECT code, expires, failures, locked_until FROM pairing")
		if err != nil {
			return err
		}
		change(&p)
		return t.exec("UPDATE pairing SET code = ?, expires = ?, failures = ?, locked_until = ?",
			p.Code, p.Expires.UnixMilli(), p.Failures, p.LockedUntil.UnixMilli())
	})
}

// Client describes a paired client.
type Client struct {
	ID     string    `json:"id"`
	Name   string    `json:"name"`
	Paired time.Time `json:"paired,omitzero"`
}

// AddClient notes a client's name.
func (s *Store) AddClient(c Client) error {
	return s.exec("INSERT OR REPLACE INTO clients (id, name, time) VALUES (?, ?, ?)", c.ID, c.Name, c.Paired.UnixMilli())
}

// Client describes the client with an ID, as far as anything is known of it.
func (s *Store) Client(id string) (Client, error) {
	c := Client{ID: id}
	_, err := s.get(columns{&c.Name, timeColumn{&c.Paired}}, "SELECT name, time FROM clients WHERE id = ?", id)
	return c, err
}
