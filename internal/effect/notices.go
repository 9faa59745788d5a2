package effect

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"baihu/internal/store"
)

// OwnerAlone reports whether the turn is the owner's, and nobody else reads it.
func (t *Turn) OwnerAlone() bool { return t.Authority().IsOwner() && t.Authority().IsPrivate() }

// Tell gives news along with the answer. It may describe the machine, so it goes to no chat but the owner's own.
func (t *Turn) Tell(news string) {
	if t.OwnerAlone() {
		t.tell([]string{news})
	} else {
		t.caller.Notify(news)
	}
}

// Remind is for a fault that every turn may find until it is mended. The owner's own chat hears of it once a day.
func (t *Turn) Remind(fault string) {
	if to := t.origin().ReplyTo; to.Channel != "" && t.OwnerAlone() && t.isFirstToday(to, fault) {
		t.tell([]string{fault})
	} else {
		t.caller.Notify(fault)
	}
}

// isFirstToday keeps one mark for a chat: the day, and a fingerprint of each reminder on it.
func (t *Turn) isFirstToday(to store.Address, fault string) bool {
	t.reminding.Lock()
	defer t.reminding.Unlock()
	key := store.MarkKey{Channel: to.Channel, Kind: "reminded", Name: to.Chat}
	today, mark := time.Now().In(t.m.Zone).Format(time.DateOnly), fmt.Sprintf(" %.6x", sha256.Sum256([]byte(fault)))
	said, err := t.m.Store.Mark(key)
	if !strings.HasPrefix(said, today) {
		said = today
	}
	return err == nil && !strings.Contains(said, mark) && t.m.Store.SetMark(key, said+mark) == nil
}
