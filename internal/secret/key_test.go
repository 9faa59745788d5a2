package secret

import (
	"encoding/hex"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/chacha20poly1305"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ensureKey(home string) (*Key, error) {
	keeper, err := Lock(home)
	if err != nil {
		return nil, err
	}
	defer keeper.Unlock()
	return keeper.EnsureKey()
}

func TestS1EveryEncryptionHasItsOwnNonce(t *testing.T) {
	key, nonces := newKey(), map[string]bool{}
	for range 100 {
		sealed, err := key.Encrypt(New(sample))
		must(t, err)
		nonces[sealed[:len(prefix)+24]] = true
		if value, err := key.Decrypt(sealed); err != nil || value.Reveal() != sample {
			t.Fatalf("round trip failed: %v", err)
		}
	}
	if len(nonces) != 100 {
		t.Errorf("%d nonces in 100 encryptions", len(nonces))
	}
}

func TestS2KeyFileAndValueFormat(t *testing.T) {
	home := t.TempDir()
	key, err := ensureKey(home)
	must(t, err)
	info, err := os.Stat(KeyPath(home))
	must(t, err)
	if runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("mode = %v", info.Mode())
	}
	digits, err := os.ReadFile(KeyPath(home))
	must(t, err)
	material, err := hex.DecodeString(string(digits))
	must(t, err)
	aead, err := chacha20poly1305.New(material)
	must(t, err)
	sealed, err := key.Encrypt(New(sample))
	must(t, err)
	blob, err := hex.DecodeString(strings.TrimPrefix(sealed, "enc2:"))
	must(t, err)
	if plain, err := aead.Open(nil, blob[:12], blob[12:], nil); err != nil || string(plain) != sample {
		t.Errorf("opened %q, %v", plain, err)
	}
}

func TestS2RacersAgreeOnOneKey(t *testing.T) {
	home := t.TempDir()
	keys := make([]*Key, 16)
	var group sync.WaitGroup
	for i := range keys {
		group.Go(func() { keys[i], _ = ensureKey(home) })
	}
	group.Wait()
	stored, err := ReadKey(home)
	must(t, err)
	for i, key := range keys {
		if key == nil || key.material.Reveal() != stored.material.Reveal() {
			t.Errorf("racer %d did not get the stored key", i)
		}
	}
}

func TestS3LegacyValueIsRead(t *testing.T) {
	key := &Key{New(strings.Repeat("\x80\x02", 16))}
	if value, err := key.Decrypt("enc:" + strings.Repeat("e160", 20)); err != nil || value.Reveal() != strings.Repeat("ab", 20) {
		t.Errorf("got %q, %v", value.Reveal(), err)
	}
	if _, err := key.Decrypt("enc:6162"); err == nil {
		t.Error("a value made with another key was accepted")
	}
}

func TestS5AnyAlterationIsNoticed(t *testing.T) {
	key := newKey()
	sealed, err := key.Encrypt(New(sample))
	must(t, err)
	for i := len(prefix); i < len(sealed); i++ {
		other := "0"
		if sealed[i] == '0' {
			other = "1"
		}
		for _, altered := range []string{sealed[:i] + other + sealed[i+1:], sealed[:i]} {
			if _, err := key.Decrypt(altered); err == nil {
				t.Fatalf("accepted %s", altered)
			}
		}
	}
}

func TestS5DamagedKeyFileIsNeverReplaced(t *testing.T) {
	for _, content := range []string{"", "abcd", strings.Repeat("z", 64), "dpapi:00"} {
		home := t.TempDir()
		must(t, os.WriteFile(KeyPath(home), []byte(content), 0o600))
		_, err := ensureKey(home)
		if after, _ := os.ReadFile(KeyPath(home)); err == nil || string(after) != content {
			t.Errorf("%q became %q (%v)", content, after, err)
		}
	}
}
