package channel

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"baihu/internal/store"
)

const (
	// codeLength gives 50 bits, which no chat service lets anyone guess through.
	codeLength = 10
	// CodeLifetime is how long an invitation lasts.
	CodeLifetime = 15 * time.Minute
	redeemedBy   = "by "
)

// Invitation is a one-time code by which an owner shows which sender they are. The running channel
// only notes who sent it: the command that made it changes the allowlist (G5).
type Invitation struct {
	Code  string
	store *store.Store
	key   store.MarkKey
}

func invitationKey(channel, code string) store.MarkKey {
	digest := sha256.Sum256([]byte(strings.ToUpper(code)))
	return store.MarkKey{Channel: channel, Kind: "invitation", Name: hex.EncodeToString(digest[:])}
}

// Invite makes an invitation, which the caller withdraws.
func Invite(db *store.Store, channel string) (Invitation, error) {
	code := rand.Text()[:codeLength]
	i := Invitation{code, db, invitationKey(channel, code)}
	return i, db.SetMark(i.key, time.Now().Add(CodeLifetime).Format(time.RFC3339))
}

// Sender returns the ID of who has sent the code, or "".
func (i Invitation) Sender() (string, error) {
	mark, err := i.store.Mark(i.key)
	if sender, redeemed := strings.CutPrefix(mark, redeemedBy); redeemed {
		return sender, err
	}
	return "", err
}

// Withdraw ends the invitation.
func (i Invitation) Withdraw() { _ = i.store.SetMark(i.key, "") } // It expires in any case.

// redeem reports whether a message is an invitation's code, which then goes no further.
func (b *bot) redeem(m Message) (bool, error) {
	code := strings.TrimPrefix(m.Text, "/start ")
	if len(code) != codeLength || m.Group || m.Forwarded || m.Edited {
		return false, nil
	}
	key := invitationKey(b.Name, code)
	mark, err := b.Store.Mark(key)
	if err != nil {
		return false, err
	}
	if mark == "" {
		// Once the invitation is gone, a redelivery of its code is still no question for the model.
		return b.Store.HasArrived(m.Key + answered)
	}
	if expires, _ := time.Parse(time.RFC3339, mark); time.Now().After(expires) {
		return true, nil
	}
	// The reply first, since the command may stop the channel as soon as it sees the sender.
	if err := b.sayOnce(m, "That is the code. From now on I will answer you."); err != nil {
		return true, err
	}
	_, err = b.Store.SwapMark(key, mark, redeemedBy+m.Sender)
	return true, err
}
