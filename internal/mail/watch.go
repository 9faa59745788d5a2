package mail

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"baihu/internal/store"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"
)

const (
	// renewTime is well within the half hour after which a server may hang up, and routers forget sooner.
	renewTime = 9 * time.Minute
	// pollTime is for a server that has no IDLE.
	pollTime = time.Minute
)

// Watch calls look at once, and again whenever mail may have arrived in the inbox, changed fires, or the time that look
// returned has passed. It ends with ctx, with the connection, or when look returns an error.
func (a Account) Watch(ctx context.Context, changed <-chan struct{}, look func(*Box) (again time.Duration, _ error)) error {
	arrived := make(chan struct{}, 1)
	client, err := a.connect(ctx, &imapclient.UnilateralDataHandler{Mailbox: func(*imapclient.UnilateralDataMailbox) {
		select {
		case arrived <- struct{}{}:
		default:
		}
	}})
	if err != nil {
		return err
	}
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	// The server tells of mail by itself, so nothing else would show that the connection is dead.
	overdue := time.AfterFunc(workTime, func() { client.Close() })
	defer overdue.Stop()
	for {
		box := &Box{Account: a, client: client}
		if err := box.open("INBOX", false); err != nil {
			return a.explain(ctx, "IMAP", a.IMAP, err)
		}
		again, err := look(box)
		if err != nil {
			return err
		}
		overdue.Reset(min(again, renewTime) + workTime)
		if err := idle(client, min(again, renewTime), arrived, changed); err != nil {
			return a.explain(ctx, "IMAP", a.IMAP, err)
		}
	}
}

func idle(client *imapclient.Client, longest time.Duration, arrived, changed <-chan struct{}) (err error) {
	if client.Caps().Has(imap.CapIdle) {
		idling, err := client.Idle()
		if err != nil {
			return err
		}
		defer func() { _, _ = idling.Close(), idling.Wait() }() // The next command fails likewise.
	} else {
		longest = min(longest, pollTime)
	}
	select {
	case <-arrived:
	case <-changed:
	case <-time.After(longest):
	case <-client.Closed():
		return errors.New("the connection was dropped")
	}
	return nil
}

// Arrivals returns up to limit of the inbox's messages that fit and that a job has not run for, the newest last.
func (b *Box) Arrivals(q Query, seen store.MailWatch, limit int) (ids, marks []string, _ error) {
	if last, err := b.locate(seen.Latest[b.Name], false); err == nil {
		q.criteria.UID = []imap.UIDSet{{{Start: last + 1}}}
		q.after = last // A range that ends in * always has the last message.
	}
	q.since, q.criteria.Since = seen.Since, seen.Since.AddDate(0, 0, -2)
	found, err := b.newest(q, 0, limit)
	for _, m := range slices.Backward(found[:min(len(found), limit)]) {
		// One that is put back, as by an undo, has a new number.
		if mark := fmt.Sprintf("%.5x", sha256.Sum256(fmt.Append(nil, m.MessageID, m.Subject, m.Received.Unix()))); !slices.Contains(seen.Marks, mark) {
			ids, marks = append(ids, m.ID), append(marks, mark)
		}
	}
	return ids, marks, err
}
