package web

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/mail"
	"net/url"
	"strings"
	"time"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"

	"baihu/internal/safetext"
)

const (
	// maxFeedItems bounds what one feed can have stored.
	maxFeedItems = 500
	// maxSummaryBytes keeps an item short where a feed holds whole articles.
	maxSummaryBytes = 500
)

// Feed is an RSS, Atom or JSON feed.
type Feed struct {
	title, home string
	items       []feedItem
}

type feedItem struct{ title, link, date, summary string }

// ParseFeed gives no items for any other text. base may be nil.
func ParseFeed(text string, base *url.URL) (feed Feed) {
	if text = strings.TrimSpace(text); strings.HasPrefix(text, "{") && strings.Contains(text, "jsonfeed.org") {
		feed = jsonFeed(text)
	} else if strings.HasPrefix(text, "<") {
		feed = xmlFeed(text)
	}
	feed.items = feed.items[:min(len(feed.items), maxFeedItems)]
	for i, item := range feed.items {
		if link, err := url.Parse(item.link); err == nil && item.link != "" && !link.IsAbs() && base != nil {
			feed.items[i].link = base.ResolveReference(link).String()
		}
	}
	return feed
}

// Links are those of the items. Links in an item's content are left out.
func (f Feed) Links() (links []string) {
	for _, item := range f.items {
		if strings.Contains(item.link, "://") {
			links = append(links, item.link)
		}
	}
	return links
}

func (f Feed) markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Feed: %s\n", strings.TrimSpace(withoutMarkup(f.title)+" "+f.home))
	for _, item := range f.items {
		fmt.Fprintf(&text, "\n- %s\n", strings.TrimSpace(evenDate(item.date)+" "+withoutMarkup(item.title)))
		summary := withoutMarkup(item.summary)
		if item.link != "" {
			if text.WriteString("  " + item.link + "\n"); len(summary) > maxSummaryBytes {
				summary = safetext.Clip(summary, maxSummaryBytes) + "…"
			}
		}
		if summary != "" {
			text.WriteString("  " + summary + "\n")
		}
	}
	return text.String()
}

func withoutMarkup(text string) string {
	if strings.Contains(text, "</") || strings.Contains(text, "&") || strings.Contains(text, "/>") {
		if document, err := html.Parse(strings.NewReader(strings.NewReplacer("<p", " <p", "<br", " <br", "<li", " <li").Replace(text))); err == nil {
			text = dom.CollectText(document)
		}
	}
	return strings.Join(strings.Fields(text), " ")
}

// evenDate spells the usual forms alike, and leaves any other as it is.
func evenDate(text string) string {
	text = strings.TrimSpace(text)
	date, err := time.Parse(time.RFC3339, text)
	if err != nil {
		date, err = mail.ParseDate(text)
	}
	if err != nil {
		return text
	}
	return date.Format("2006-01-02 15:04 MST")
}

func jsonFeed(text string) (feed Feed) {
	var parsed struct {
		Version, Title string
		Home           string `json:"home_page_url"`
		Items          []struct {
			URL, Title, Summary string
			Text                string `json:"content_text"`
			HTML                string `json:"content_html"`
			Published           string `json:"date_published"`
		}
	}
	if json.Unmarshal([]byte(text), &parsed) != nil || !strings.HasPrefix(parsed.Version, "https://jsonfeed.org/") {
		return feed
	}
	for _, item := range parsed.Items {
		feed.items = append(feed.items, feedItem{item.Title, item.URL, item.Published, cmp.Or(item.Summary, item.Text, item.HTML)})
	}
	feed.title, feed.home = parsed.Title, parsed.Home
	return feed
}

func xmlFeed(text string) (feed Feed) {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	for isFeed := false; len(feed.items) < maxFeedItems; {
		token, err := decoder.Token()
		start, isStart := token.(xml.StartElement)
		switch name := start.Name.Local; {
		case err != nil:
			return feed
		case !isStart:
		case !isFeed:
			if isFeed = name == "rss" || name == "feed" || name == "RDF"; !isFeed {
				return feed
			}
		case name == "title" && feed.title == "":
			feed.title = textOf(decoder)
		case name == "link" && feed.home == "":
			feed.home = linkOf(start, textOf(decoder))
		case name == "item" || name == "entry":
			feed.items = append(feed.items, xmlItem(decoder))
		}
	}
	return feed
}

// xmlItem takes what it can from one that was cut off.
func xmlItem(decoder *xml.Decoder) feedItem {
	fields := map[string]string{}
	for {
		token, err := decoder.Token()
		if _, isEnd := token.(xml.EndElement); isEnd || err != nil {
			return feedItem{
				fields["title"], fields["link"], cmp.Or(fields["pubDate"], fields["published"], fields["date"], fields["updated"]),
				cmp.Or(fields["description"], fields["summary"], fields["content"], fields["encoded"]),
			}
		} else if start, isStart := token.(xml.StartElement); isStart {
			name, value := start.Name.Local, textOf(decoder)
			if name == "link" {
				value = linkOf(start, value)
			}
			fields[name] = cmp.Or(fields[name], strings.TrimSpace(value))
		}
	}
}

// linkOf is "" for a link to anything but the page itself.
func linkOf(element xml.StartElement, text string) string {
	for _, attribute := range element.Attr {
		if attribute.Name.Local == "href" {
			text = attribute.Value
		} else if attribute.Name.Local == "rel" && attribute.Value != "alternate" {
			return ""
		}
	}
	return strings.TrimSpace(text)
}

// textOf reads the rest of an element.
func textOf(decoder *xml.Decoder) string {
	var text strings.Builder
	for depth := 1; depth > 0; {
		switch token, _ := decoder.Token(); token := token.(type) {
		case nil:
			return ""
		case xml.StartElement:
			depth++
		case xml.EndElement:
			depth--
		case xml.CharData:
			text.Write(token)
		}
	}
	return text.String()
}
