package calendar

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/xml"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"baihu/internal/sorting"
)

const davNames = `xmlns="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav"`

// resource is one response of a multistatus, with every property that baihu asks for.
type resource struct {
	Href       string    `xml:"href"`
	Names      []string  `xml:"propstat>prop>displayname"`
	Calendar   *struct{} `xml:"propstat>prop>resourcetype>calendar"`
	Principal  string    `xml:"propstat>prop>current-user-principal>href"`
	Home       string    `xml:"propstat>prop>calendar-home-set>href"`
	Data       []string  `xml:"propstat>prop>calendar-data"`
	Components []struct {
		Name string `xml:"name,attr"`
	} `xml:"propstat>prop>supported-calendar-component-set>comp"`
	Privileges []struct {
		Names string `xml:",innerxml"`
	} `xml:"propstat>prop>current-user-privilege-set>privilege"`
}

func (a Account) query(ctx context.Context, method string, at *url.URL, depth, body string) ([]resource, answer, error) {
	got, err := a.do(ctx, method, at, []byte(xml.Header+body), "Depth", depth, "Content-Type", "application/xml; charset=utf-8")
	if err != nil {
		return nil, got, err
	}
	var multistatus struct {
		XMLName   xml.Name   `xml:"multistatus"`
		Resources []resource `xml:"response"`
	}
	if err := xml.NewDecoder(bytes.NewReader(got.body)).Decode(&multistatus); err != nil {
		return nil, got, fmt.Errorf("%s does not answer as a CalDAV server: %w", at.Host, err)
	}
	return multistatus.Resources, got, nil
}

// Collection is one of an account's calendars.
type Collection struct {
	Name     string
	url      *url.URL
	readOnly bool
}

// key stands for it in the IDs of its events.
func (c Collection) key() string { return fmt.Sprintf("%.3x", sha256.Sum256([]byte(c.url.Path))) }

// Collections finds the calendars from the account's address, which may be a server's, a user's or a calendar's.
func (a Account) Collections(ctx context.Context) (found []Collection, _ error) {
	start, err := url.Parse(a.URL)
	if err != nil {
		return nil, err
	}
	const ask = `<propfind ` + davNames + `><prop><displayname/><resourcetype/><current-user-principal/><current-user-privilege-set/>` +
		`<c:calendar-home-set/><c:supported-calendar-component-set/></prop></propfind>`
	const maxSteps = 6
	next := []*url.URL{start, start.ResolveReference(&url.URL{Path: "/.well-known/caldav"})}
	var firstErr error
	for i := 0; i < min(len(next), maxSteps); i++ {
		resources, got, err := a.query(ctx, "PROPFIND", next[i], "1", ask)
		if firstErr = cmp.Or(firstErr, err); err != nil && (got.status == 0 || got.status == 401) {
			return nil, firstErr
		}
		for _, r := range resources {
			if c, holdsEvents := r.collection(got.from); holdsEvents {
				found = append(found, c)
			}
			lead, err := got.from.Parse(strings.TrimSpace(cmp.Or(r.Home, r.Principal)))
			if err == nil && r.Home+r.Principal != "" && !slices.ContainsFunc(next, func(u *url.URL) bool { return u.String() == lead.String() }) {
				next = slices.Insert(next, i+1, lead)
			}
		}
		if len(found) > 0 {
			sorting.By(found, func(a, b Collection) int { return strings.Compare(a.url.Path, b.url.Path) })
			return found, nil
		}
	}
	return nil, cmp.Or(firstErr, errors.New("the account has no calendar yet; make one in your calendar program"))
}

// DefaultAmong returns the calendar of a name or, with none, the one that new events go to.
func (a Account) DefaultAmong(collections []Collection, name string) (_ Collection, found bool) {
	for _, wanted := range map[bool][]string{true: {cmp.Or(name, a.Default)}, false: {a.Username, "calendar", "personal", "home", ""}}[name+a.Default != ""] {
		if i := slices.IndexFunc(collections, func(c Collection) bool { return !c.readOnly && (wanted == "" || strings.EqualFold(c.Name, wanted)) }); i >= 0 {
			return collections[i], true
		}
	}
	return Collection{}, false
}

func (r resource) collection(base *url.URL) (c Collection, holdsEvents bool) {
	address, err := base.Parse(strings.TrimSuffix(strings.TrimSpace(r.Href), "/") + "/")
	if err != nil || r.Calendar == nil {
		return c, false
	}
	name := strings.Join(r.Names, "")
	if name == "" || name == strings.Trim(address.Path, "/") {
		name = path.Base(address.Path)
	}
	c = Collection{Name: oneLine(name), url: address, readOnly: len(r.Privileges) > 0}
	for _, privilege := range r.Privileges {
		granted := strings.ReplaceAll(privilege.Names, "write-properties", "")
		c.readOnly = c.readOnly && !strings.Contains(granted, "write") && !strings.Contains(granted, "all")
	}
	holdsEvents = len(r.Components) == 0
	for _, component := range r.Components {
		holdsEvents = holdsEvents || component.Name == "VEVENT"
	}
	return c, holdsEvents
}

// between gives each object that may have an event in a span. Servers differ on zones, so it asks for more.
func (a Account) between(ctx context.Context, c Collection, from, to time.Time, visit func(file, data string)) error {
	const margin = 48 * time.Hour
	resources, _, err := a.query(ctx, "REPORT", c.url, "1", fmt.Sprintf(`<c:calendar-query %s><prop><c:calendar-data/></prop><c:filter><c:comp-filter name="VCALENDAR">`+
		`<c:comp-filter name="VEVENT"><c:time-range start="%sZ" end="%sZ"/></c:comp-filter></c:comp-filter></c:filter></c:calendar-query>`,
		davNames, from.Add(-margin).UTC().Format(wallLayout), to.Add(margin).UTC().Format(wallLayout)))
	for _, r := range resources {
		if data := strings.TrimSpace(strings.Join(r.Data, "")); data != "" {
			visit(path.Base(strings.TrimSpace(r.Href)), data)
		}
	}
	return err
}
