package checkpoint

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"path"
	"slices"
	"strings"

	"baihu/internal/atomicfile"
	"baihu/internal/workspace"
)

// entry is a node with its content.
type entry struct {
	workspace.Node
	// hashes are those of a file's pieces, end to end. Node.Closed is set for a file that was left out.
	hashes string
}

// manifest is a scope of the workspace at one moment, in the order of [workspace.ComparePaths].
type manifest []entry

// unread returns the manifest of nodes, as yet without their content.
func unread(nodes []workspace.Node) manifest {
	m := make(manifest, len(nodes))
	for i, node := range nodes {
		m[i].Node = node
	}
	return m
}

// kept reports whether the entry can be made again from what is stored. nil stands for no entry.
func (e *entry) kept() bool {
	return e == nil || !e.Closed && e.Mode.Type()&^(fs.ModeDir|fs.ModeSymlink) == 0
}

func (e *entry) isUnstamped() bool { return e.Stamp == workspace.Stamp{} }

// isLeftover reports whether it is a half-written file.
func (e *entry) isLeftover() bool {
	return e.Mode.IsRegular() && atomicfile.IsTemporary(path.Base(e.Path))
}

// unknownMode marks a path that somebody changed after a crash, so that what the turn left there is not known.
const unknownMode = fs.ModeIrregular | fs.ModeTemporary

func (e *entry) isUnknown() bool { return e != nil && e.Mode == unknownMode }

func same(a, b *entry) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Mode == b.Mode && a.Closed == b.Closed && a.hashes == b.hashes && a.Target == b.Target && a.Size == b.Size
}

func (m manifest) find(path string) *entry {
	if i, found := slices.BinarySearchFunc(m, path, func(e entry, path string) int { return workspace.ComparePaths(e.Path, path) }); found {
		return &m[i]
	}
	return nil
}

// difference is a path that is not the same in two manifests. Either side may be nil.
type difference struct {
	path          string
	before, after *entry
}

// pairs visits every path of either manifest, in order.
func pairs(before, after manifest, visit func(difference)) {
	for len(before) > 0 || len(after) > 0 {
		var d difference
		order := len(after) - len(before)
		if len(before) > 0 && len(after) > 0 {
			order = workspace.ComparePaths(before[0].Path, after[0].Path)
		}
		if order <= 0 {
			d.path, d.before, before = before[0].Path, &before[0], before[1:]
		}
		if order >= 0 {
			d.path, d.after, after = after[0].Path, &after[0], after[1:]
		}
		visit(d)
	}
}

func differences(before, after manifest) (all []difference) {
	pairs(before, after, func(d difference) {
		if !same(d.before, d.after) {
			all = append(all, d)
		}
	})
	return all
}

// overlay returns a manifest that is as top for the paths that onTop picks, and as base for the rest.
func overlay(base, top manifest, onTop func(path string) bool) manifest {
	merged := make(manifest, 0, len(base))
	pairs(base, top, func(d difference) {
		e := d.before
		if onTop(d.path) {
			e = d.after
		}
		if e != nil {
			merged = append(merged, *e)
		}
	})
	return merged
}

// with returns the manifest with the after sides of some differences, which are in order, in place.
func (m manifest) with(edits []difference) manifest {
	var top manifest
	edited := make(map[string]bool, len(edits))
	for _, d := range edits {
		if edited[d.path] = true; d.after != nil {
			top = append(top, *d.after)
		}
	}
	return overlay(m, top, func(path string) bool { return edited[path] })
}

// pieceEntries is how many entries a piece of a manifest has on average.
const pieceEntries = 512

// endsPiece picks entries by their encoded paths, so that a change to a few files leaves the other pieces as they were.
func endsPiece(path []byte) bool { return crc32.ChecksumIEEE(path)%pieceEntries == 0 }

// cuts returns the paths that pieces end with. They do not keep the manifest in memory.
func (m manifest) cuts() (cuts []string) {
	var path []byte
	for i := range m {
		if path = appendText(path[:0], m[i].Path); endsPiece(path) {
			cuts = append(cuts, strings.Clone(m[i].Path))
		}
	}
	return cuts
}

// encode gives at least one piece.
func (m manifest) encode(piece func([]byte)) {
	out := encoder{piece: piece}
	out.add(m)
	out.end()
}

// encoder cuts a manifest that it is given in parts.
type encoder struct {
	piece func([]byte)
	// data is the piece that has been begun.
	data []byte
}

func (out *encoder) add(m manifest) {
	data := out.data
	for i := range m {
		e := &m[i]
		start := len(data)
		data = appendText(data, e.Path)
		last := endsPiece(data[start:])
		data = appendText(appendText(data, e.Target), e.hashes)
		closed := int64(0)
		if e.Closed {
			closed = 1
		}
		for _, number := range [...]int64{int64(e.Mode), closed, e.Size, e.Stamp.Inode, e.Stamp.Modified, e.Stamp.Changed} {
			data = binary.LittleEndian.AppendUint64(data, uint64(number))
		}
		if last {
			out.piece(data)
			data = data[:0]
		}
	}
	out.data = data
}

func (out *encoder) end() { out.piece(append(out.data, endOfManifest)) }

// endOfManifest is an empty path.
const endOfManifest = 0

func appendText(data []byte, text string) []byte {
	return append(binary.AppendUvarint(data, uint64(len(text))), text...)
}

var errDamaged = errors.New("a checkpoint is damaged")

// eachEntry decodes a piece.
func eachEntry(piece []byte, visit func(entry)) error {
	all := string(piece) // The entries' strings share it.
	for at := 0; at < len(piece) && piece[at] != endOfManifest; {
		var texts [3]string
		for i := range texts {
			length, n := binary.Uvarint(piece[at:])
			if n <= 0 || length > uint64(len(piece)-at-n) {
				return errDamaged
			}
			texts[i], at = all[at+n:at+n+int(length)], at+n+int(length)
		}
		var numbers [6]int64
		if len(piece)-at < 8*len(numbers) || len(texts[2])%sha256.Size != 0 {
			return errDamaged
		}
		for i := range numbers {
			numbers[i], at = int64(binary.LittleEndian.Uint64(piece[at:])), at+8
		}
		visit(entry{hashes: texts[2], Node: workspace.Node{
			Path: texts[0], Target: texts[1], Mode: fs.FileMode(numbers[0]), Closed: numbers[1] != 0, Size: numbers[2],
			Stamp: workspace.Stamp{Inode: numbers[3], Modified: numbers[4], Changed: numbers[5]},
		}})
	}
	return nil
}
