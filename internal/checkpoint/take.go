package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"time"

	"baihu/internal/store"
	"baihu/internal/workspace"
)

const (
	// pieceBytes is the size of a file's pieces. A file that only grows keeps its earlier ones.
	pieceBytes = 1 << 20
	// batchBytes is how much new content is held before it is written.
	batchBytes = 8 << 20
	// Reading quickReadBytes costs less than finding the files in a large manifest. Opening one counts as openingBytes.
	quickReadBytes, openingBytes = 512 << 10, 16 << 10
)

// snapshot is a manifest whose last blobs are yet to be saved.
type snapshot struct {
	scope    workspace.Scope
	manifest manifest
	surveyed time.Time
	// id is the hashes of the manifest's pieces, or nil until it is saved. latest is the id that it was taken from.
	id, latest []byte

	db         store.Checkpoints
	blobs      []store.Blob
	blobsBytes int
}

// add keeps a copy of content, unless its hash is among known.
func (s *snapshot) add(content, known []byte) []byte {
	hash := sha256.Sum256(content)
	for candidate := range slices.Chunk(known, sha256.Size) {
		if bytes.Equal(candidate, hash[:]) {
			return candidate
		}
	}
	s.blobs, s.blobsBytes = append(s.blobs, store.Blob{Hash: hash[:], Content: bytes.Clone(content)}), s.blobsBytes+len(content)+128
	return hash[:]
}

// stored returns what is yet to be saved of the snapshot, which the caller saves.
func (s *snapshot) stored() store.Manifest {
	if s.id == nil {
		s.manifest.encode(func(piece []byte) { s.id = append(s.id, s.add(piece, s.latest)...) })
	}
	m := store.Manifest{ID: s.id, Blobs: s.blobs, Whole: s.scope == nil}
	s.blobs = nil
	return m
}

// survey returns what is in the snapshot's scope, and as much of the latest manifest as is worth loading.
func (c *Checkpoints) survey(s *snapshot) (nodes []workspace.Node, previous manifest, err error) {
	loadPrevious := func() (err error) {
		if s.latest, err = s.db.Latest(); err == nil {
			previous, err = load(s.db, s.latest, s.scope)
		}
		return err
	}
	if s.scope == nil {
		loaded := make(chan error, 1)
		go func() { loaded <- loadPrevious() }()
		nodes, err = c.workspace.Survey(s.scope)
		err = errors.Join(err, <-loaded)
		return nodes, previous, err
	}
	nodes, err = c.workspace.Survey(s.scope)
	var cost int64
	for _, node := range nodes {
		cost += node.Size + openingBytes
	}
	if err == nil && cost > quickReadBytes {
		err = loadPrevious()
	}
	return nodes, previous, err
}

// staleAfter is how long copying may take before the owner could well have edited something meanwhile.
const staleAfter = 500 * time.Millisecond

// takeFresh looks again after a long copy, which then costs little.
func (c *Checkpoints) takeFresh(ctx context.Context, db store.Checkpoints, scope workspace.Scope) (*snapshot, error) {
	s, err := c.take(ctx, db, scope)
	if err != nil || scope != nil || time.Since(s.surveyed) < staleAfter {
		return s, err
	}
	if err := db.Save(s.stored()); err != nil {
		return nil, err
	}
	return c.take(ctx, db, scope)
}

// take spares reading the files whose stamps are those of the latest manifest.
func (c *Checkpoints) take(ctx context.Context, db store.Checkpoints, scope workspace.Scope) (*snapshot, error) {
	s := &snapshot{db: db, scope: scope}
	nodes, previous, err := c.survey(s)
	if err != nil {
		return nil, err
	}
	s.manifest, s.surveyed = unread(nodes), time.Now()
	largest, unchanged := c.largestKept(nodes), len(previous) > 0 && scope == nil
	var buffer []byte
	pairs(previous, s.manifest, func(d difference) {
		switch e := d.after; {
		case err != nil || e == nil || !e.Mode.IsRegular():
		case e.Size > largest:
			e.Closed = true
		case d.before != nil && e.Stamp != (workspace.Stamp{}) && e.Node == d.before.Node:
			e.hashes = d.before.hashes
		case e.Size > 0:
			if buffer == nil {
				buffer = make([]byte, pieceBytes)
			}
			err = c.readFile(ctx, s, d, buffer)
		}
		unchanged = unchanged && d.before != nil && d.after != nil && *d.before == *d.after
	})
	if unchanged {
		s.id = s.latest
	}
	return s, err
}

// largestKept lowers the limit on a file's size as far as it takes for the workspace to fit in half of
// the storage, which leaves the other half for its history.
func (c *Checkpoints) largestKept(nodes []workspace.Node) int64 {
	var total int64
	for _, node := range nodes {
		if node.Size <= c.limits.FileBytes {
			total += node.Size
		}
	}
	if total <= c.limits.TotalBytes/2 {
		return c.limits.FileBytes
	}
	sizes := make([]int64, len(nodes))
	for i, node := range nodes {
		sizes[i] = node.Size
	}
	slices.Sort(sizes)
	total = 0
	first := slices.IndexFunc(sizes, func(size int64) bool { total += size; return total > c.limits.TotalBytes/2 })
	return sizes[first] - 1
}

// readFile stores d.after's content, or marks it as left out if it cannot be read.
func (c *Checkpoints) readFile(ctx context.Context, s *snapshot, d difference, buffer []byte) error {
	e := d.after
	file, err := c.workspace.OpenNode(e.Path)
	if e.Closed = err != nil; e.Closed {
		return nil
	}
	defer file.Close()
	var known, hashes []byte
	if d.before != nil {
		known = []byte(d.before.hashes)
	}
	content, size := io.LimitReader(file, e.Size), int64(0)
	for ctx.Err() == nil {
		n, err := io.ReadFull(content, buffer)
		if size += int64(n); n > 0 {
			hashes = append(hashes, s.add(buffer[:n], known)...)
		}
		if s.blobsBytes > batchBytes {
			if err := s.db.AddBlobs(s.blobs); err != nil {
				return err
			}
			s.blobs, s.blobsBytes = nil, 0
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			e.hashes, e.Size = string(hashes), size
			break
		}
		if e.Closed = err != nil; e.Closed {
			break
		}
	}
	return context.Cause(ctx)
}
