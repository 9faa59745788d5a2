// Package office reads Word, Excel and PowerPoint files, and their OpenDocument kin, as Markdown.
package office

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html/charset"
)

// A part is taken for a bomb if it unpacks to more than maxPartBytes, or to more than smallPartBytes at over maxRatio to one.
const (
	maxPartBytes   = 2 << 30
	smallPartBytes = 16 << 20
	maxRatio       = 250
)

// archive is a document that is being written out.
type archive struct {
	parts map[string]*zip.File
	out   io.Writer
	// first is the first slide or sheet that is wanted, from 1.
	first             int
	wrote, isEmbedded bool
	templates         []string
	// err ends the reading.
	err error
}

// Convert writes Markdown. In a deck or a workbook it starts with the slide or sheet first, which counts from 1.
func Convert(w io.Writer, data []byte, first int) error {
	a := &archive{out: w, first: first}
	if a.read(bytes.NewReader(data)); !a.wrote {
		a.fail(errors.New("the document is empty: it has no text"))
	}
	return a.err
}

func (a *archive) read(data *bytes.Reader) {
	reader, err := zip.NewReader(data, data.Size())
	if err != nil {
		a.fail(errors.New("it is damaged or cut short: its zip archive cannot be opened"))
		return
	}
	a.parts = map[string]*zip.File{}
	for _, part := range reader.File {
		a.parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	main := a.relations("").first("officeDocument")
	switch {
	case a.parts["meta-inf/manifest.xml"] != nil && main == "":
		a.openDocument("")
	case strings.Contains(main, "workbook.xml"):
		a.workbook(main)
	case strings.Contains(main, "presentation"):
		a.presentation(main)
	case strings.HasPrefix(main, "word/"):
		a.word(main)
	default:
		a.fail(errors.New("it is a zip archive, and holds no Word, Excel, PowerPoint or OpenDocument file that can be read"))
	}
}

func (a *archive) fail(err error) { a.err = cmp.Or(a.err, err) }

func (a *archive) write(text string) {
	if a.err == nil && text != "" {
		a.wrote = true
		_, a.err = io.WriteString(a.out, text)
	}
}

// block writes text, if there is any, with an empty line after it.
func (a *archive) block(text string) {
	if strings.TrimSpace(text) != "" {
		a.write(strings.TrimRight(text, " \n") + "\n\n")
	}
}

// section heads a slide or a sheet, and reports whether it is wanted.
func (a *archive) section(kind string, number int, name string) bool {
	if number >= a.first {
		a.block(strings.TrimSuffix(fmt.Sprintf("## %s %d: %s", kind, number, name), ": "))
	}
	return number >= a.first && a.err == nil
}

// template writes the words that a slide's master puts on it, unless an earlier slide has had them.
func (a *archive) template(text string) {
	if text = strings.Join(strings.Fields(text), " "); text != "" && !slices.Contains(a.templates, text) {
		a.templates = append(a.templates, text)
		a.block("From the slide's template: " + text)
	}
}

// counted fails if the first slide or sheet that is wanted is past the last.
func (a *archive) counted(count int, kind string) {
	if a.first > max(count, 1) {
		a.fail(fmt.Errorf("it has only %d %s", count, kind))
	}
}

// node is an element, or text if it has no name. Names have no namespace.
type node struct {
	name, text string
	attrs      []xml.Attr
	children   []*node
}

// attr, like the other methods, takes a nil node as an empty one.
func (n *node) attr(name string) string {
	for i := 0; n != nil && i < len(n.attrs); i++ {
		if n.attrs[i].Name.Local == name {
			return n.attrs[i].Value
		}
	}
	return ""
}

// relation is the ID of the part that an element points to.
func (n *node) relation() string {
	for i := 0; n != nil && i < len(n.attrs); i++ {
		if name := n.attrs[i].Name; name.Local == "id" && name.Space != "" {
			return n.attrs[i].Value
		}
	}
	return ""
}

// all returns the outermost elements of a name below n.
func (n *node) all(name string) (found []*node) {
	for i := 0; n != nil && i < len(n.children); i++ {
		if child := n.children[i]; child.name == name {
			found = append(found, child)
		} else {
			found = append(found, child.all(name)...)
		}
	}
	return found
}

// at follows a path of children.
func (n *node) at(names ...string) *node {
	if len(names) == 0 || n == nil {
		return n
	}
	for _, child := range n.children {
		if child.name == names[0] {
			return child.at(names[1:]...)
		}
	}
	return nil
}

// join puts together what convert makes of each child.
func (n *node) join(convert func(*node) string) string {
	var text strings.Builder
	for i := 0; n != nil && i < len(n.children); i++ {
		text.WriteString(convert(n.children[i]))
	}
	return text.String()
}

func (n *node) content() string {
	return n.join(func(child *node) string { return child.text + child.content() })
}

func isSet(value string) bool { return value == "1" || value == "true" || value == "on" }

// maxNesting is far above what tables within tables need.
const maxNesting = 500

// stream hands visit each element that has been read whole, without holding the rest of the part. For an element that
// enter accepts, it hands over the children instead.
func (a *archive) stream(name string, enter func(*node) bool, visit func(*node)) {
	if content := a.open(name); content != nil {
		defer content.Close()
		a.damaged(name, a.decode(content, enter, visit))
	}
}

func (a *archive) damaged(name string, err error) {
	if err != nil {
		a.fail(fmt.Errorf("it is damaged: %.100s: %w", name, err))
	}
}

// open returns nil if it has failed the archive.
func (a *archive) open(name string) io.ReadCloser {
	part := a.parts[strings.ToLower(name)]
	switch {
	case part == nil:
		a.fail(fmt.Errorf("it is damaged: its part %.100q is missing", name))
	case part.Flags&1 != 0:
		a.fail(ErrEncrypted)
	case part.UncompressedSize64 > maxPartBytes, part.UncompressedSize64 > max(smallPartBytes, maxRatio*part.CompressedSize64):
		a.fail(fmt.Errorf("it looks like a zip bomb: %d bytes of it unpack to %d MiB", part.CompressedSize64, part.UncompressedSize64>>20))
	default:
		content, err := part.Open()
		a.damaged(name, err)
		return content
	}
	return nil
}

// ErrEncrypted is the cause for a document that opens only with a password.
var ErrEncrypted = errors.New("it is encrypted, and opens only with its password; ask for a copy that has none")

func (a *archive) decode(content io.Reader, enter func(*node) bool, visit func(*node)) error {
	decoder := xml.NewDecoder(content)
	decoder.CharsetReader = charset.NewReaderLabel
	var open []*node
	for a.err == nil {
		token, err := decoder.RawToken()
		switch {
		case errors.Is(err, io.EOF) && len(open) == 0:
			return nil
		case err != nil:
			return err
		case len(open) > maxNesting:
			return errors.New("its elements are nested too deeply")
		}
		last := len(open) - 1
		switch token := token.(type) {
		case xml.StartElement:
			n := &node{name: token.Name.Local, attrs: token.Attr}
			if last >= 0 && n.name != "Fallback" { // That repeats what came before it.
				open[last].children = append(open[last].children, n)
			}
			if last >= 0 || !enter(n) {
				open = append(open, n)
			}
		case xml.CharData:
			if last >= 0 {
				open[last].children = append(open[last].children, &node{text: string(token)})
			}
		case xml.EndElement:
			if last == 0 {
				visit(open[0])
			}
			open = open[:max(last, 0)]
		}
	}
	return nil
}

func named(names ...string) func(*node) bool {
	return func(n *node) bool { return slices.Contains(names, n.name) }
}

// tree reads a part whole. It is nil if there is no such part.
func (a *archive) tree(name string) (root *node) {
	if a.parts[strings.ToLower(name)] != nil {
		a.stream(name, named(), func(n *node) { root = n })
	}
	return root
}

// relation is a part's link to another, or to a web address.
type relation struct{ id, kind, target string }

type relations []relation

func (a *archive) relations(of string) (all relations) {
	folder, file := path.Split(of)
	for _, n := range a.tree(folder + "_rels/" + file + ".rels").all("Relationship") {
		target := n.attr("Target")
		if rest, absolute := strings.CutPrefix(target, "/"); absolute {
			target = rest
		} else if n.attr("TargetMode") != "External" {
			target = path.Join(folder, target)
		}
		all = append(all, relation{n.attr("Id"), path.Base(n.attr("Type")), target})
	}
	return all
}

func (all relations) first(kind string) string {
	if i := slices.IndexFunc(all, func(r relation) bool { return r.kind == kind }); i >= 0 {
		return all[i].target
	}
	return ""
}

func (all relations) byID() map[string]string {
	targets := make(map[string]string, len(all))
	for _, r := range all {
		targets[r.id] = r.target
	}
	return targets
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func heading(level int, text string) string {
	return strings.Repeat("#", min(max(level, 1), 6)) + " " + strings.TrimSpace(text)
}

func link(text, address string) string {
	if !strings.Contains(address, ":") || address == text || strings.TrimSpace(text) == "" {
		return text
	}
	return "[" + text + "](" + address + ")"
}

// picture stands for one by its description.
func picture(description string) string {
	if description = strings.Join(strings.Fields(description), " "); description == "" {
		return ""
	}
	return " [picture: " + description + "] "
}
