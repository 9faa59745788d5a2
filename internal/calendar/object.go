package calendar

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/emersion/go-ical"

	"baihu/internal/safetext"
)

// object is an iCalendar file.
type object struct {
	*ical.Calendar
	// floating is the zone of the times that name none.
	floating *time.Location
	zones    map[string]func() (zone, error)
}

func newObject(calendar *ical.Calendar, floating *time.Location) *object {
	return &object{calendar, floating, map[string]func() (zone, error){}}
}

func parse(data string, floating *time.Location) (o *object, err error) {
	const maxDepth = 16
	data = strings.ToValidUTF8(strings.TrimLeft(data, "\ufeff \r\n"), "\uFFFD")
	var depth int
	for line := range strings.Lines(strings.NewReplacer("\r\n ", "", "\n ", "", "\r\n\t", "", "\n\t", "").Replace(data)) {
		name, _, _ := strings.Cut(line, ":")
		name, _, _ = strings.Cut(name, ";")
		if depth += map[string]int{"BEGIN": 1, "END": -1}[strings.ToUpper(name)]; depth > maxDepth {
			return nil, errors.New("it is nested too deep")
		}
	}
	defer func() {
		if recover() != nil { // The library indexes past the end of some broken lines.
			o, err = nil, errors.New("it is not valid iCalendar: a line is cut short")
		}
	}()
	calendar, err := ical.NewDecoder(strings.NewReader(data + "\r\n")).Decode()
	if err != nil {
		return nil, fmt.Errorf("it is not valid iCalendar: %.200w", err)
	}
	return newObject(calendar, floating), nil
}

func (o *object) encode() ([]byte, error) {
	var flat, folded bytes.Buffer
	err := ical.NewEncoder(&flat).Encode(o.Calendar)
	const longestLine = 75
	for line := range bytes.Lines(flat.Bytes()) {
		for len(line) > longestLine+len("\r\n") {
			cut := longestLine - 1
			for !utf8.RuneStart(line[cut]) {
				cut--
			}
			folded.Write(line[:cut])
			folded.WriteString("\r\n ")
			line = line[cut:]
		}
		folded.Write(line)
	}
	return folded.Bytes(), err
}

func (o *object) events() []*ical.Component {
	return slices.DeleteFunc(slices.Clone(o.Children), func(c *ical.Component) bool { return c.Name != ical.CompEvent })
}

// version changes with what the events say, but not with the stamps and the order that a server gives them. It is "" for nil.
func (o *object) version() string {
	if o == nil {
		return ""
	}
	var describe func(c *ical.Component) string
	describe = func(c *ical.Component) string {
		var lines []string
		for name, props := range c.Props {
			for _, p := range props {
				if name != ical.PropDateTimeStamp && name != ical.PropLastModified && name != ical.PropSequence {
					parameters := maps.Clone(p.Params)
					delete(parameters, "SCHEDULE-STATUS")
					lines = append(lines, fmt.Sprintf("%s %q %q", name, parameters, unescape(p.Value)))
				}
			}
		}
		for _, child := range c.Children {
			lines = append(lines, describe(child))
		}
		slices.Sort(lines)
		return fmt.Sprintf("%.5x", sha256.Sum256([]byte(strings.Join(lines, "\n"))))
	}
	return describe(&ical.Component{Children: o.events()})
}

// unescape takes a bare comma or an unknown escape for itself, where the library would cut the text or fail.
func unescape(value string) string {
	if !strings.Contains(value, `\`) {
		return value
	}
	return strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\N`, "\n", `\,`, ",", `\;`, ";").Replace(value)
}

func text(c *ical.Component, name string) string {
	if p := c.Props.Get(name); p != nil {
		return safetext.Strip(unescape(p.Value))
	}
	return ""
}

func oneLine(text string) string { return strings.Join(strings.Fields(safetext.Strip(text)), " ") }

func addressIn(p ical.Prop) string {
	if scheme, address, _ := strings.Cut(p.Value, ":"); strings.EqualFold(scheme, "mailto") {
		return oneLine(address)
	} else if address := p.Params.Get("EMAIL"); address != "" {
		return oneLine(address)
	}
	return oneLine(p.Value)
}

// people are all whom a server may write to about a component: its organizer, its guests and those of its alarms.
func people(c *ical.Component) (addresses []string) {
	for _, p := range slices.Concat(c.Props[ical.PropOrganizer], c.Props[ical.PropAttendee]) {
		addresses = append(addresses, addressIn(p))
	}
	for _, child := range c.Children {
		addresses = append(addresses, people(child)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(addresses)))
}

func clone(c *ical.Component) *ical.Component {
	copied := &ical.Component{Name: c.Name, Props: maps.Clone(c.Props)}
	for _, child := range c.Children {
		copied.Children = append(copied.Children, clone(child))
	}
	return copied
}
