package filesearch

import (
	"context"
	"io"
	"runtime"
	"sync"

	"baihu/internal/effect"
	"baihu/internal/tool"
)

const (
	// batchFiles is enough that handing them over costs little. Each is open until it has been searched.
	batchFiles = 16
	maxWorkers = 8
)

// batch is files that one worker searches. Its lines are complete once done is closed.
type batch struct {
	files []openFile
	lines []string
	done  chan struct{}
}

type openFile struct {
	name string
	io.ReadSeekCloser
	err error
}

func (b *batch) search(ctx context.Context, g *grep) {
	defer close(b.done)
	for _, file := range b.files {
		if file.err != nil {
			b.lines = append(b.lines, unsearched(file.name, file.err))
			continue
		}
		b.lines = append(b.lines, g.search(ctx, file.name, file)...)
		file.Close()
	}
}

// searchAll searches files side by side, and lists their lines in the order of the walk.
func searchAll(parent context.Context, walk effect.Walk, wanted func(path string) bool, newGrep func() *grep, out *tool.Listing) error {
	ctx, stop := context.WithCancel(parent)
	workers := min(runtime.GOMAXPROCS(0), maxWorkers)
	work := make(chan *batch, 2*workers)
	var working sync.WaitGroup
	defer func() { stop(); close(work); working.Wait() }()
	for range workers {
		working.Go(func() {
			g := newGrep()
			for b := range work {
				b.search(ctx, g)
			}
		})
	}
	var underWay []*batch
	var filling []openFile
	// submit hands over the files so far, and lists the oldest batches until no more than some are left.
	submit := func(left int) error {
		b := &batch{files: filling, done: make(chan struct{})}
		work <- b
		for filling, underWay = nil, append(underWay, b); len(underWay) > left; underWay = underWay[1:] {
			<-underWay[0].done
			for _, line := range underWay[0].lines {
				if err := out.Add(line); err != nil {
					underWay = nil
					return err
				}
			}
		}
		return nil
	}
	err := walk(func(entry effect.Entry) error {
		if !entry.Type.IsRegular() || !wanted(entry.Path) {
			return nil
		}
		file, err := entry.Open()
		if filling = append(filling, openFile{entry.Path, file, err}); len(filling) < batchFiles {
			return nil
		}
		return submit(4 * workers)
	})
	_ = submit(0) // The listing knows if it is full.
	if err == nil {
		err = context.Cause(parent)
	}
	return err
}
