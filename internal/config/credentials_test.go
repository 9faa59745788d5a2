package config

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"baihu/internal/secret"
)

const twoCredentials = "api_key = 'first-credential'\n[tunnel.ngrok]\nauth_token = 'second-credential'\n"

func encryptedHome(t *testing.T) string {
	t.Helper()
	home := homeWith(t, twoCredentials)
	load(t, in(home))
	return home
}

func checkBothCredentials(home string) error {
	c, warnings, err := Load(in(home))
	if err != nil || len(warnings) > 0 || c.Model.APIKey.Reveal() != "first-credential" || c.Tunnel.Ngrok.AuthToken.Reveal() != "second-credential" {
		return fmt.Errorf("the credentials did not load: %v", fmt.Sprint(warnings, err))
	}
	return nil
}

// masked returns the file with the digits of each encrypted value left out.
func masked(t *testing.T, home string) string {
	t.Helper()
	parts := strings.Split(contentOf(t, Path(home)), "enc2:")
	for i := 1; i < len(parts); i++ {
		parts[i] = strings.TrimLeft(parts[i], "0123456789abcdef")
	}
	return strings.Join(parts, "enc2:")
}

func TestS1EveryCredentialIsEncryptedInPlace(t *testing.T) {
	const template = byteOrderMark + "# mine\r\napi_key   = %s # paid\r\napikey = %s\r\nmax_output_tokens = 5\r\n" +
		"fallback = [{ provider = 'groq', api_key = %s }]\r\nnetwork.proxy = %s\r\n" +
		"[gateway]\r\npaired_tokens = [\r\n  %s, # laptop\r\n]\r\n" +
		"[channels_config.whatsapp]\r\nverify_token = %s\r\n[mcp.git.env]\r\nGITHUB_TOKEN = %s\r\n[other]\r\nurl = 'https://example.com/a@b'"
	plain := []any{`"hush-one-1"`, `'hush-two-2'`, `'''hush-three'''`, `"http://me:hush-four@proxy:3128"`, `" hush-five "`, `66666666`, `"hush-seven"`}
	home := homeWith(t, fmt.Sprintf(template, plain...))
	load(t, in(home))
	if got, want := masked(t, home), strings.ReplaceAll(template, "%s", `"enc2:"`); got != want {
		t.Errorf("got\n%q, want\n%q", got, want)
	}
	c, _ := load(t, in(home))
	all := "hush-one-1 hush-two-2 hush-three hush-four hush-five 66666666 hush-seven"
	if got := secret.NewRedactor(c.Secrets()...).Redact(all); got != strings.TrimSpace(strings.Repeat("[redacted] ", 7)) {
		t.Errorf("redacted to %s", got)
	}
	wantValues(t, c, map[string]string{"network.proxy": "[redacted]", "fallback.0.api_key": "[redacted]"})
}

func TestProxyWithoutPasswordIsNoCredential(t *testing.T) {
	const text = "network.proxy = 'http://proxy.example:3128'"
	home := homeWith(t, text)
	c, _ := load(t, in(home))
	wantValues(t, c, map[string]string{"network.proxy": "http://proxy.example:3128"})
	if contentOf(t, Path(home)) != text {
		t.Error("the file was rewritten")
	}
}

func TestS3LegacyValueIsRewritten(t *testing.T) {
	blob := []byte("legacy-credential")
	for i := range blob {
		blob[i] ^= 0x5a
	}
	home := homeWith(t, `api_key = "enc:`+hex.EncodeToString(blob)+`"`)
	must(t, os.WriteFile(secret.KeyPath(home), []byte(strings.Repeat("5a", 32)+"\r\n"), 0o600))
	for _, wantWarnings := range []int{1, 0} {
		c, warnings := load(t, in(home))
		if c.Model.APIKey.Reveal() != "legacy-credential" || strings.Count(warnings, "deprecated") != wantWarnings || masked(t, home) != `api_key = "enc2:"` {
			t.Errorf("warnings %q, file %s", warnings, masked(t, home))
		}
	}
}

