package checkpoint

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"slices"

	"baihu/internal/store"
	"baihu/internal/workspace"
)

// eachBlob visits the blobs that hashes name, and checks each against its hash.
func eachBlob(db store.Checkpoints, hashes []byte, visit func([]byte) error) error {
	for hash := range slices.Chunk(hashes, sha256.Size) {
		content, err := db.Blob(hash)
		if sum := sha256.Sum256(content); err == nil && !bytes.Equal(sum[:], hash) {
			err = errDamaged
		}
		if err == nil {
			err = visit(content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func copyContent(db store.Checkpoints, e *entry, to io.Writer) error {
	return eachBlob(db, []byte(e.hashes), func(piece []byte) error {
		_, err := to.Write(piece)
		return err
	})
}

// load returns what a stored manifest has of a scope.
func load(db store.Checkpoints, id []byte, scope workspace.Scope) (m manifest, err error) {
	if scope != nil {
		err = search(db, id, scope, "", "", &m)
		return m, err
	}
	m = make(manifest, 0, len(id)/sha256.Size*pieceEntries)
	err = eachBlob(db, id, func(piece []byte) (err error) {
		m, err = m.decode(piece)
		return err
	})
	return m, err
}

// search adds what a scope has of the pieces that lie between two paths. It halves them, and so reads few.
func search(db store.Checkpoints, id []byte, scope workspace.Scope, after, before string, found *manifest) error {
	if len(id) < sha256.Size || !scope.Reaches(after, before) {
		return nil
	}
	middle := len(id) / sha256.Size / 2 * sha256.Size
	piece, err := load(db, id[middle:middle+sha256.Size], workspace.Whole)
	if err != nil {
		return err
	}
	first, last := before, after
	if len(piece) > 0 {
		first, last = piece[0].Path, piece[len(piece)-1].Path
	}
	if err := search(db, id[:middle], scope, after, first, found); err != nil {
		return err
	}
	*found = append(*found, slices.DeleteFunc(piece, func(e entry) bool { return !scope.Has(e.Path) })...)
	return search(db, id[middle+sha256.Size:], scope, last, before, found)
}

// stored is a turn's two manifests.
type stored struct {
	db            store.Checkpoints
	before, after []byte
}

func storedTurn(db store.Checkpoints, turn string) (s stored, err error) {
	s.db = db
	s.before, s.after, err = db.Manifests(turn)
	return s, err
}

func (s stored) load(scope workspace.Scope) (before, after manifest, _ error) {
	before, beforeErr := load(s.db, s.before, scope)
	after, afterErr := load(s.db, s.after, scope)
	return before, after, errors.Join(beforeErr, afterErr)
}

// differences does not read the pieces that both manifests have, since those hold none.
func (s stored) differences() ([]difference, error) {
	before, after, err := stored{s.db, without(s.before, s.after), without(s.after, s.before)}.load(workspace.Whole)
	return differences(before, after), err
}

// without returns the hashes of id that other lacks.
func without(id, other []byte) (rest []byte) {
	shared := map[string]bool{}
	for hash := range slices.Chunk(other, sha256.Size) {
		shared[string(hash)] = true
	}
	for hash := range slices.Chunk(id, sha256.Size) {
		if !shared[string(hash)] {
			rest = append(rest, hash...)
		}
	}
	return rest
}
