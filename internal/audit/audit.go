// Package audit keeps the record of every action and refusal in a keyed hash chain (R1).
//
// The key, and the newest link, are in a file beside the database. Whoever has only the database can
// neither forge a record nor cut the chain's end off unseen.
package audit

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"baihu/internal/store"
)

// Log is the audit trail. It is safe for concurrent use, also by several processes.
type Log struct {
	store  *store.Store
	anchor anchor
}

// New returns the trail of a home directory. It does no I/O.
func New(db *store.Store, home string) *Log { return &Log{store: db, anchor: anchor{AnchorPath(home)}} }

// Append stores a record. within, which may be nil, runs in the same transaction and may alter it.
func (l *Log) Append(r store.Record, within func(store.Ledger, *store.Record) error) error {
	err := l.store.AddRecord(&r, func(ledger store.Ledger) error {
		if r.Time = time.Now(); within != nil {
			if err := within(ledger, &r); err != nil {
				return err
			}
		}
		key, newest, err := l.anchor.read(true)
		if err != nil {
			return err
		}
		last, err := ledger.Last()
		if newest.ID >= last.ID {
			// If records have been cut off, the gap stays for verifying to find.
			last = newest
		}
		r.ID = last.ID + 1
		r.MAC = seal(key, last.MAC, r)
		return err
	})
	if err == nil {
		err = l.anchor.advance(store.Link{ID: r.ID, MAC: r.MAC})
	}
	if err != nil {
		return fmt.Errorf("the audit record could not be written, so nothing was done: %w", err)
	}
	return nil
}

func seal(key, previous []byte, r store.Record) []byte {
	mac := hmac.New(sha256.New, key)
	var message []byte
	for _, number := range []int64{r.ID, r.Time.UnixMilli(), r.Tokens, r.MicroUSD} {
		message = binary.BigEndian.AppendUint64(message, uint64(number))
	}
	texts := []string{string(previous), r.Turn, r.Conversation, r.From, r.Tool, r.Target, string(r.Outcome), r.Rule, r.Reason}
	if r.Name+r.AllowedBy+r.Approver != "" { // Older records were sealed without these.
		texts = append(texts, r.Name, r.AllowedBy, r.Approver)
	}
	for _, text := range texts {
		message = append(binary.BigEndian.AppendUint32(message, uint32(len(text))), text...)
	}
	mac.Write(message)
	return mac.Sum(nil)
}

// maxFindings is as many as anybody reads.
const maxFindings = 20

// Verify checks the whole chain. It returns how many records there are, and what is wrong with them.
func (l *Log) Verify() (count int64, findings []string, _ error) {
	key, newest, err := l.anchor.read(false)
	if err != nil {
		return 0, nil, err
	}
	report := func(format string, args ...any) {
		if len(findings) < maxFindings {
			findings = append(findings, fmt.Sprintf(format, args...))
		}
	}
	var last store.Link
	for after := int64(-1 << 63); ; after = last.ID {
		records, err := l.store.RecordsAfter(after, 2000)
		if err != nil {
			return count, findings, err
		}
		if len(records) == 0 {
			break
		}
		if key == nil {
			// Another process may have just written the first record.
			if key, newest, err = l.anchor.read(false); key == nil || err != nil {
				return count, []string{l.anchor.path + ", which holds the chain's key, is missing"}, err
			}
		}
		for _, r := range records {
			switch {
			case r.ID > last.ID+1:
				report("records %d to %d have been removed", last.ID+1, r.ID-1)
			case !hmac.Equal(r.MAC, seal(key, last.MAC, r)), r.ID == newest.ID && !hmac.Equal(r.MAC, newest.MAC):
				report("record %d has been edited, moved or forged", r.ID)
			}
			last, count = store.Link{ID: r.ID, MAC: r.MAC}, count+1
		}
	}
	if last.ID < newest.ID {
		report("the end has been cut off: records %d to %d are missing", last.ID+1, newest.ID)
	}
	return count, findings, nil
}
