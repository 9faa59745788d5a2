package autorun

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"

	"baihu/internal/workspace"
)

// The saved listings only spare work, so they are not synced, and a file that is not whole is ignored.
// It holds the program's stamp, each listing before those below it, and a CRC-32.

// programStamp changes with an upgrade, which may take more names for autorun files.
func programStamp() []byte {
	path, _ := os.Executable()
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	return fmt.Appendln(nil, workspace.Inode(info), info.Size(), info.ModTime().UnixNano())
}

// load returns the saved listings, or an empty one.
func (s *scanner) load() *listing {
	data, _ := os.ReadFile(s.saved)
	if end := len(data) - crc32.Size; end > 0 && binary.BigEndian.Uint32(data[end:]) == crc32.ChecksumIEEE(data[:end]) {
		if listings, ours := bytes.CutPrefix(data[:end], s.program); ours && s.program != nil {
			if top := decodeListings(listings); top != nil {
				return top
			}
		}
	}
	return &listing{name: "."}
}

// saveIfWorthIt saves the listings of count directories once reading the changed ones costs about as much.
func (s *scanner) saveIfWorthIt(count int64) {
	const least, readsPerSave = 32, 100
	if s.unsaved.Load() < least+count/readsPerSave {
		return
	}
	s.unsaved.Store(0)
	data := s.top.encode(bytes.Clone(s.program))
	_ = os.WriteFile(s.saved, binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), 0o600)
}

func (l *listing) encode(data []byte) []byte {
	gitDir := int64(0)
	if l.isGitDir {
		gitDir = 1
	}
	for _, number := range [...]int64{l.stamp.Inode, l.stamp.Changed, gitDir, int64(len(l.autorun)), int64(len(l.subdirs))} {
		data = binary.BigEndian.AppendUint64(data, uint64(number))
	}
	data = append(append(data, l.name...), 0)
	for _, name := range l.autorun {
		data = append(append(data, name...), 0)
	}
	for _, sub := range l.subdirs {
		data = sub.encode(data)
	}
	return data
}

// decodeListings returns nil if data is not what encode gives.
func decodeListings(data []byte) *listing {
	d := listingDecoder{data: data, text: string(data)}
	if top := d.listing(); !d.failed && d.at == len(data) {
		return top
	}
	return nil
}

type listingDecoder struct {
	data []byte
	// text is data, for the names to share.
	text   string
	at     int
	failed bool
}

func (d *listingDecoder) number() int64 {
	if d.failed = d.failed || len(d.data)-d.at < 8; d.failed {
		return 0
	}
	d.at += 8
	return int64(binary.BigEndian.Uint64(d.data[d.at-8:]))
}

func (d *listingDecoder) name() string {
	length := bytes.IndexByte(d.data[d.at:], 0)
	if d.failed = d.failed || length <= 0; d.failed {
		return ""
	}
	d.at += length + 1
	return d.text[d.at-length-1 : d.at-1]
}

func (d *listingDecoder) listing() *listing {
	l := &listing{stamp: workspace.Stamp{Inode: d.number(), Changed: d.number()}, place: place{isGitDir: d.number() != 0}}
	autorun, subdirs := d.number(), d.number()
	for l.name = d.name(); autorun > 0 && !d.failed; autorun-- {
		l.autorun = append(l.autorun, d.name())
	}
	for ; subdirs > 0 && !d.failed; subdirs-- {
		l.subdirs = append(l.subdirs, d.listing())
	}
	return l
}
