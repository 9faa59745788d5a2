package config

import (
	"fmt"
	"testing"
)

const allowlists = `[channels_config]
telegram.allowed_users = ["*", "@handle", 111, "222", "333", "444", "111"]
slack.allowed_users = ["U111", "U222"]
whatsapp.allowed_numbers = ["+1 555 0100", "+1 (555) 0222"]
`

func TestH5EachListedIDIsOnePerson(t *testing.T) {
	c, warnings := load(t, in(homeWith(t, allowlists+`
[people.owner]
ids = ["telegram:444", "slack:U111"]
[people.ann]
ids = ["whatsapp:+1-555-0222", "telegram:222", "slack:U222", "telegram:222", "telegram:999"]
`)))
	wantText(t, warnings, "line 9", "telegram:999 under people.ann has no effect until it is in channels_config.telegram.allowed_users")
	for sender, want := range map[string]string{
		"telegram:111": Owner, "slack:U111": Owner, "whatsapp:15550100": Owner, "telegram:444": Owner,
		"telegram:222": "ann", "slack:U222": "ann", "whatsapp:15550222": "ann",
		"telegram:333": "telegram:333",
		"telegram:999": "", "telegram:555": "", "telegram:*": "", "telegram:@handle": "", "telegram:": "", "discord:111": "", "irc:111": "",
	} {
		id := parseIdentity(sender)
		if got, listed := c.PersonOf(id.Service, id.ID); got != want || listed != (want != "") {
			t.Errorf("%s is %q (listed: %v), want %q", sender, got, listed, want)
		}
	}
	for name, want := range map[string]string{
		Owner: "[telegram:111 telegram:444 slack:U111 whatsapp:15550100]", "ann": "[telegram:222 slack:U222 whatsapp:15550222]",
		"telegram:333": "[telegram:333]", "telegram:222": "[]", "bob": "[]", "": "[]",
	} {
		if got := fmt.Sprint(c.IDsOf(name)); got != want {
			t.Errorf("%q has %s, want %s", name, got, want)
		}
	}
}

func TestH5PeopleWhoCouldBeMistakenAreAnError(t *testing.T) {
	for people, want := range map[string]string{
		"ann.ids = ['irc:1']":          "must be written SERVICE:ID with one of telegram, discord, slack, whatsapp",
		"ann.ids = [222]":              "must be text in quotes",
		"ann.ids = 'telegram:222'":     "must be a list",
		"ann = ['telegram:222']":       "people.ann must be a section",
		"ann.ids = ['telegram:@ann']":  "must be the ID of one sender on telegram",
		"ann.ids = ['telegram:*']":     "must be the ID of one sender on telegram",
		"ann.id = ['telegram:222']":    "the nearest known key is people.ann.ids",
		"ann.ids = ['telegram:111']":   "as the first ID in channels_config.telegram.allowed_users it is the owner's",
		"Owner.ids = ['telegram:222']": "people.Owner would be someone other than the owner",
		"'telegram:333'.ids = []":      "must be 1 to 32 letters",
		"ann.ids = ['whatsapp:15550222']\nbob.ids = ['whatsapp:+1 555 0222']": "line 7: whatsapp:15550222 is under both people.ann and people.bob",
	} {
		_, _, err := Load(in(homeWith(t, allowlists+"[people]\n"+people)))
		wantText(t, err, want)
	}
}

func TestH5NoEditMakesAnotherPersonTheOwner(t *testing.T) {
	home := homeWith(t, allowlists)
	edit(t, home, Set(`people."安".ids`, "telegram:222"))
	_, err := Edit(in(home), Set("channels_config.telegram.allowed_users", "222,111"))
	wantText(t, err, "it is the owner's")
	if c, _ := load(t, in(home)); len(c.IDsOf("安")) != 1 {
		t.Errorf("the file is now:\n%s", contentOf(t, Path(home)))
	}
}
