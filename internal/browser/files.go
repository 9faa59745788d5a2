package browser

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// MaxFileBytes is the most that is downloaded or uploaded at once.
const MaxFileBytes = 64 << 20

const (
	downloadFolder  = "downloads"
	downloadTimeout = 10 * time.Minute
	// maxDownloads is how many wait in the scratch area to be taken.
	maxDownloads = 4
)

type download struct {
	id, name string
	// done is set when it is complete, or has failed.
	done    bool
	failure error
}

func (b *Browser) track(e event) {
	i := slices.IndexFunc(b.downloads, func(d *download) bool { return d.id == e.GUID })
	switch {
	case i < 0 && e.State == "":
		if len(b.downloads) == maxDownloads {
			oldest := b.downloads[0].id
			b.downloads = b.downloads[1:]
			go b.discard(oldest)
		}
		b.downloads = append(b.downloads, &download{id: e.GUID, name: e.SuggestedFilename})
		b.note("the page offers the file %s; the action download with no ref saves it", b.quoted(e.SuggestedFilename))
	case i < 0 || b.downloads[i].done:
	case e.ReceivedBytes > MaxFileBytes:
		b.downloads[i].done, b.downloads[i].failure = true, fmt.Errorf("the file is over %d MiB, which is the most", MaxFileBytes>>20)
		b.send("", "Browser.cancelDownload", b.inProfile(params{"guid": e.GUID}))
	case e.State == "canceled":
		b.downloads[i].done, b.downloads[i].failure = true, errors.New("the download failed")
	case e.State == "completed":
		b.downloads[i].done = true
	}
}

func (b *Browser) discard(id string) {
	_ = b.call(b.alive, "Browser.cancelDownload", b.inProfile(params{"guid": id}), nil) // It may be complete.
	_ = b.home.Remove(filepath.Join(downloadFolder, id))
}

// Download returns the file that begin makes a page offer, or with a nil begin the latest that one has offered.
func (b *Browser) Download(ctx context.Context, begin func() error) (name string, _ []byte, _ error) {
	latest := func() *download {
		if len(b.downloads) == 0 {
			return nil
		}
		return b.downloads[len(b.downloads)-1]
	}
	d := read(b, latest)
	if before := d; begin != nil {
		if err := begin(); err != nil {
			return "", nil, err
		}
		if !b.await(ctx, answerTimeout, func() bool { d = latest(); return d != before }) {
			d = nil
		}
	}
	if d == nil {
		return "", nil, errors.New("the page has offered no file; web_fetch can save what a link shows")
	} else if !b.await(ctx, downloadTimeout, func() bool { return d.done }) {
		return "", nil, errors.New("the download did not finish")
	}
	b.update(func() {
		b.downloads = slices.DeleteFunc(b.downloads, func(other *download) bool { return other == d })
		b.notes = slices.DeleteFunc(b.notes, func(note string) bool { return strings.HasPrefix(note, "the page offers") })
	})
	defer b.discard(d.id)
	if d.failure != nil {
		return "", nil, d.failure
	}
	file, err := b.home.OpenFile(filepath.Join(downloadFolder, d.id), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes))
	return b.options.Redact(d.name), data, err
}

// chooser is a page's request for a file.
type chooser struct {
	frame string
	node  int
}

// Upload gives a copy of a file to a file field, or to a button that asks for one.
func (b *Browser) Upload(ctx context.Context, c Control, name string, data []byte) error {
	copied := filepath.Join("uploads", rand.Text(), filepath.Base(name))
	if err := errors.Join(b.home.MkdirAll(filepath.Dir(copied), 0o700), b.home.WriteFile(copied, data, 0o600)); err != nil {
		return err
	}
	files := params{"files": []string{filepath.Join(b.home.Name(), copied)}}
	var field evaluated
	if err := b.use(ctx, c, &field, "fileField"); err != nil {
		return err
	} else if field.Result.ObjectID != "" {
		files["objectId"] = field.Result.ObjectID
	} else {
		b.update(func() { b.chooser = nil })
		if err := b.Click(ctx, c, ""); err != nil {
			return err
		}
		// Another frame's request would take the file to a site that was not approved.
		if !b.await(ctx, restTimeout, func() bool { return b.chooser != nil && b.chooser.frame == c.frame.id }) {
			return fmt.Errorf("ref %d does not take a file", c.Ref)
		}
		files["backendNodeId"] = read(b, func() int { return b.chooser.node })
	}
	if err := b.ask(ctx, c.frame.session, "DOM.setFileInputFiles", files, nil); err != nil {
		return err
	}
	return b.settle(ctx)
}
