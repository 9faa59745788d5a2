package checkpoint

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"baihu/internal/store"
	"baihu/internal/workspace"
)

const (
	// pieceBytes is the size of a file's pieces. A file that only grows keeps its earlier ones.
	pieceBytes = 1 << 20
	// batchBytes is how much new content a reader holds before it is written.
	batchBytes = 4 << 20
	// openingBytes is how much could be read in the time that opening a file takes.
	openingBytes = 16 << 10
	// maxReaders keep the database, which has one writer, busy.
	maxReaders = 3
)

func costOf(files []difference) (cost int64) {
	for _, d := range files {
		cost += d.after.Size + openingBytes
	}
	return cost
}

// read stores the content of the after sides of some files, which are in order. What save is not
// given on the way is left in the snapshot.
func (c *Checkpoints) read(ctx context.Context, s *snapshot, files []difference, save func([]store.Blob) error) error {
	const run = 16 // Neighbours share a folder.
	var (
		next    atomic.Int64
		workers sync.WaitGroup
	)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	readers := make([]reader, min(maxReaders, runtime.GOMAXPROCS(0)+1, (len(files)+run-1)/run))
	for i := range readers {
		r := &readers[i]
		r.save, r.opener, r.copied = save, workspace.Opener{Workspace: c.workspace}, &c.copied
		workers.Go(func() {
			defer r.opener.Close()
			for ctx.Err() == nil {
				start := min(int(next.Add(run))-run, len(files))
				if start == len(files) {
					return
				}
				for _, d := range files[start:min(start+run, len(files))] {
					if err := r.read(ctx, d); err != nil {
						fail(err)
					}
				}
			}
		})
	}
	workers.Wait()
	for _, r := range readers {
		s.blobs = append(s.blobs, r.blobs...)
	}
	return context.Cause(ctx)
}

type reader struct {
	unsaved
	save   func([]store.Blob) error
	opener workspace.Opener
	buffer []byte
	copied *atomic.Int64
}

// read stores d.after's content, or marks it as left out if it cannot be read.
func (r *reader) read(ctx context.Context, d difference) error {
	e := d.after
	r.copied.Add(openingBytes)
	file, err := r.opener.Open(e.Path)
	if e.Closed = err != nil; e.Closed {
		return nil
	}
	defer file.Close()
	var known, hashes []byte
	if d.before != nil {
		known = []byte(d.before.hashes)
	}
	if need := min(e.Size, pieceBytes); int64(len(r.buffer)) < need {
		r.buffer = make([]byte, min(2*need, pieceBytes))
	}
	for size := int64(0); ctx.Err() == nil; {
		n, err := io.ReadFull(file, r.buffer[:min(e.Size-size, pieceBytes)])
		if size += int64(n); n > 0 {
			hashes = append(hashes, r.add(r.buffer[:n], known)...)
			r.copied.Add(int64(n))
		}
		if r.blobsBytes > batchBytes {
			if err := r.save(r.blobs); err != nil {
				return err
			}
			r.blobs, r.blobsBytes = nil, 0
		}
		if size == e.Size || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			e.hashes, e.Size = string(hashes), size
			break
		}
		if e.Closed = err != nil; e.Closed {
			break
		}
	}
	return nil
}
