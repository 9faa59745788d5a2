package sandbox

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// systemBundles are where systems keep their authorities in one file.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/var/lib/ca-certificates/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// bundleVariables each replace a kind of program's list of authorities.
const bundleVariables = `SSL_CERT_FILE GIT_SSL_CAINFO CURL_CA_BUNDLE REQUESTS_CA_BUNDLE CARGO_HTTP_CAINFO PIP_CERT AWS_CA_BUNDLE DENO_CERT NIX_SSL_CERT_FILE`

// abandonedKitAge is when the files of a job whose baihu was killed are removed.
const abandonedKitAge = 30 * 24 * time.Hour

// authorities are certificates in DER.
type authorities struct{ all, nodeExtra [][]byte }

// findAuthorities returns those that commands trust without baihu's.
func (s *Sandbox) findAuthorities() (a authorities) {
	// Only certificates are taken, and only from files that commands are given anyway.
	read := func(path string) (found [][]byte) {
		resolved, ok := s.outOfReach(path)
		if !ok || s.mustStayHidden(resolved) {
			return nil
		}
		text, _ := os.ReadFile(resolved)
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				found = append(found, block.Bytes)
			}
		}
		return found
	}
	for i := 0; i < len(systemBundles) && a.all == nil; i++ {
		a.all = read(systemBundles[i])
	}
	for _, name := range certificateVariables {
		a.all = append(a.all, read(s.options.Getenv(name))...)
	}
	slices.SortFunc(a.all, bytes.Compare)
	return authorities{slices.CompactFunc(a.all, bytes.Equal), read(s.options.Getenv("NODE_EXTRA_CA_CERTS"))}
}

// equip returns the variables by which a job uses the owner's secrets. The files that they name are
// read-only, and last until remove is called. They are the job's own, since each baihu has its own authority.
func (s *Sandbox) equip(outlet Outlet) (env []string, remove func(), _ error) {
	kit, err := outlet.Kit()
	if err != nil || kit.Authority == nil {
		return nil, func() {}, err
	}
	entries, _ := os.ReadDir(s.gitDir())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), "kit") && time.Since(info.ModTime()) > abandonedKitAge {
			_ = os.RemoveAll(filepath.Join(s.gitDir(), entry.Name()))
		}
	}
	dir, err := os.MkdirTemp(s.gitDir(), "kit")
	if err != nil {
		return nil, nil, err
	}
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(path, content, 0o600))
		return path
	}
	usual, ours := s.authorities(), [][]byte{kit.Authority}
	all := slices.Concat(ours, usual.all)
	bundle := write("authorities.pem", asPEM(all))
	env = append(slices.Clone(kit.Env),
		"NODE_EXTRA_CA_CERTS="+write("node.pem", asPEM(slices.Concat(ours, usual.nodeExtra))),
		"npm_config_globalconfig="+write("npmrc", []byte(kit.Npmrc)),
		`JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStoreType=JKS -Djavax.net.ssl.trustStore="`+write("authorities.jks", asJKS(all))+`"`)
	for name := range strings.FieldsSeq(bundleVariables) {
		env = append(env, name+"="+bundle)
	}
	if remove = func() { _ = os.RemoveAll(dir) }; err != nil {
		remove()
	}
	return env, remove, err
}

func asPEM(certificates [][]byte) []byte {
	var text bytes.Buffer
	for _, der := range certificates {
		_ = pem.Encode(&text, &pem.Block{Type: "CERTIFICATE", Bytes: der})
	}
	return text.Bytes()
}

// asJKS writes the trust store that every JVM reads, with the password that they all ship with.
func asJKS(certificates [][]byte) (store []byte) {
	const magic, version, trustedCertificate = 0xfeedfeed, 2, 2
	number := func(n uint32) { store = binary.BigEndian.AppendUint32(store, n) }
	text := func(s string) { store = append(binary.BigEndian.AppendUint16(store, uint16(len(s))), s...) }
	number(magic)
	number(version)
	number(uint32(len(certificates)))
	for i, der := range certificates {
		number(trustedCertificate)
		text(fmt.Sprint("authority", i))
		store = binary.BigEndian.AppendUint64(store, 0) // When it was added.
		text("X.509")
		number(uint32(len(der)))
		store = append(store, der...)
	}
	const passwordInUTF16, salt = "\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00t", "Mighty Aphrodite"
	sum := sha1.Sum(append([]byte(passwordInUTF16+salt), store...))
	return append(store, sum[:]...)
}
