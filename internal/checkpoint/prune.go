package checkpoint

import (
	"crypto/sha256"
	"slices"

	"baihu/internal/store"
	"baihu/internal/workspace"
)

// MaxChanges is how many turns can be undone at most.
const MaxChanges = 1000

// blobOverhead is about what the database adds to a blob.
const blobOverhead = 128

// prune drops the oldest changes once a limit is passed, and returns how many. It makes a quarter of the room free, so that
// it does not have to run after every turn.
func (c *Checkpoints) prune(db store.Checkpoints) (int, error) {
	size, count, err := db.Size()
	if err != nil || size <= c.limits.TotalBytes && count <= MaxChanges {
		return 0, err
	}
	changes, err := db.Changes()
	if err != nil {
		return 0, err
	}
	latest, err := db.Latest()
	if err != nil {
		return 0, err
	}
	m := marker{db: db, needed: map[string]int{}}
	if err := m.mark(latest); err != nil {
		return 0, err
	}
	// Each blob is marked with the newest change that needs it, which counts from 1.
	var dropped []string
	oldestKept := len(changes)
	for i, change := range changes {
		if m.age = i + 1; c.IsAlive(change.Turn) {
			m.age = 0
		}
		if m.age <= oldestKept {
			if err := m.markTurn(change.Turn); err != nil {
				return 0, err
			}
			if i > 0 && (m.bytes > c.limits.TotalBytes/4*3 || i >= MaxChanges/4*3) {
				oldestKept = min(oldestKept, i)
			}
		}
		if m.age > oldestKept {
			dropped = append(dropped, change.Turn)
		}
	}
	return len(dropped), db.Prune(dropped, func(hash []byte) bool {
		age, needed := m.needed[string(hash)]
		return needed && age <= oldestKept
	})
}

// marker finds the blobs that manifests need, and adds up their size.
type marker struct {
	db     store.Checkpoints
	age    int
	needed map[string]int
	bytes  int64
}

// need reports whether the blob was not needed by anything as new before.
func (m *marker) need(hash string, size int64) bool {
	age, known := m.needed[hash]
	if !known {
		m.bytes += size + blobOverhead
	}
	if known && age <= m.age {
		return false
	}
	m.needed[hash] = m.age
	return true
}

func (m *marker) markTurn(turn string) error {
	spans, err := m.db.Spans(turn)
	for i := 0; i < len(spans) && err == nil; i++ {
		err = m.mark(slices.Concat(spans[i].Before, spans[i].After))
	}
	return err
}

func (m *marker) mark(id []byte) error {
	for hash := range slices.Chunk(id, sha256.Size) {
		if !m.need(string(hash), pieceEntries*blobOverhead/4) {
			continue
		}
		entries, err := load(m.db, hash, workspace.Whole)
		if err != nil {
			return err
		}
		for _, e := range entries {
			for at, left := 0, e.Size; at < len(e.hashes); at, left = at+sha256.Size, left-pieceBytes {
				m.need(e.hashes[at:at+sha256.Size], min(left, pieceBytes))
			}
		}
	}
	return nil
}
