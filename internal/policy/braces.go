package policy

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// braceChoices yields the words that a word's braces stand for.
func braceChoices(word *syntax.Word) iter.Seq2[*syntax.Word, error] {
	split := *word
	syntax.SplitBraces(&split)
	return expand.BracesSeq(nil, &split)
}

// checkBraces refuses the braces that bash would expand in another way.
func checkBraces(word *syntax.Word) error {
	switch shape := shapeOf(word); {
	case extendsAVariable(shape):
		return refuse("C3", `in bash these braces would change a variable's name; put the variable or the $ in quotes, as in "$PWD"{a,b}`)
	case startsWithOddTilde(shape):
		return refuseTilde(string(shape))
	case pairsOddly(shape):
		return refuse("C3", "the braces of a word can be paired in two ways; put it in quotes if it is text")
	}
	return nil
}

// shapeOf returns a word with $ for a named variable, ? for $?, and " for whatever is quoted or escaped.
func shapeOf(word *syntax.Word) []byte {
	var shape []byte
	for _, part := range word.Parts {
		lit, isText := part.(*syntax.Lit)
		switch variable, isVariable := part.(*syntax.ParamExp); {
		case isText:
			for i := 0; i < len(lit.Value); i++ {
				if lit.Value[i] == '\\' {
					shape, i = append(shape, '"'), i+1
				} else {
					shape = append(shape, lit.Value[i])
				}
			}
		case isVariable && variable.Param != nil && syntax.ValidName(variable.Param.Value):
			shape = append(shape, '$')
		case isVariable:
			shape = append(shape, '?')
		default:
			shape = append(shape, '"')
		}
	}
	return shape
}

// extendsAVariable finds words such as $PWD{a,b} and {$,x}?. Bash expands the braces first, and so
// reads the variables PWDa and ?.
func extendsAVariable(shape []byte) bool {
	var endsAChoice, precedesChoices bool
	for i, next := range shape[1:] {
		last := shape[i]
		joins := endsAChoice && last == '}' || precedesChoices && strings.IndexByte("{,}", last) >= 0
		if joins && strings.IndexByte(`/.,}"`, next) < 0 {
			return true
		}
		endsAChoice = endsAChoice || last == '$' && (next == ',' || next == '}')
		precedesChoices = precedesChoices || last == '$' && next == '{'
	}
	return false
}

// startsWithOddTilde finds words such as ~{,} and {~,a}, where braces may leave a ~ for bash to expand.
func startsWithOddTilde(shape []byte) bool {
	if shape[0] == '~' {
		user, _, _ := bytes.Cut(shape, []byte("/"))
		return bytes.ContainsRune(user, '{')
	}
	return shape[0] == '{' && slices.ContainsFunc([]string{"{~", ",~", "}~"}, func(pair string) bool { return bytes.Contains(shape, []byte(pair)) })
}

// pairsOddly finds words such as {a},b}, where bash takes the first } for text, and {..{a,b}}, where it
// takes the inner comma for the outer pair's.
func pairsOddly(shape []byte) bool {
	type level struct{ comma, dots, inner bool }
	levels := []level{{}}
	for i, char := range shape {
		switch top := &levels[len(levels)-1]; {
		case char == '{':
			top.inner = true
			levels = append(levels, level{})
		case char == '}' && len(levels) > 1:
			if top.dots && top.inner && !top.comma {
				return true
			}
			levels = levels[:len(levels)-1]
		case char == '}' && (top.comma || top.dots):
			return true
		case len(levels) > 1 || top.inner:
			top.comma = top.comma || char == ','
			top.dots = top.dots || char == '.' && shape[i-1] == '.'
		}
	}
	return false
}
