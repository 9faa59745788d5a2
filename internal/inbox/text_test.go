package inbox

import (
	"strings"
	"testing"
)

func TestH3AGuestIsNotToldWhyATurnFailed(t *testing.T) {
	result := &Result{Failure: &Failure{Code: TurnFailed, Message: "cannot write to /srv/owner/baihu.db"}}
	if owner, guest := result.text(false), result.text(true); !strings.Contains(owner, "/srv/owner") || strings.Contains(guest, "/srv") || guest == "" {
		t.Errorf("the owner reads %q, and a guest %q", owner, guest)
	}
}
