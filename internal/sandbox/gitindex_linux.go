package sandbox

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
)

// gitIndex is git's list of tracked files, parsed just far enough to change their flags.
type gitIndex struct {
	version    uint32
	hashSize   int
	entries    []indexEntry
	extensions []byte
}

type indexEntry struct {
	// head is the file's metadata and hash, and spelling its name as the index has it.
	head, spelling  []byte
	flags, extended uint16
	name            string
}

const (
	maxIndexBytes = 256 << 20
	// In an entry's flags.
	hasExtendedFlags = 0x4000
	// In its extended flags: git takes the file to be as the index says, and does not look.
	skipWorkTree = 0x4000
)

var errUnknownIndex = errors.New("the git index is damaged, split, or of an unknown version")

func parseIndex(data []byte) (*gitIndex, error) {
	if len(data) < 12+sha1.Size || string(data[:4]) != "DIRC" {
		return nil, errUnknownIndex
	}
	// Only the repository's settings name the hash, but with the wrong one the parts do not add up.
	for _, hashSize := range []int{sha1.Size, sha256.Size} {
		index := &gitIndex{version: binary.BigEndian.Uint32(data[4:]), hashSize: hashSize}
		body := data[12:max(12, len(data)-hashSize)]
		if index.version >= 2 && index.version <= 4 && index.parse(body, binary.BigEndian.Uint32(data[8:])) {
			return index, nil
		}
	}
	return nil, errUnknownIndex
}

func (x *gitIndex) parse(rest []byte, count uint32) bool {
	previous, nameBytes := "", 0
	for range count {
		entry, size := x.parseEntry(rest, previous)
		if nameBytes += len(entry.name); size == 0 || size > len(rest) || nameBytes > maxIndexBytes {
			return false
		}
		x.entries, previous, rest = append(x.entries, entry), entry.name, rest[size:]
	}
	for len(rest) >= 8 {
		size := 8 + uint64(binary.BigEndian.Uint32(rest[4:]))
		if size > uint64(len(rest)) || string(rest[:4]) == "link" {
			return false
		}
		// These two hold offsets, which no longer hold once an entry has grown. Both are optional.
		if kind := string(rest[:4]); kind != "EOIE" && kind != "IEOT" {
			x.extensions = append(x.extensions, rest[:size]...)
		}
		rest = rest[size:]
	}
	return len(rest) == 0
}

// parseEntry returns a size of 0 for what is no entry.
func (x *gitIndex) parseEntry(data []byte, previous string) (e indexEntry, size int) {
	const metadataSize, lengthMask = 40, 0xfff
	at := metadataSize + x.hashSize
	if len(data) < at+4 {
		return e, 0
	}
	e.head, e.flags = data[:at], binary.BigEndian.Uint16(data[at:])
	if at += 2; e.flags&hasExtendedFlags != 0 {
		e.extended, at = binary.BigEndian.Uint16(data[at:]), at+2
	}
	start, kept := at, 0
	if x.version == 4 {
		// A name is the one before, less a number of bytes, and then more.
		dropped := -1
		for more := true; more && at < len(data) && dropped <= len(previous); at++ {
			dropped, more = (dropped+1)<<7|int(data[at]&0x7f), data[at]&0x80 != 0
		}
		kept = len(previous) - dropped
	}
	length := bytes.IndexByte(data[at:], 0)
	if length < 0 || kept < 0 || min(kept+length, lengthMask) != int(e.flags&lengthMask) {
		return e, 0
	}
	e.name, e.spelling = previous[:kept]+string(data[at:at+length]), data[start:at+length]
	return e, at + length + x.padding(at+length)
}

func (x *gitIndex) padding(size int) int {
	if x.version == 4 {
		return 1
	}
	return 8 - size%8
}

func (x *gitIndex) encode() []byte {
	version := x.version
	if version < 4 {
		if version = 2; slices.ContainsFunc(x.entries, func(e indexEntry) bool { return e.extended != 0 }) {
			version = 3
		}
	}
	data := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte("DIRC"), version), uint32(len(x.entries)))
	for _, e := range x.entries {
		start := len(data)
		if data = append(data, e.head...); e.extended == 0 {
			data = binary.BigEndian.AppendUint16(data, e.flags&^hasExtendedFlags)
		} else {
			data = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(data, e.flags|hasExtendedFlags), e.extended)
		}
		data = append(data, e.spelling...)
		data = append(data, make([]byte, x.padding(len(data)-start))...)
	}
	data = append(data, x.extensions...)
	hash := sha1.New()
	if x.hashSize == sha256.Size {
		hash = sha256.New()
	}
	hash.Write(data)
	return hash.Sum(data)
}
