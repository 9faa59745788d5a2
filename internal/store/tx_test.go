package store

import (
	"strings"
	"testing"
)

func TestAPanicInAWriteIsRolledBackAlone(t *testing.T) {
	s, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	const add = "INSERT INTO actions (time) VALUES (?)"
	faulty := func(t *tx) error {
		_ = t.exec(add, 666)
		panic("a bug")
	}
	if err := s.write(faulty); err == nil || !strings.Contains(err.Error(), "a bug") {
		t.Errorf("alone, the write gave %v", err)
	}
	queued := s.enqueue(faulty)
	if err := s.exec(add, 1); err != nil || s.await(queued) == nil {
		t.Errorf("beside a faulty write, a sound one gave %v and the faulty one %v", err, s.await(queued))
	}
	var sum int
	if _, err := s.get(columns{&sum}, "SELECT sum(time) FROM actions"); err != nil || sum != 1 {
		t.Errorf("the sum of what is stored is %d (%v)", sum, err)
	}
}
