package store

import (
	"encoding/binary"
	"errors"
)

// This file reads SQLite's pages, as https://www.sqlite.org/fileformat.html describes them.

// The first byte of a b-tree page.
const (
	indexInterior = 2
	tableInterior = 5
	indexLeaf     = 10
	tableLeaf     = 13
)

// maxPages is the size below which an overflow page, which starts with a page number, cannot start like a b-tree page.
const maxPages = indexInterior << 24

var errBadPage = errors.New("a page of the database is damaged")

// span is a stretch of a page.
type span struct{ from, to int }

// spill is the part of a row that goes on in a chain of overflow pages.
type spill struct{ first, size int }

func uint16At(page []byte, at int) int { return int(binary.BigEndian.Uint16(page[at:])) }
func uint32At(page []byte, at int) int { return int(binary.BigEndian.Uint32(page[at:])) }

// varintAt returns a number and where it ends, which is beyond the page if it is cut off.
func varintAt(page []byte, at int) (value, end int) {
	for end = at; end < len(page); end++ {
		if value = value<<7 | int(page[end]&0x7f); page[end] < 0x80 || end == at+8 {
			break
		}
	}
	return value, end + 1
}

// readTreePage returns the unused spans of a page that is not free, and the spills of its rows. An overflow
// page has neither. Every byte must be accounted for, so that nothing in use is taken for unused.
func readTreePage(page []byte) (unused []span, spills []spill, _ error) {
	kind, header := page[0], 8
	switch kind {
	case indexInterior, tableInterior:
		header = 12
	case indexLeaf, tableLeaf:
	default:
		return nil, nil, nil
	}
	gap := span{header + 2*uint16At(page, 3), uint16At(page, 5)}
	if gap.from > gap.to || gap.to > len(page) {
		return nil, nil, errBadPage
	}
	unused = append(unused, gap)
	accounted := gap.to + int(page[7]) // The second is the count of fragments too small to hold anything.
	for at, floor := uint16At(page, 1), gap.to; at != 0; at = uint16At(page, at) {
		if at < floor || at+4 > len(page) {
			return nil, nil, errBadPage
		}
		if floor = at + uint16At(page, at+2); floor < at+4 || floor > len(page) {
			return nil, nil, errBadPage
		}
		unused, accounted = append(unused, span{at + 4, floor}), accounted+floor-at
	}
	for pointer := header; pointer < gap.from; pointer += 2 {
		start := uint16At(page, pointer)
		end, spilled := readCell(page, start+header-8)
		if start < gap.to || end <= start || end > len(page) {
			return nil, nil, errBadPage
		}
		if accounted += max(end-start, 4); spilled > 0 {
			spills = append(spills, spill{uint32At(page, end-4), spilled})
		}
	}
	if accounted != len(page) {
		return nil, nil, errBadPage
	}
	return unused, spills, nil
}

// readCell returns where a cell ends, and how many of its bytes are in overflow pages. at is after any child's number.
func readCell(page []byte, at int) (end, spilled int) {
	size, end := varintAt(page, at)
	least, most := (len(page)-12)*32/255-23, (len(page)-12)*64/255-23
	switch page[0] {
	case tableInterior:
		return end, 0
	case tableLeaf:
		_, end = varintAt(page, end)
		most = len(page) - 35
	}
	if size <= most {
		return end + size, 0
	}
	local := least + (size-least)%(len(page)-4)
	if local > most {
		local = least
	}
	return end + local + 4, size - local
}
