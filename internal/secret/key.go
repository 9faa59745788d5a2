package secret

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/crypto/chacha20poly1305"
)

const (
	prefix       = "enc2:"
	legacyPrefix = "enc:"
)

var errDamaged = errors.New("the value was altered, or was encrypted with another key")

// IsEncrypted reports whether stored is in the current format.
func IsEncrypted(stored string) bool { return strings.HasPrefix(stored, prefix) }

// IsLegacy reports whether stored is in the deprecated XOR format.
func IsLegacy(stored string) bool { return strings.HasPrefix(stored, legacyPrefix) }

// Key encrypts and decrypts the credentials of one home directory.
type Key struct{ material Value }

func newKey() *Key {
	material := make([]byte, chacha20poly1305.KeySize)
	rand.Read(material)
	return &Key{New(string(material))}
}

func (k *Key) bytes() []byte { return []byte(k.material.Reveal()) }

// Encrypt returns value in the enc2: format, with a fresh nonce.
func (k *Key) Encrypt(value Value) (string, error) {
	aead, err := chacha20poly1305.New(k.bytes())
	if err != nil {
		return "", err
	}
	nonce := make([]byte, aead.NonceSize())
	rand.Read(nonce)
	return prefix + hex.EncodeToString(aead.Seal(nonce, nonce, []byte(value.Reveal()), nil)), nil
}

// Decrypt reads an enc2: or a legacy enc: value.
func (k *Key) Decrypt(stored string) (Value, error) {
	_, digits, _ := strings.Cut(stored, ":")
	blob, err := hex.DecodeString(strings.TrimSpace(digits))
	switch {
	case err != nil:
		return Value{}, errDamaged
	case IsLegacy(stored):
		return openLegacy(k.bytes(), blob)
	}
	aead, err := chacha20poly1305.New(k.bytes())
	if err != nil {
		return Value{}, err
	}
	return open(aead, blob)
}

func open(aead cipher.AEAD, blob []byte) (Value, error) {
	if len(blob) < aead.NonceSize() {
		return Value{}, errDamaged
	}
	plain, err := aead.Open(nil, blob[:aead.NonceSize()], blob[aead.NonceSize():], nil)
	if err != nil {
		return Value{}, errDamaged
	}
	return New(string(plain)), nil
}

func openLegacy(key, blob []byte) (Value, error) {
	for i := range blob {
		blob[i] ^= key[i%len(key)]
	}
	// The format has no tag, so only a result that is not text gives a wrong key away.
	plain := string(blob)
	if !utf8.ValidString(plain) || strings.ContainsFunc(strings.TrimSpace(plain), unicode.IsControl) {
		return Value{}, errDamaged
	}
	return New(plain), nil
}
