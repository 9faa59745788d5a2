package filesearch

import (
	"bytes"
	"math"
	"strings"
)

// byteSet is the bytes that may stand at one place in a match.
type byteSet [256]bool

// commonBytes are those of code and prose, the commonest first. Each is taken to be a tenth rarer than the one before.
const commonBytes = " et\tarinso\n0l,cu.d()pf/mg=x\"h:1bv_y{}2ATSERIPOCNDLM-kw3F64UB85*[]79VG&!H'><W+;zXK%|qY\\jZQ`J#$@?^~"

// share estimates how much of a text is in the set.
func (s *byteSet) share() (share float64) {
	for b, isIn := range s {
		if rank := strings.IndexByte(commonBytes, byte(b)); isIn && rank >= 0 {
			share += 0.1 * math.Pow(0.91, float64(rank))
		} else if isIn {
			share += 0.001
		}
	}
	return min(share, 1)
}

// A shape is a run of bytes, each from its own set. A literal is one whose sets have one byte each.
type shape []byteSet

// share estimates at how many of a text's places it stands.
func (s shape) share() float64 {
	share := 1.0
	for i := range s {
		share *= s[i].share()
	}
	return share
}

func (s shape) fits(text []byte) bool {
	for i := range s {
		if !s[i][text[i]] {
			return false
		}
	}
	return true
}

// finder looks for a shape. It is safe for concurrent use.
type finder struct {
	shape
	// rare are the bytes of the place anchor, if they are few enough to be looked for one by one.
	rare   []byte
	anchor int
	// skips says how far the shape can move on when a byte stands at its end.
	skips [256]int
}

const maxRareBytes = 3

func newFinder(s shape) *finder {
	f, rarest := &finder{shape: s}, math.Inf(1)
	for b := range f.skips {
		f.skips[b] = len(s)
	}
	for at := range s {
		var members []byte
		for b, isIn := range s[at] {
			if isIn {
				members = append(members, byte(b))
			}
			if isIn && at < len(s)-1 {
				f.skips[b] = len(s) - 1 - at
			}
		}
		if share := s[at].share(); len(members) <= maxRareBytes && share < rarest {
			f.rare, f.anchor, rarest = members, at, share
		}
	}
	return f
}

func (f *finder) isIn(text []byte) bool {
	last := len(text) - len(f.shape)
	if last < 0 {
		return false
	}
	for _, b := range f.rare {
		for from := 0; from <= last; from++ {
			skipped := bytes.IndexByte(text[from+f.anchor:last+f.anchor+1], b)
			if skipped < 0 {
				break
			}
			if from += skipped; f.fits(text[from:]) {
				return true
			}
		}
	}
	for from := 0; f.rare == nil && from <= last; from += f.skips[text[from+len(f.shape)-1]] {
		if f.fits(text[from:]) {
			return true
		}
	}
	return false
}
