package checkpoint

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"slices"

	"baihu/internal/store"
	"baihu/internal/workspace"
)

// blobs gives content by its hash, or nil.
type blobs interface {
	Blob(hash []byte) ([]byte, error)
}

// eachBlob visits the blobs that hashes name, and checks each against its hash.
func eachBlob(db blobs, hashes []byte, visit func([]byte) error) error {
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
func load(db blobs, id []byte, scope workspace.Scope) (manifest, error) {
	return searcher{db, scope, map[string]excerpt{}}.load(id)
}

// searcher finds what manifests have of a scope. It reads a piece once, since they share most of theirs.
type searcher struct {
	db    blobs
	scope workspace.Scope
	read  map[string]excerpt
}

// excerpt is the paths that a piece begins and ends with, and its entries that are in the scope.
type excerpt struct {
	first, last string
	entries     manifest
}

func (s searcher) load(id []byte) (m manifest, err error) {
	if s.scope != nil {
		err = s.search(id, "", "", &m)
		return m, err
	}
	m = make(manifest, 0, len(id)/sha256.Size*pieceEntries)
	err = eachBlob(s.db, id, func(piece []byte) error {
		return eachEntry(piece, func(e entry) { m = append(m, e) })
	})
	return m, err
}

func (s searcher) excerpt(hash []byte) (x excerpt, err error) {
	x, read := s.read[string(hash)]
	if read {
		return x, nil
	}
	err = eachBlob(s.db, hash, func(piece []byte) error {
		return eachEntry(piece, func(e entry) {
			if x.first, x.last = cmp.Or(x.first, e.Path), e.Path; s.scope.Has(e.Path) {
				x.entries = append(x.entries, e)
			}
		})
	})
	if err == nil {
		s.read[string(hash)] = x
	}
	return x, err
}

// search adds what the scope has of the pieces that lie between two paths. It halves them, and so reads few.
func (s searcher) search(id []byte, after, before string, found *manifest) error {
	if len(id) < sha256.Size || !s.scope.Reaches(after, before) {
		return nil
	}
	middle := len(id) / sha256.Size / 2 * sha256.Size
	x, err := s.excerpt(id[middle : middle+sha256.Size])
	if err == nil {
		err = s.search(id[:middle], after, cmp.Or(x.first, before), found)
	}
	if err != nil {
		return err
	}
	*found = append(*found, x.entries...)
	return s.search(id[middle+sha256.Size:], cmp.Or(x.last, after), before, found)
}

// loadBoth returns what a span's two manifests have of a scope.
func loadBoth(db blobs, span store.Span, scope workspace.Scope) (before, after manifest, _ error) {
	both := searcher{db, scope, map[string]excerpt{}}
	before, beforeErr := both.load(span.Before)
	after, afterErr := both.load(span.After)
	return before, after, errors.Join(beforeErr, afterErr)
}

// loadUnlike leaves out the pieces that both manifests have, since those hold no difference.
func loadUnlike(db blobs, before, after []byte) (_, _ manifest, _ error) {
	return loadBoth(db, store.Span{Before: without(before, after), After: without(after, before)}, workspace.Whole)
}

func differencesOf(db store.Checkpoints, span store.Span) ([]difference, error) {
	before, after, err := loadUnlike(db, span.Before, span.After)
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
