package policy

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// checkLikeBash refuses the few spellings that the parser reads differently from bash.
func checkLikeBash(node syntax.Node, line string) error {
	switch node := node.(type) {
	case *syntax.File:
		if hasOddCarriageReturn(node, line) {
			return refuse("C3", `a carriage return may not end a line or stand outside quotes; write $'\r' where you mean one`)
		}
	case *syntax.Comment:
		if strings.HasSuffix(strings.TrimSuffix(node.Text, "\n"), `\`) {
			return refuse("C3", "a comment may not end in a backslash; leave the comment out")
		}
	case *syntax.Lit:
		if hasOddContinuation(line[node.Pos().Offset():min(int(node.End().Offset())+len("\\\n"), len(line))]) {
			return refuse("C3", `a line continuation may not directly follow \\, $ or *; join the lines, or use single quotes`)
		}
	case *syntax.SglQuoted:
		if node.Dollar && hasOddEscape(node.Value) {
			return refuse("C3", `\c and \x{ are not supported in $'...'; write the byte as in \x01`)
		}
	case *syntax.Redirect:
		if node.Op == syntax.Hdoc && len(node.Word.Parts) > 1 {
			return refuse("C3", "the word after << may not be partly quoted; write it as in <<'EOF'")
		}
	case *syntax.CallExpr:
		for _, assign := range node.Assigns {
			if value := unquotedText(assign.Value); hasOddTilde(value, true) {
				return refuseTilde(value)
			}
		}
		for _, arg := range node.Args {
			text := unquotedText(arg)
			name, value, assigns := strings.Cut(text, "=")
			if hasOddTilde(text, false) || assigns && syntax.ValidName(name) && hasOddTilde("=:"+value, true) {
				return refuseTilde(text)
			}
			if strings.Contains(text, "{") {
				if err := checkBraces(arg); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// hasOddCarriageReturn finds one that the parser would drop or take for a space.
func hasOddCarriageReturn(file *syntax.File, line string) bool {
	unquoted := strings.Count(line, "\r")
	for node := range syntax.Preorder(file) {
		switch node.(type) {
		case *syntax.SglQuoted, *syntax.DblQuoted:
			unquoted -= strings.Count(line[node.Pos().Offset():node.End().Offset()], "\r")
		}
	}
	return unquoted > 0 || strings.Contains(line, "\r\n")
}

func hasOddContinuation(text string) bool {
	for line := range strings.Lines(text) {
		if before, continued := strings.CutSuffix(line, "\\\n"); continued {
			backslashes := len(before) - len(strings.TrimRight(before, `\`))
			if backslashes > 0 && backslashes%2 == 0 || strings.HasSuffix(before, "$") || strings.HasSuffix(before, "*") {
				return true
			}
		}
	}
	return false
}

func hasOddEscape(text string) bool {
	text = strings.ReplaceAll(text, `\\`, " ")
	return strings.Contains(text, `\x{`) || strings.Contains(text, `\c`)
}

// unquotedText returns a word with a quotation mark in place of each part that is not plain text.
func unquotedText(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	var text strings.Builder
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			text.WriteString(lit.Value)
		} else {
			text.WriteByte('"')
		}
	}
	return text.String()
}

// hasOddTilde finds a ~ that bash alone expands: ~+, ~- and ~0, and one beside a colon or =~. Only in
// the value of an assignment does it look past the first colon.
func hasOddTilde(text string, isValue bool) bool {
	for i, field := range strings.Split(text, ":") {
		if i > 0 && !isValue {
			break
		}
		prefix, _, _ := strings.Cut(field, "/")
		prefix, _, _ = strings.Cut(prefix, "=~")
		name, tilde := strings.CutPrefix(prefix, "~")
		if understood := i == 0 && (text == "~" || strings.HasPrefix(text, "~/")); tilde && !understood && strings.Trim(name, "+-0") == "" {
			return true
		}
	}
	return false
}

func refuseTilde(text string) error {
	return refuse("C3", "the ~ in %.100q is not supported; write the path out, or quote it if it is text", text)
}
