package checkpoint

import (
	"bytes"
	"encoding/binary"

	"baihu/internal/store"
	"baihu/internal/workspace"
)

// forgiveRefreshes counts a git index as unchanged since the turn if it still stages the same things.
// A mere `git status` rewrites the file times in it.
func (p *planner) forgiveRefreshes(db store.Checkpoints) {
	read := func(e *entry) []byte {
		var content bytes.Buffer
		if e == nil || !e.Mode.IsRegular() || copyContent(db, e, &content) != nil {
			return nil
		}
		return staged(content.Bytes())
	}
	for _, d := range differences(p.after, p.now) {
		if gitDir := workspace.GitDirOf(d.path); gitDir != "" && d.path == gitDir+"/index" {
			if then := read(d.before); then != nil && bytes.Equal(then, read(d.after)) {
				*d.before = *d.after
			}
		}
	}
}

// The layout of an entry in versions 2 and 3 of git's index, with SHA-1 names.
const (
	indexHeaderBytes = 12
	modeAt, ownerAt  = 24, 28
	objectAt         = 40
	flagsAt          = 60
	extendedFlag     = 0x40
)

// staged returns the modes, objects, flags and paths in an index, or nil if it has another format.
func staged(index []byte) []byte {
	if len(index) < indexHeaderBytes || string(index[:7]) != "DIRC\x00\x00\x00" || index[7] != 2 && index[7] != 3 {
		return nil
	}
	all, rest := []byte{}, index[indexHeaderBytes:]
	for range binary.BigEndian.Uint32(index[8:]) {
		nameAt := flagsAt + 2
		if len(rest) > nameAt && rest[flagsAt]&extendedFlag != 0 {
			nameAt += 2
		}
		length := bytes.IndexByte(rest[min(nameAt, len(rest)):], 0)
		if length <= 0 || (nameAt+length+8)&^7 > len(rest) || min(length, 0xfff) != int(binary.BigEndian.Uint16(rest[flagsAt:])&0xfff) {
			return nil
		}
		all = append(append(all, rest[modeAt:ownerAt]...), rest[objectAt:nameAt+length+1]...)
		rest = rest[(nameAt+length+8)&^7:]
	}
	return all
}
