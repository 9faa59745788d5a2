package sandbox

import (
	"strings"
	"testing"
)

func TestSeatbeltProfilePutsDeeperPathsLastAndKeepsThemText(t *testing.T) {
	profile := seatbeltProfile(view{
		Read:   []string{"/usr"},
		Write:  []string{`/Users/o/.baihu/work") (allow default) ("\`},
		Hidden: []string{"/Users/o/.baihu", "/usr/local/etc"},
	}, "4000")
	want := `(deny file-read* file-map-executable file-write* (subpath "/Users/o/.baihu"))
(allow file-read* file-map-executable file-write* (subpath "/Users/o/.baihu/work\") (allow default) (\"\\"))
(allow file-read* file-map-executable (subpath "/usr"))
(deny file-read* file-map-executable file-write* (subpath "/usr/local/etc"))
(allow network-outbound (remote tcp "localhost:4000"))
`
	if !strings.HasPrefix(profile, "(version 1)\n(deny default)\n") || !strings.HasSuffix(profile, want) {
		t.Errorf("got\n%s", profile)
	}
}
