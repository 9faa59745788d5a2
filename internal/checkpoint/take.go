package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"baihu/internal/store"
	"baihu/internal/workspace"
)

const (
	// Reading quickReadBytes costs less than finding the files in a large manifest.
	quickReadBytes = 512 << 10
	// backlogBytes is the most that is copied while others wait, if it can be put off.
	backlogBytes = 32 << 20
)

// snapshot is a manifest whose last blobs are yet to be saved.
type snapshot struct {
	unsaved
	scope workspace.Scope
	// mayPutOff lets taking it fail with a [backlog].
	mayPutOff bool

	// manifest has only what was looked at again, if isPart is set.
	manifest manifest
	isPart   bool
	// opaque are the paths without a copy whose entries may stay the same though they change.
	opaque   []string
	surveyed time.Time
	mark     workspace.Mark
	// id is the hashes of the manifest's pieces. latest is the id that it was taken from.
	id, latest []byte
}

// unsaved are the blobs that are yet to go into a database.
type unsaved struct {
	db         store.Checkpoints
	blobs      []store.Blob
	blobsBytes int
}

// add keeps a copy of content, unless its hash is among known.
func (u *unsaved) add(content, known []byte) []byte {
	hash := sha256.Sum256(content)
	for candidate := range slices.Chunk(known, sha256.Size) {
		if bytes.Equal(candidate, hash[:]) {
			return candidate
		}
	}
	u.blobs, u.blobsBytes = append(u.blobs, store.Blob{Hash: hash[:], Content: bytes.Clone(content)}), u.blobsBytes+len(content)+blobOverhead
	return hash[:]
}

// Blob implements [blobs].
func (u *unsaved) Blob(hash []byte) ([]byte, error) {
	for _, blob := range slices.Backward(u.blobs) {
		if bytes.Equal(blob.Hash, hash) {
			return blob.Content, nil
		}
	}
	return u.db.Blob(hash)
}

func (s *snapshot) encode() {
	s.id = nil
	s.manifest.encode(func(piece []byte) { s.id = append(s.id, s.add(piece, s.latest)...) })
}

// stored returns what is yet to be saved of the snapshot, which the caller saves.
func (s *snapshot) stored() store.Manifest {
	m := store.Manifest{ID: s.id, Blobs: s.blobs, Whole: s.scope == nil}
	s.blobs = nil
	return m
}

func (s *snapshot) putsOff(files []difference) bool {
	return s.mayPutOff && costOf(files) > backlogBytes
}

func blank(db store.Checkpoints, scope workspace.Scope) snapshot {
	return snapshot{unsaved: unsaved{db: db}, scope: scope}
}

// take fills a snapshot in, from reports where they are enough.
func (c *Checkpoints) take(ctx context.Context, s snapshot) (_ *snapshot, err error) {
	if s.scope != nil {
		return c.scan(ctx, s)
	}
	followed := s
	if followed.latest, err = s.db.Latest(); err == nil {
		err = c.follow(ctx, &followed)
	}
	if errors.Is(err, errScan) {
		return c.scan(ctx, s)
	}
	return &followed, err
}

// scan looks at all that is in the snapshot's scope.
func (c *Checkpoints) scan(ctx context.Context, s snapshot) (*snapshot, error) {
	var mapped []string
	if s.scope == nil {
		c.tracker.Store(nil)
		mapped, _ = c.workspace.Watcher.Mapped()
	}
	_, s.mark, _ = c.workspace.Watcher.Since(0)
	found, previous, err := c.survey(&s)
	if err != nil {
		return nil, err
	}
	s.manifest, s.surveyed = unread(found.Nodes), time.Now()
	t := &tracker{scanned: s.surveyed, room: room{largest: c.largestKept(found.Nodes)}}
	if files := s.manifest.reuse(previous, t.room.largest); s.putsOff(files) {
		return nil, backlog{outline{s.latest, previous.cuts()}, files}
	} else if err := c.read(ctx, &s, files, s.db.AddBlobs); err != nil {
		return nil, err
	}
	if s.id = s.latest; s.scope != nil || len(previous) == 0 || !slices.Equal(previous, s.manifest) {
		s.encode()
	}
	if t.note(&s, found, mapped, c.limits) && s.scope == nil && s.mark != 0 {
		t.outline = outline{s.id, s.manifest.cuts()}
		c.tracker.Store(t)
	}
	return &s, nil
}

// survey returns what is in the snapshot's scope, and as much of the latest manifest as is worth loading.
func (c *Checkpoints) survey(s *snapshot) (found workspace.Findings, previous manifest, err error) {
	loadPrevious := func() (err error) {
		if s.latest, err = s.db.Latest(); err == nil {
			previous, err = load(s.db, s.latest, s.scope)
		}
		return err
	}
	if s.scope == nil {
		loaded := make(chan error, 1)
		go func() { loaded <- loadPrevious() }()
		found, err = c.workspace.Survey(s.scope)
		err = errors.Join(err, <-loaded)
		return found, previous, err
	}
	found, err = c.workspace.Survey(s.scope)
	var cost int64
	for _, node := range found.Nodes {
		cost += node.Size + openingBytes
	}
	if err == nil && cost > quickReadBytes {
		err = loadPrevious()
	}
	return found, previous, err
}

// reuse takes the content of the files whose stamps are as they were, and leaves out those that are too
// large. It returns the others, which have to be read.
func (m manifest) reuse(previous manifest, largest int64) (files []difference) {
	pairs(previous, m, func(d difference) {
		switch e := d.after; {
		case e == nil || !e.Mode.IsRegular():
		case e.Size > largest:
			e.Closed = true
		case d.before != nil && !e.isUnstamped() && e.Node == d.before.Node:
			e.hashes = d.before.hashes
		case e.Size > 0:
			files = append(files, d)
		}
	})
	return files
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
