package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"slices"
)

// The layout of git's index. An entry starts with what lstat said of the file, then its object's name.
const (
	headerBytes                    = 12
	modeAt, ownerAt, nameAt        = 24, 28, 40
	assumeUnchanged, extendedFlags = 0x80, 0x40
)

// Index is git's list of what is staged.
type Index struct {
	data []byte
	// size is that of an object's name.
	size       int
	entries    []indexEntry
	extensions []byte
	edited     bool
}

// indexEntry points into the index: at its times, mode, object and flags.
type indexEntry struct {
	path   string
	fields []byte
	// spelling is the path as the index has it, without padding.
	spelling []byte
}

// ParseIndex returns nil if data is no index of version 2, 3 or 4. The index goes on using data.
func ParseIndex(data []byte) *Index {
	if len(data) < headerBytes || string(data[:7]) != "DIRC\x00\x00\x00" || data[7] < 2 || data[7] > 4 {
		return nil
	}
	for _, size := range []int{sha1.Size, sha256.Size} {
		if index := (&Index{data: data, size: size}); len(data) >= headerBytes+size && index.parse() {
			return index
		}
	}
	return nil
}

func (x *Index) parse() bool {
	flagsAt, previous := nameAt+x.size, ""
	rest := x.data[headerBytes : len(x.data)-x.size]
	for range binary.BigEndian.Uint32(x.data[8:]) {
		at := flagsAt + 2
		if len(rest) > at && rest[flagsAt]&extendedFlags != 0 {
			at += 2
		}
		if len(rest) <= at {
			return false
		}
		path, used := x.readPath(rest[at:], previous)
		spelling := rest[at : at+used]
		if x.data[7] < 4 {
			used = (at+used+7)&^7 - at
		}
		if path == "" || at+used > len(rest) || min(len(path), 0xfff) != int(binary.BigEndian.Uint16(rest[flagsAt:])&0xfff) {
			return false
		}
		x.entries, previous, rest = append(x.entries, indexEntry{path, rest[:at], spelling}), path, rest[at+used:]
	}
	x.extensions = rest
	return true
}

// maxPathBytes keeps version 4's shared prefixes from making a small index a large list.
const maxPathBytes = 4096

// readPath returns "" if it is malformed. In version 4 a path says how much of the one before to drop.
func (x *Index) readPath(data []byte, previous string) (path string, used int) {
	dropped := len(previous)
	if x.data[7] == 4 {
		dropped = -1
		for more := true; more && used < min(len(data), 3); used++ {
			dropped, more = (dropped+1)<<7|int(data[used]&0x7f), data[used]&0x80 != 0
		}
	}
	length := bytes.IndexByte(data[used:], 0)
	if length < 0 || dropped > len(previous) || len(previous)-dropped+length > maxPathBytes {
		return "", 0
	}
	return previous[:len(previous)-dropped] + string(data[used:used+length]), used + length + 1
}

// SameStaged reports whether two indexes differ at most in what lstat said, which `git status` refreshes.
func (x *Index) SameStaged(other *Index) bool {
	return x != nil && other != nil && slices.EqualFunc(x.entries, other.entries, func(a, b indexEntry) bool {
		return a.path == b.path && bytes.Equal(a.fields[modeAt:ownerAt], b.fields[modeAt:ownerAt]) && bytes.Equal(a.fields[nameAt:], b.fields[nameAt:])
	})
}

func (x *Index) find(path string) []byte {
	if i, found := slices.BinarySearchFunc(x.entries, path, func(e indexEntry, path string) int { return bytes.Compare([]byte(e.path), []byte(path)) }); found {
		return x.entries[i].fields
	}
	return nil
}

// Has reports whether anything is staged at a path.
func (x *Index) Has(path string) bool { return x.find(path) != nil }

// Stages reports whether a file's content is what is staged at its path.
func (x *Index) Stages(f File) bool {
	fields := x.find(f.Path)
	return fields != nil && slices.Contains(f.names(x.size), string(fields[nameAt:nameAt+x.size]))
}

// Overlook has git take what is now at a staged path for unchanged. info is nil if nothing is. A file is
// overlooked by its times, and so only until somebody edits it or git replaces it.
func (x *Index) Overlook(path string, info fs.FileInfo) {
	x.edit(path, func(fields []byte) {
		if info == nil || gitMode(info.Mode()) != binary.BigEndian.Uint32(fields[modeAt:]) || !putTimes(fields, info) {
			fields[nameAt+x.size] |= assumeUnchanged
		}
	})
}

// Notice has git look at a path again.
func (x *Index) Notice(path string) {
	x.edit(path, func(fields []byte) {
		clear(fields[:modeAt])
		clear(fields[ownerAt:nameAt])
		fields[nameAt+x.size] &^= assumeUnchanged
	})
}

func (x *Index) edit(path string, change func(fields []byte)) {
	if fields := x.find(path); fields != nil {
		before := bytes.Clone(fields)
		change(fields)
		x.edited = x.edited || !bytes.Equal(before, fields)
	}
}

// ErrIndexFormat says that the index is not one that can be edited.
var ErrIndexFormat = errors.New("git's index is damaged or split")

// Index returns nil if there is none that can be read.
func (r Repository) Index() *Index { return ParseIndex(r.read("index")) }

// EditIndex stores what change does to the index, under git's own lock.
func (r Repository) EditIndex(change func(*Index)) error {
	lock, err := r.Dir.OpenFile("index.lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	index := r.Index()
	if err = ErrIndexFormat; index != nil {
		change(index)
		err = index.writeTo(lock)
	}
	if err = errors.Join(err, lock.Close()); err == nil && index.edited {
		return r.Dir.Rename("index.lock", "index")
	}
	return errors.Join(err, r.Dir.Remove("index.lock"))
}

func (x *Index) writeTo(file *os.File) error {
	if !x.edited {
		return nil
	}
	body, sum := x.data[:len(x.data)-x.size], newHash(x.size)
	sum.Write(body)
	if _, err := file.Write(sum.Sum(body)); err != nil {
		return err
	}
	return file.Sync()
}
