// Package vault keeps what a sign-in gave, such as tokens or cookies. Those change too often for config.toml, so they
// are in the database, encrypted with a key that is a credential in that file.
package vault

import (
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/chacha20poly1305"

	"baihu/internal/secret"
	"baihu/internal/store"
)

// Box holds one value. It is safe for concurrent use, also by several processes.
type Box struct {
	Store *store.Store
	// Section is that of the configuration, such as mcp.tracker.
	Section string
	Key     secret.Value
	// For says where the value may go. It does not decrypt for anything else.
	For string
}

// Why a box gives nothing.
var (
	ErrEmpty      = errors.New("its sign-in is not stored here")
	ErrForAnother = errors.New("its sign-in was for another address")
)

// NewKey makes a [Box.Key].
func NewKey() secret.Value { return secret.New(rand.Text() + rand.Text()) }

const marks = "(sign-in)"

// markOf goes by the key too, so that trying a new sign-in leaves the old one in force.
func markOf(section string, key secret.Value) store.MarkKey {
	return store.MarkKey{Channel: marks, Kind: section, Name: fmt.Sprintf("%.8x", sha256.Sum256([]byte("name "+key.Reveal())))}
}

// Forget empties a section's boxes, but for those of the keys that it keeps.
func Forget(db *store.Store, section string, keep ...secret.Value) error {
	names, err := db.MarkNames(marks, section)
	for _, name := range names {
		if !slices.ContainsFunc(keep, func(key secret.Value) bool { return markOf(section, key).Name == name }) {
			err = errors.Join(err, db.SetMark(store.MarkKey{Channel: marks, Kind: section, Name: name}, ""))
		}
	}
	return err
}

// Forget empties it.
func (b Box) Forget() error { return b.Store.SetMark(markOf(b.Section, b.Key), "") }

func (b Box) cipher() cipher.AEAD {
	key := sha256.Sum256([]byte(b.Key.Reveal()))
	aead, _ := chacha20poly1305.New(key[:]) // The size is right.
	return aead
}

// Put stores a value, as JSON, in place of the last.
func (b Box) Put(value any) error {
	plain, err := json.Marshal(value)
	if err != nil {
		return err
	}
	nonce := make([]byte, chacha20poly1305.NonceSize)
	rand.Read(nonce)
	return b.Store.SetMark(markOf(b.Section, b.Key), hex.EncodeToString(b.cipher().Seal(nonce, nonce, plain, []byte(b.For))))
}

// Get decodes the stored one.
func (b Box) Get(into any) error {
	stored, err := b.Store.Mark(markOf(b.Section, b.Key))
	if err != nil {
		return err
	}
	sealed, _ := hex.DecodeString(stored)
	if len(sealed) < chacha20poly1305.NonceSize {
		return ErrEmpty
	}
	plain, err := b.cipher().Open(nil, sealed[:chacha20poly1305.NonceSize], sealed[chacha20poly1305.NonceSize:], []byte(b.For))
	if err != nil {
		return ErrForAnother
	}
	return json.Unmarshal(plain, into)
}