func TestS4OpenFilesAreClosed(t *testing.T) {
	needUnix(t)
	home := encryptedHome(t)
	for _, path := range []string{Path(home), secret.KeyPath(home)} {
		must(t, os.Chmod(path, 0o644))
		_, warnings := load(t, in(home))
		wantText(t, warnings, path, "0644", "0600")
		if info, _ := os.Stat(path); info.Mode() != 0o600 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestS5TamperedValueNamesItsFieldAndStopsTheMigration(t *testing.T) {
	home := encryptedHome(t)
	text := strings.Replace(contentOf(t, Path(home)), `auth_token = "enc2:`, `auth_token = "enc2:00`, 1) + "[composio]\napi_key = 'plain'\n"
	must(t, os.WriteFile(Path(home), []byte(text), 0o600))
	_, _, err := Load(in(home))
	wantText(t, err, "line 3: cannot decrypt tunnel.ngrok.auth_token")
	if contentOf(t, Path(home)) != text {
		t.Error("the file was changed")
	}
}

func TestS5MissingKeyIsNeverReplaced(t *testing.T) {
	home := encryptedHome(t)
	must(t, os.Remove(secret.KeyPath(home)))
	text := contentOf(t, Path(home))
	_, _, loadErr := Load(in(home))
	_, setErr := Edit(in(home), SetSecret("api_key", secret.New("new-credential")))
	_, rotateErr := RotateKey(in(home))
	for _, err := range []error{loadErr, setErr, rotateErr} {
		wantText(t, err, "cannot decrypt", ".secret_key is missing")
	}
	if keys, _ := filepath.Glob(secret.KeyPath(home) + "*"); len(keys) > 0 || contentOf(t, Path(home)) != text {
		t.Fatalf("the file changed, or there are keys: %v", keys)
	}

	// The way out that the error advises.
	names, err := ListSecrets(home)
	if must(t, err); !slices.Equal(names, []string{"api_key", "tunnel.ngrok.auth_token"}) {
		t.Fatalf("names = %q", names)
	}
	edit(t, home, RemoveSecret(names[0]))
	edit(t, home, RemoveSecret(names[1]))
	edit(t, home, Set(names[0], "first-credential"), Set(names[1], "second-credential"))
	must(t, checkBothCredentials(home))
}

func TestS5FailedMigrationLeavesTheFileUntouched(t *testing.T) {
	for _, obstacle := range []string{".secret_key", ".config.lock/file"} {
		home := homeWith(t, twoCredentials)
		must(t, os.MkdirAll(filepath.Join(home, obstacle), 0o700))
		c, warnings := load(t, in(home))
		wantText(t, warnings, "could not encrypt")
		if contentOf(t, Path(home)) != twoCredentials || !c.Model.APIKey.IsSet() {
			t.Error("the file was changed, or its key not read")
		}
	}
}

func TestSymlinkedFileStaysASymlink(t *testing.T) {
	needUnix(t)
	dotfiles, home := homeWith(t, twoCredentials), t.TempDir()
	must(t, os.Symlink(Path(dotfiles), Path(home)))
	must(t, checkBothCredentials(home))
	if _, err := os.Readlink(Path(home)); err != nil || strings.Contains(contentOf(t, Path(dotfiles)), "credential") {
		t.Errorf("the link was replaced, or its target not encrypted: %v", err)
	}
}

func TestRotationReplacesTheKeyAndEveryValue(t *testing.T) {
	home := encryptedHome(t)
	oldKey, layout := contentOf(t, secret.KeyPath(home)), masked(t, home)
	count, err := RotateKey(in(home))
	must(t, err)
	if keys, _ := filepath.Glob(secret.KeyPath(home) + "*"); count != 2 || len(keys) != 1 || contentOf(t, keys[0]) == oldKey || masked(t, home) != layout {
		t.Errorf("count %d, keys %v, file %s", count, keys, masked(t, home))
	}
	must(t, checkBothCredentials(home))
}

func TestRotationSurvivesACrashAtEachStep(t *testing.T) {
	home := encryptedHome(t)
	oldKey, oldFile := contentOf(t, secret.KeyPath(home)), contentOf(t, Path(home))
	_, err := RotateKey(in(home))
	must(t, err)
	newKey, newFile := contentOf(t, secret.KeyPath(home)), contentOf(t, Path(home))

	for _, state := range []struct{ file, extraName, extra string }{
		{oldFile, ".secret_key.tmp", newKey[:10]},
		{oldFile, ".secret_key.next", newKey},
		{newFile, ".secret_key.next", newKey},
	} {
		for _, next := range []func(home string) error{
			checkBothCredentials,
			func(home string) error { _, err := Edit(in(home), Set("tunnel.cloudflare.token", "third")); return err },
			func(home string) error { _, err := RotateKey(in(home)); return err },
		} {
			home := homeWith(t, state.file)
			must(t, os.WriteFile(secret.KeyPath(home), []byte(oldKey), 0o600))
			must(t, os.WriteFile(filepath.Join(home, state.extraName), []byte(state.extra), 0o600))
			must(t, next(home))
			must(t, checkBothCredentials(home))
		}
	}
}

func TestLoadsEditsAndRotationsAtOnce(t *testing.T) {
	needUnix(t)
	home := homeWith(t, twoCredentials)
	const rounds = 20
	var group sync.WaitGroup
	repeat := func(times int, step func(i int) error) {
		group.Go(func() {
			for i := range times {
				if err := step(i); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	repeat(rounds, func(int) error { _, err := RotateKey(in(home)); return err })
	for worker := range 2 {
		repeat(10*rounds, func(int) error { return checkBothCredentials(home) })
		repeat(rounds, func(i int) error {
			_, err := Edit(in(home), Set(fmt.Sprintf("mcp.s%d-%d.command", worker, i), "server"))
			return err
		})
	}
	group.Wait()
	if got := strings.Count(contentOf(t, Path(home)), "server"); got != 2*rounds {
		t.Errorf("%d of %d edits are left", got, 2*rounds)
	}
}
