package config

import (
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"slices"
	"strings"

	"baihu/internal/secret"
)

// Account is what a mailbox and a calendar have in common.
type Account struct {
	// Person is whose it is.
	Person   string
	Username string
	Password secret.Value
	// LoginKey encrypts the tokens of an OAuth sign-in, which takes the password's place.
	LoginKey secret.Value
}

// Mail is a [mail.NAME] section.
type Mail struct {
	Account
	Address, FromName string
	IMAP, SMTP        string
}

// Calendar is a [calendar.NAME] section: a CalDAV account at URL, or a published calendar at ICS.
type Calendar struct {
	Account
	URL string
	ICS secret.Value
	// Default names the calendar that new events go to.
	Default string
}

func (a *Account) fields(more ...field) field {
	return field{fields: append(more, field{name: "person", into: &a.Person, check: notEmpty}, field{name: "username", into: &a.Username, id: true},
		field{name: "password", into: &a.Password, id: true}, field{name: "login_key", into: &a.LoginKey})}
}

// The two sections are strict, since a misspelt person would hand an account to the owner.

func (c *Config) mailSchema() field {
	return field{name: "mail", strict: true, entry: members(&c.Mail, Mail{Account: Account{Person: Owner}}, func(m *Mail) field {
		return m.fields(field{name: "address", into: &m.Address, check: MailAddress}, field{name: "from_name", into: &m.FromName},
			field{name: "imap", into: &m.IMAP, check: serverURL("imap")}, field{name: "smtp", into: &m.SMTP, check: serverURL("smtp")})
	})}
}

func (c *Config) calendarSchema() field {
	return field{name: "calendar", strict: true, entry: members(&c.Calendars, Calendar{Account: Account{Person: Owner}}, func(a *Calendar) field {
		return a.fields(field{name: "url", into: &a.URL, check: webURL}, field{name: "ics", into: &a.ICS}, field{name: "default", into: &a.Default})
	})}
}

// MailAddress accepts an address with no name beside it.
func MailAddress(text string) (string, error) {
	if parsed, err := mail.ParseAddress(text); err != nil || parsed.Address != text {
		return "", errors.New("must be a mail address such as me@example.com")
	}
	return text, nil
}

// MailServer accepts the address of an imap or smtp server. A bare host has TLS from the start, unless its port says otherwise.
func MailServer(protocol, text string) (string, error) {
	if _, port, _ := strings.Cut(text, ":"); slices.Contains([]string{"25", "143", "587"}, port) {
		text = protocol + "://" + text
	} else if !strings.Contains(text, "://") {
		text = protocol + "s://" + text
	}
	if !isURL(text, protocol, protocol+"s") || strings.Contains(text, "@") {
		return "", fmt.Errorf("must be %ss://HOST or, for STARTTLS, %[1]s://HOST, with :PORT if that is not the usual one", protocol)
	}
	return text, nil
}

func serverURL(protocol string) func(string) (string, error) {
	return func(text string) (string, error) { return MailServer(protocol, text) }
}

// checkAccounts finds the names that could not stand in the ID of a message or an event.
func (r *reading) checkAccounts(root *node) {
	for _, kind := range []string{"mail", "calendar"} {
		if sections := root.get(kind); sections != nil && sections.isTable() {
			for _, section := range sections.children {
				if !isWord(section.name) {
					r.fail(section, fmt.Errorf("the name %.40q under %s must be letters, digits, - and _", section.name, kind))
				}
			}
		}
	}
}

// mailAddressesOf are those of a person's accounts.
func (c *Config) mailAddressesOf(person string) (addresses []string) {
	for _, name := range slices.Sorted(maps.Keys(c.Mail)) {
		if m := c.Mail[name]; m.Person == person && m.Address != "" {
			addresses = append(addresses, m.Address)
		}
	}
	return addresses
}

// IsPerson reports whether a name is that of somebody who can use baihu.
func (c *Config) IsPerson(name string) bool { return name == Owner || len(c.IDsOf(name)) > 0 }
