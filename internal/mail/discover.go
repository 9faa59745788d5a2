package mail

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Provider is what is known of a mail service.
type Provider struct {
	IMAP, SMTP string
	// Username is "" if it is the address.
	Username string
	// Advice says where its app passwords are made.
	Advice string
	// CalDAV is where its calendars are. They take a password, unless there are CalendarScopes.
	CalDAV         string
	CalendarScopes []string
	// AuthURL, TokenURL and Scopes are set if it has OAuth, and NeedsOAuth if it takes no password.
	AuthURL, TokenURL string
	Scopes            []string
	NeedsOAuth        bool

	// domains are its own, and exchanges those of the hosts that take its customers' mail.
	domains, exchanges string
	// keepsSent is set if it files a copy of what is sent.
	keepsSent bool
}

func providers() []Provider {
	const microsoft = "https://login.microsoftonline.com/common/oauth2/v2.0/"
	outlook := Provider{
		domains: "outlook.com hotmail.com live.com msn.com", exchanges: "olc.protection.outlook.com", IMAP: "imaps://outlook.office365.com", SMTP: "smtp://smtp-mail.outlook.com",
		AuthURL: microsoft + "authorize", TokenURL: microsoft + "token", NeedsOAuth: true, keepsSent: true,
		Scopes: []string{"https://outlook.office.com/IMAP.AccessAsUser.All", "https://outlook.office.com/SMTP.Send", "offline_access"},
	}
	office := outlook
	office.domains, office.exchanges, office.SMTP = "", "mail.protection.outlook.com", "smtp://smtp.office365.com"
	return []Provider{outlook, office, {
		domains: "gmail.com googlemail.com", exchanges: "google.com googlemail.com", IMAP: "imaps://imap.gmail.com", SMTP: "smtps://smtp.gmail.com", keepsSent: true,
		Advice:  "Make an app password at https://myaccount.google.com/apppasswords",
		AuthURL: "https://accounts.google.com/o/oauth2/v2/auth", TokenURL: "https://oauth2.googleapis.com/token", Scopes: []string{"https://mail.google.com/"},
		CalDAV: "https://apidata.googleusercontent.com/caldav/v2/ADDRESS/user", CalendarScopes: []string{"https://www.googleapis.com/auth/calendar"},
	}, {
		domains: "icloud.com me.com mac.com", exchanges: "mail.icloud.com", IMAP: "imaps://imap.mail.me.com", SMTP: "smtp://smtp.mail.me.com", CalDAV: "https://caldav.icloud.com/",
		Advice: "Make an app-specific password at https://account.apple.com, under Sign-In and Security",
	}, {
		domains: "fastmail.com fastmail.fm", exchanges: "messagingengine.com", IMAP: "imaps://imap.fastmail.com", SMTP: "smtps://smtp.fastmail.com", CalDAV: "https://caldav.fastmail.com/dav/calendars",
		Advice: "Make an app password in Fastmail's settings, under Privacy & Security",
	}}
}

// ProviderOf returns the zero value for a server that is not known.
func ProviderOf(address string) Provider {
	host := func(address string) string { return strings.Split(HostPort(address), ":")[0] }
	for _, p := range providers() {
		if host(address) == host(p.IMAP) || host(address) == host(p.SMTP) {
			return p
		}
	}
	return Provider{}
}

// Discover finds the servers of an address: among the known services, then in the settings that its domain or
// Thunderbird's list publishes over HTTPS. DNS can be forged, so mail exchanges only pick a known service.
func Discover(ctx context.Context, web *http.Client, exchanges func(context.Context, string) []string, address string) (_ Provider, found bool) {
	local, domain, _ := strings.Cut(address, "@")
	domain = strings.ToLower(domain)
	known := providers()
	i := slices.IndexFunc(known, func(p Provider) bool { return slices.Contains(strings.Fields(p.domains), domain) })
	if i >= 0 {
		return known[i], true
	}
	for _, host := range exchanges(ctx, domain) {
		for _, p := range known {
			if slices.ContainsFunc(strings.Fields(p.exchanges), func(suffix string) bool {
				return strings.HasSuffix(strings.ToLower(strings.TrimSuffix(host, ".")), "."+suffix)
			}) {
				return p, true
			}
		}
	}
	for _, page := range []string{"https://autoconfig.%s/mail/config-v1.1.xml", "https://%s/.well-known/autoconfig/mail/config-v1.1.xml", "https://autoconfig.thunderbird.net/v1.1/%s"} {
		if p := autoconfig(ctx, web, fmt.Sprintf(page, domain)); p.IMAP != "" && p.SMTP != "" {
			if p.Username = strings.NewReplacer("%EMAILADDRESS%", address, "%EMAILLOCALPART%", local, "%EMAILDOMAIN%", domain).Replace(p.Username); p.Username == address {
				p.Username = ""
			}
			p.IMAP, p.SMTP = strings.ReplaceAll(p.IMAP, "%EMAILDOMAIN%", domain), strings.ReplaceAll(p.SMTP, "%EMAILDOMAIN%", domain)
			if same := ProviderOf(p.IMAP); same.IMAP != "" {
				return same, true
			}
			return p, true
		}
	}
	return Provider{}, false
}

// autoconfig returns the zero value if there is no such page.
func autoconfig(ctx context.Context, web *http.Client, page string) (p Provider) {
	ctx, cancel := context.WithTimeout(ctx, 8*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, page, nil)
	if err != nil {
		return p
	}
	secure := *web
	secure.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if next.URL.Scheme != "https" || len(via) > 5 {
			return http.ErrUseLastResponse
		}
		return nil
	}
	response, err := secure.Do(request)
	if err != nil {
		return p
	}
	defer response.Body.Close()
	type server struct {
		Type     string `xml:"type,attr"`
		Host     string `xml:"hostname"`
		Port     string `xml:"port"`
		Socket   string `xml:"socketType"`
		Username string `xml:"username"`
	}
	var published struct {
		Incoming []server `xml:"emailProvider>incomingServer"`
		Outgoing []server `xml:"emailProvider>outgoingServer"`
	}
	if response.StatusCode != http.StatusOK || xml.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&published) != nil {
		return p
	}
	for _, s := range slices.Backward(slices.Concat(published.Incoming, published.Outgoing)) {
		scheme, secured := map[string]string{"SSL": s.Type + "s", "STARTTLS": s.Type}[s.Socket]
		if address := scheme + "://" + net.JoinHostPort(s.Host, s.Port); secured && s.Type == "imap" {
			p.IMAP, p.Username = address, s.Username
		} else if secured && s.Type == "smtp" {
			p.SMTP = address
		}
	}
	return p
}
