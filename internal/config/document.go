package config

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// document is TOML text, and a tree of its values that knows where each is written.
type document struct {
	text []byte
	root *node
	// headers are the tables that have a [header], in the order of the text.
	headers []*node
}

// node is a table, an array or a scalar. An array's children are named by their index.
type node struct {
	kind     unstable.Kind
	name     string
	text     string
	parent   *node
	children []*node
	byName   map[string]*node

	// at is where the key or header begins. The value is at start:end; a header ends at end.
	at, start, end int
	// holder is the section, inline table or array that the value is written in, and items are the
	// values written in this one. They differ from parent and children where a key is dotted.
	holder *node
	items  []*node
	// section is true of the root and of a table with a header of its own.
	section bool
}

func (n *node) isTable() bool { return n.kind == unstable.Table || n.kind == unstable.InlineTable }
func (n *node) isArray() bool { return n.kind == unstable.Array || n.kind == unstable.ArrayTable }

func (n *node) path() []string {
	var path []string
	for ; n.parent != nil; n = n.parent {
		path = append(path, n.name)
	}
	slices.Reverse(path)
	return path
}

func (n *node) key() string { return joinKey(n.path()) }

// find returns the deepest node on path, and the part of path that is left.
func (n *node) find(path ...string) (*node, []string) {
	for len(path) > 0 && n.byName[path[0]] != nil {
		n, path = n.byName[path[0]], path[1:]
	}
	return n, path
}

// get returns the node at path, or nil.
func (n *node) get(path ...string) *node {
	if found, rest := n.find(path...); len(rest) == 0 {
		return found
	}
	return nil
}

func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, child := range n.children {
		child.walk(visit)
	}
}

func (n *node) child(name string, at int) *node {
	if n.byName[name] == nil {
		if n.byName == nil {
			n.byName = map[string]*node{}
		}
		n.byName[name] = &node{kind: unstable.Table, name: name, parent: n, at: at}
		n.children = append(n.children, n.byName[name])
	}
	return n.byName[name]
}

func (n *node) element(at int) *node { return n.child(strconv.Itoa(len(n.children)), at) }

// syntaxError says where text stops being TOML. It never holds a value, which may be a credential.
type syntaxError struct {
	line    int
	message string
}

func (e syntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.message) }

func describeSyntax(text []byte, err error) syntaxError {
	message, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "toml: "), ": strconv.")
	if strings.ContainsFunc(message, isUnprintable) {
		message = strconv.Quote(message)
	}
	located, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return syntaxError{1, message}
	}
	line, column := located.Position()
	// Of a curly quote or a no-break space, the library names only the first byte.
	if r, size := utf8.DecodeRune(bytes.SplitN(text, []byte("\n"), line)[line-1][column-1:]); size > 1 {
		message = fmt.Sprintf("unexpected character %#U", r)
	}
	return syntaxError{line, message}
}

func parse(text []byte) (*document, error) {
	// The parser below leaves duplicate keys and malformed numbers to the decoder.
	if err := toml.Unmarshal(text, new(any)); err != nil {
		return nil, describeSyntax(text, err)
	}
	d := &document{text: text, root: &node{kind: unstable.Table, section: true}}
	var parser unstable.Parser
	parser.Reset(text)
	for section := d.root; parser.NextExpression(); {
		if expression := parser.Expression(); expression.Kind == unstable.KeyValue {
			d.addPair(section, expression)
		} else {
			section = d.addHeader(expression)
		}
	}
	return d, parser.Error()
}

func isUnprintable(r rune) bool { return !unicode.IsPrint(r) }

// descend follows a dotted key from table, and returns its node and where the key begins and ends.
func descend(table *node, key unstable.Iterator) (n *node, at, end int) {
	for n = table; key.Next(); {
		raw := key.Node().Raw
		if n == table {
			at = int(raw.Offset)
		}
		if n.kind == unstable.ArrayTable {
			n = n.children[len(n.children)-1]
		}
		n, end = n.child(string(key.Node().Data), at), int(raw.Offset+raw.Length)
	}
	return n, at, end
}

func (d *document) addHeader(header *unstable.Node) *node {
	n, at, end := descend(d.root, header.Key())
	if header.Kind == unstable.ArrayTable {
		n.kind = unstable.ArrayTable
		n = n.element(at)
	}
	n.section, n.at, n.end = true, at, end
	d.headers = append(d.headers, n)
	return n
}

func (d *document) addPair(holder *node, pair *unstable.Node) *node {
	n, _, keyEnd := descend(holder, pair.Key())
	d.addValue(holder, n, pair.Value(), d.skip(keyEnd, " \t="))
	return n
}

// addValue works out ranges itself, because the parser gives none for arrays and inline tables.
func (d *document) addValue(holder, n *node, value *unstable.Node, start int) {
	n.kind, n.holder, n.start = value.Kind, holder, start
	holder.items = append(holder.items, n)
	if !n.isTable() && !n.isArray() {
		n.text, n.end = string(value.Data), start+int(value.Raw.Length)
		return
	}
	next := d.skip(start+1, blank)
	for children := value.Children(); children.Next(); {
		var item *node
		if n.isTable() {
			item = d.addPair(n, children.Node())
		} else {
			item = n.element(next)
			d.addValue(n, item, children.Node(), next)
		}
		next = d.skip(item.end, blank+",")
	}
	n.end = next + 1
}

const blank = " \t\r\n"

// skip returns the first position from at on that is neither in a comment nor one of chars.
func (d *document) skip(at int, chars string) int {
	for at < len(d.text) {
		switch {
		case d.text[at] == '#':
			at = d.nextLine(at)
		case strings.IndexByte(chars, d.text[at]) >= 0:
			at++
		default:
			return at
		}
	}
	return at
}

func (d *document) line(at int) int      { return 1 + bytes.Count(d.text[:at], []byte("\n")) }
func (d *document) lineStart(at int) int { return bytes.LastIndexByte(d.text[:at], '\n') + 1 }

func (d *document) nextLine(at int) int {
	if length := bytes.IndexByte(d.text[at:], '\n'); length >= 0 {
		return at + length + 1
	}
	return len(d.text)
}

// splitKey reads a dotted key as TOML writes it.
func splitKey(key string) ([]string, error) {
	var parser unstable.Parser
	parser.Reset([]byte(key + " = 0"))
	if strings.Contains(key, "=") || !parser.NextExpression() || parser.Expression().Kind != unstable.KeyValue {
		return nil, errors.New("a key is names joined by dots, such as autonomy.level")
	}
	var path []string
	for names := parser.Expression().Key(); names.Next(); {
		path = append(path, string(names.Node().Data))
	}
	return path, nil
}

func joinKey(path []string) string {
	names := slices.Clone(path)
	for i, name := range names {
		if !isWord(name) {
			names[i] = quote(name)
		}
	}
	return strings.Join(names, ".")
}

// isWord reports whether text could be a bare key, or a label of a host name.
func isWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	})
}

// quote returns text as a TOML string that is also safe to show in a terminal.
func quote(text string) string {
	quoted := []byte{'"'}
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			quoted = append(quoted, '\\', byte(r))
		case isUnprintable(r):
			quoted = fmt.Appendf(quoted, `\U%08X`, r)
		default:
			quoted = append(quoted, string(r)...)
		}
	}
	return string(append(quoted, '"'))
}

func quoteList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
