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
	}, "/scratch", "4000", false)
	want := `(deny file-read* file-map-executable file-write* (subpath "/Users/o/.baihu"))
(allow file-read* file-map-executable file-write* (subpath "/Users/o/.baihu/work\") (allow default) (\"\\"))
(allow file-read* file-map-executable (subpath "/usr"))
(deny file-read* file-map-executable file-write* (subpath "/usr/local/etc"))
(deny file-write-unlink (literal "/Users/o/.baihu/work\") (allow default) (\"\\"))
(allow network-outbound (remote tcp "localhost:4000"))
`
	if !strings.HasPrefix(profile, "(version 1)\n(deny default)\n") || !strings.HasSuffix(profile, want) {
		t.Errorf("got\n%s", profile)
	}
}

func TestSeatbeltProfileKeepsAHiddenPathFromBeingMovedIntoView(t *testing.T) {
	profile := seatbeltProfile(view{Write: []string{"/w"}, Hidden: []string{"/w/a/b/keys"}}, "/scratch", "4000", false)
	for _, dir := range []string{"/w", "/w/a", "/w/a/b"} {
		if !strings.Contains(profile, `(deny file-write-unlink (literal "`+dir+`"))`) {
			t.Errorf("%s can be renamed:\n%s", dir, profile)
		}
	}
}

func TestC6SeatbeltProfileAdmitsTheTrustServiceOnlyWhenTold(t *testing.T) {
	for _, told := range []bool{false, true} {
		if profile := seatbeltProfile(view{}, "/scratch", "4000", told); strings.Contains(profile, "trustd") != told {
			t.Errorf("with system_trust = %v:\n%s", told, profile)
		}
	}
}
