package filesearch

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// sieve rules out text that a regular expression cannot match. Looking for a shape is some hundred times
// quicker than running the expression. One of its shapes is in every match; with none, nothing is ruled out.
type sieve []*finder

const (
	// maxShapes keeps the passes over the text cheaper than the expression.
	maxShapes     = 32
	maxShapeBytes = 64
)

func newSieve(pattern string) (s sieve) {
	if parsed, err := syntax.Parse(pattern, syntax.Perl); err == nil {
		for _, required := range requiredShapes(parsed) {
			s = append(s, newFinder(required))
		}
	}
	return s
}

func (s sieve) mayMatch(text []byte) bool {
	return s == nil || slices.ContainsFunc(s, func(f *finder) bool { return f.isIn(text) })
}

// mayTouch reports whether a shape could be found on a part of a text, wherever that is put.
func (s sieve) mayTouch(text string) bool {
	return s.mayMatch([]byte(text)) || slices.ContainsFunc(s, func(f *finder) bool {
		return slices.ContainsFunc(f.shape, func(set byteSet) bool { return set[text[0]] || set[text[len(text)-1]] })
	})
}

// chooser reads an expression from left to right, and keeps the rarest shapes of which every match has one.
type chooser struct {
	run, best []shape
	bestShare float64
}

// requiredShapes returns nil if it finds none.
func requiredShapes(re *syntax.Regexp) []shape {
	c := chooser{run: []shape{nil}, bestShare: 1}
	c.read(re)
	c.endRun()
	return c.best
}

func (c *chooser) offer(shapes []shape) {
	share := 0.0
	for _, s := range shapes {
		share += s.share()
	}
	if len(shapes) > 0 && len(shapes) <= maxShapes && share < c.bestShare {
		c.best, c.bestShare = shapes, share
	}
}

func (c *chooser) endRun() {
	c.offer(c.run)
	c.run = []shape{nil}
}

func (c *chooser) read(re *syntax.Regexp) {
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			variants := []rune{r, r}
			for other := unicode.SimpleFold(r); other != r && re.Flags&syntax.FoldCase != 0; other = unicode.SimpleFold(other) {
				variants = append(variants, other, other)
			}
			c.readClass(variants)
		}
	case syntax.OpCharClass:
		c.readClass(re.Rune)
	case syntax.OpCapture, syntax.OpConcat:
		for _, part := range re.Sub {
			c.read(part)
		}
	case syntax.OpQuest:
		with := chooser{run: c.run} // Nothing in it is required, so it keeps no best.
		with.read(re.Sub[0])
		if c.offer(c.run); len(c.run)+len(with.run) > maxForks {
			c.endRun()
		} else {
			c.run = slices.Concat(c.run, with.run)
		}
	case syntax.OpPlus:
		c.readRepeat(re.Sub[0], 1, false)
	case syntax.OpRepeat:
		c.readRepeat(re.Sub[0], re.Min, re.Min == re.Max)
	case syntax.OpAlternate:
		c.endRun()
		var all []shape
		for _, branch := range re.Sub {
			shapes := requiredShapes(branch)
			if all = append(all, shapes...); shapes == nil {
				return
			}
		}
		c.offer(all)
	case syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText, syntax.OpWordBoundary, syntax.OpNoWordBoundary, syntax.OpEmptyMatch:
	default:
		c.endRun()
	}
}

// readRepeat joins the least that is repeated to what comes before it, and again to what follows.
func (c *chooser) readRepeat(re *syntax.Regexp, least int, exactly bool) {
	if re.Op != syntax.OpLiteral && re.Op != syntax.OpCharClass { // Nested repeats would multiply.
		if c.endRun(); least > 0 {
			c.offer(requiredShapes(re))
		}
		return
	}
	for range min(least, maxShapeBytes) {
		c.read(re)
	}
	if !exactly || least > maxShapeBytes {
		c.endRun()
		for range min(least, maxShapeBytes) {
			c.read(re)
		}
	}
}

// maxClassRunes bounds the work for one class. A larger one rules out little.
const maxClassRunes = 1000

// readClass takes pairs of first and last characters. The run forks where they differ in length, as k and the Kelvin sign do.
func (c *chooser) readClass(ranges []rune) {
	var byLength [utf8.UTFMax + 1]shape
	count := 0
	for pair := range slices.Chunk(ranges, 2) {
		// The replacement character also matches bytes that are not UTF-8.
		if count += int(pair[1]-pair[0]) + 1; count > maxClassRunes || pair[0] <= utf8.RuneError && utf8.RuneError <= pair[1] {
			c.endRun()
			return
		}
		for r := pair[0]; r <= pair[1]; r++ {
			encoded := utf8.AppendRune(nil, r)
			if byLength[len(encoded)] == nil {
				byLength[len(encoded)] = make(shape, len(encoded))
			}
			for i, b := range encoded {
				byLength[len(encoded)][i][b] = true
			}
		}
	}
	forks := slices.DeleteFunc(byLength[:], func(s shape) bool { return s == nil })
	if len(forks)*len(c.run) > maxForks || slices.ContainsFunc(c.run, func(s shape) bool { return len(s) >= maxShapeBytes }) {
		c.endRun()
	}
	if len(forks) == 0 || len(forks) > maxForks {
		c.endRun()
		return
	}
	var longer []shape
	for _, before := range c.run {
		for _, fork := range forks {
			longer = append(longer, slices.Concat(before, fork))
		}
	}
	c.run = longer
}

// maxForks is small, since each is a pass over the text.
const maxForks = 2
