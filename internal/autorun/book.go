package autorun

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"

	"baihu/internal/hint"
)

const bookFile = "held.json"

// book is what the guard remembers from one command to the next.
type book struct {
	Held   []Held `json:"held"`
	LastID int    `json:"last_id"`
	// Displaced are versions of the owner's that commands have removed or replaced, and so may bring back.
	Displaced []version `json:"displaced"`

	// stored is the book as it was last read or written.
	stored string
}

// version stands for a file's path, content and the part of its mode that git keeps.
type version string

func versionOf(path string, it item) version {
	if !it.Exists {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %t %t %s", filepath.ToSlash(path), it.isLink(), it.Mode&0o100 != 0, it.Content))
	return version(hex.EncodeToString(sum[:]))
}

const maxDisplaced = 2000

func (b *book) displace(v version) {
	b.Displaced = append(slices.DeleteFunc(b.Displaced, func(known version) bool { return known == v }), v)
	b.Displaced = b.Displaced[max(0, len(b.Displaced)-maxDisplaced):]
}

func (b *book) holds(v version) bool {
	return slices.ContainsFunc(b.Held, func(h Held) bool { return h.Version == v })
}

// add gives an entry its ID. A version that is held again keeps the one that it had.
func (b *book) add(h Held) Held {
	if i := slices.IndexFunc(b.Held, func(known Held) bool { return known.Version == h.Version }); i >= 0 {
		h.ID = b.Held[i].ID
		b.Held = slices.Delete(b.Held, i, i+1)
	} else {
		b.LastID++
		h.ID = b.LastID
	}
	b.Held = append(b.Held, h)
	return h
}

func (b *book) markStaged(v version) {
	for i := range b.Held {
		b.Held[i].Staged = b.Held[i].Staged || b.Held[i].Version == v
	}
}

// withPaths returns the book with its paths converted, since JSON would alter one that is not UTF-8.
func (b book) withPaths(convert func(string) string) book {
	b.Held = slices.Clone(b.Held)
	for i := range b.Held {
		b.Held[i].Path = convert(b.Held[i].Path)
	}
	return b
}

func (b book) encode() string {
	data, _ := json.Marshal(b.withPaths(url.PathEscape)) // It holds only text and numbers.
	return string(data)
}

func (g *Guard) readBook() (b book, _ error) {
	if _, err := g.readState(bookFile, &b); err != nil {
		return book{}, hint.With(fmt.Errorf("%s cannot be read: %w", filepath.Join(g.StateDir, bookFile), err),
			"check the workspace's instruction files for changes that you did not make, and then move it away; what was held stays in the folder held beside it")
	}
	b = b.withPaths(func(escaped string) string { path, _ := url.PathUnescape(escaped); return path })
	b.stored = b.encode()
	return b, nil
}

// writeBook stores a book that has changed.
func (g *Guard) writeBook(b *book) error {
	encoded := b.encode()
	if encoded == b.stored {
		return nil
	}
	if b.stored == "" {
		return nil // It could not be read, which has been reported, and must not be overwritten.
	}
	b.stored = encoded
	return g.writeState(bookFile, json.RawMessage(encoded))
}
