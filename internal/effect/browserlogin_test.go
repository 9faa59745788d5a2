package effect

import (
	"errors"
	"net/url"
	"testing"

	"baihu/internal/policy"
	"baihu/internal/store"
	"baihu/internal/vault"
)

func TestH5ALoginThatChangesHandsStartsEmpty(t *testing.T) {
	db, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	key := vault.NewKey()
	box := func(person, host string) vault.Box {
		return (&Machine{Store: db}).LoginBox(policy.Login{Name: "club", Person: person, Origin: &url.URL{Scheme: "https", Host: host}}, key)
	}
	var got string
	if err := errors.Join(box("owner", "club.example").Put("cookies"), box("owner", "club.example").Get(&got)); err != nil || got != "cookies" {
		t.Errorf("its own person got %q (%v)", got, err)
	}
	for _, other := range []vault.Box{box("ann", "club.example"), box("owner", "other.example")} {
		if err := other.Get(&got); !errors.Is(err, vault.ErrForAnother) {
			t.Errorf("for %s, the error is %v", other.For, err)
		}
	}
}
