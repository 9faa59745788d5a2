package checkpoint

import (
	"crypto/sha256"
	"slices"

	"baihu/internal/workspace"
)

// outline is a stored manifest, of which a part can be read and replaced without reading the rest.
type outline struct {
	id []byte
	// cuts are the paths that its pieces end with, but for the last piece.
	cuts []string
}

// hash returns none for the one piece of a workspace that has no manifest yet.
func (o outline) hash(piece int) []byte {
	return o.id[piece*sha256.Size : min(len(o.id), (piece+1)*sha256.Size)]
}

// reaches reports whether a piece may have a path that is in the trees.
func (o outline) reaches(piece int, trees workspace.Trees) bool {
	if piece > 0 {
		trees = trees.From(o.cuts[piece-1])
	}
	return len(trees) > 0 && (piece == len(o.cuts) || workspace.ComparePaths(trees[0], o.cuts[piece]) <= 0)
}

// revision is the replacing of some trees in an outline.
type revision struct {
	outline
	trees workspace.Trees
	// pieces are those that the trees reach, and old is their entries in the trees.
	pieces map[int]manifest
	old    manifest
}

func (o outline) revise(from blobs, trees workspace.Trees) (*revision, error) {
	r := &revision{outline: o, trees: trees, pieces: map[int]manifest{}}
	for i := range len(o.cuts) + 1 {
		// That includes the piece after one whose last entry is replaced, which may then run on into it.
		if !o.reaches(i, trees) {
			continue
		}
		piece, err := load(from, o.hash(i), workspace.Whole)
		if err != nil {
			return nil, err
		}
		r.pieces[i] = piece
		for _, e := range piece {
			if trees.Has(e.Path) {
				r.old = append(r.old, e)
			}
		}
	}
	return r, nil
}

// with returns the outline that has entries in the trees' place, cut as encoding all of it would. The
// new pieces go to the snapshot.
func (r *revision) with(entries manifest, s *snapshot) (revised outline) {
	revised.cuts = make([]string, 0, len(r.cuts))
	out := encoder{piece: func(piece []byte) { revised.id = append(revised.id, s.add(piece, r.id)...) }}
	for i := range len(r.cuts) + 1 {
		old, isReached := r.pieces[i]
		isLast := i == len(r.cuts)
		if !isReached {
			if revised.id = append(revised.id, r.hash(i)...); !isLast {
				revised.cuts = append(revised.cuts, r.cuts[i])
			}
			continue
		}
		count := slices.IndexFunc(entries, func(e entry) bool { return !isLast && workspace.ComparePaths(e.Path, r.cuts[i]) > 0 })
		if count < 0 {
			count = len(entries)
		}
		merged := overlay(old, entries[:count], r.trees.Has)
		entries, revised.cuts = entries[count:], append(revised.cuts, merged.cuts()...)
		if out.add(merged); isLast {
			out.end()
		}
	}
	return revised
}
