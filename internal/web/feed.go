package web

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"slices"
	"strings"
)

// maxFeedItems bounds what one feed can have stored.
const maxFeedItems = 500

// FeedItems returns the absolute links of the items of an RSS, Atom or JSON feed, and none for any other text.
// Links in an item's content are left out.
func FeedItems(text string) (links []string) {
	if text = strings.TrimSpace(text); strings.HasPrefix(text, "{") {
		links = jsonItems(text)
	} else if strings.HasPrefix(text, "<") {
		links = xmlItems(text)
	}
	links = slices.DeleteFunc(links, func(link string) bool { return !strings.Contains(link, "://") })
	return links[:min(len(links), maxFeedItems)]
}

func jsonItems(text string) (links []string) {
	var feed struct {
		Version string
		Items   []struct{ URL string }
	}
	if json.Unmarshal([]byte(text), &feed) != nil || !strings.HasPrefix(feed.Version, "https://jsonfeed.org/") {
		return nil
	}
	for _, item := range feed.Items {
		links = append(links, item.URL)
	}
	return links
}

func xmlItems(text string) (links []string) {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	for isFeed := false; ; {
		token, err := decoder.Token()
		start, isStart := token.(xml.StartElement)
		switch name := start.Name.Local; {
		case err != nil:
			return links
		case !isStart:
		case !isFeed:
			if isFeed = name == "rss" || name == "feed" || name == "RDF"; !isFeed {
				return nil
			}
		case name == "item" || name == "entry":
			var item struct {
				Links []struct {
					Text string `xml:",chardata"`
					Href string `xml:"href,attr"`
					Rel  string `xml:"rel,attr"`
				} `xml:"link"`
			}
			_ = decoder.DecodeElement(&item, &start) // A feed that was cut off still has its earlier items.
			for _, link := range item.Links {
				if link.Rel == "" || link.Rel == "alternate" {
					links = append(links, strings.TrimSpace(link.Href+link.Text))
				}
			}
		}
	}
}
