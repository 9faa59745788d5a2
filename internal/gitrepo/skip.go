package gitrepo

import "encoding/binary"

// skipWorkTree is in the first byte of an entry's extended flags. Git then takes the file to be as
// staged, and neither looks at it nor writes it.
const skipWorkTree = 0x40

// Skipped returns the paths that git is told to leave alone.
func (x *Index) Skipped() map[string]bool {
	skipped := map[string]bool{}
	for _, e := range x.entries {
		if extended := e.fields[nameAt+x.size+2:]; len(extended) > 0 && extended[0]&skipWorkTree != 0 {
			skipped[e.path] = true
		}
	}
	return skipped
}

// Skipping returns a copy of the index's file in which git leaves alone just the paths that skip picks.
func (x *Index) Skipping(skip func(path string) bool) ([]byte, error) {
	data, flagsAt := append(make([]byte, 0, len(x.data)), x.data[:headerBytes]...), nameAt+x.size
	if data[7] < 4 {
		data[7] = 2
	}
	for _, e := range x.entries {
		var extended [2]byte
		copy(extended[:], e.fields[flagsAt+2:])
		if extended[0] &^= skipWorkTree; skip(e.path) {
			extended[0] |= skipWorkTree
		}
		start := len(data)
		data = append(data, e.fields[:flagsAt+2]...)
		if data[start+flagsAt] &^= extendedFlags; extended != [2]byte{} {
			data[start+flagsAt] |= extendedFlags
			data[7] = max(data[7], 3)
			data = append(data, extended[:]...)
		}
		if data = append(data, e.spelling...); data[7] < 4 {
			data = append(data, make([]byte, -(len(data)-start)&7)...)
		}
	}
	for rest := x.extensions; len(rest) > 0; {
		if len(rest) < 8 || 8+uint64(binary.BigEndian.Uint32(rest[4:])) > uint64(len(rest)) || string(rest[:4]) == "link" {
			return nil, ErrIndexFormat
		}
		extension := rest[:8+binary.BigEndian.Uint32(rest[4:])]
		// These two hold offsets, which no longer hold once an entry has grown. Both are optional.
		if kind := string(rest[:4]); kind != "EOIE" && kind != "IEOT" {
			data = append(data, extension...)
		}
		rest = rest[len(extension):]
	}
	sum := newHash(x.size)
	sum.Write(data)
	return sum.Sum(data), nil
}
