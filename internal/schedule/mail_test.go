package schedule

import (
	"testing"
	"time"

	"baihu/internal/store"
)

func TestA5MailStartsATaskOnlySoOften(t *testing.T) {
	home, now := t.TempDir(), time.Now()
	db, err := store.Open(home)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	book := Book{Store: db}
	job, err := Request{Kind: store.Task, Text: "x", OnMail: "*"}.Job(time.UTC, now)
	if err != nil || book.Add(&job, nil) != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		after   time.Duration
		id, has string
	}{{0, "a", "a"}, {MailGap - time.Second, "b", "a"}, {MailGap, "c", "c"}} {
		err := book.StartForMail(job.ID, "home", []string{c.id}, nil, now.Add(c.after))
		if job, _ = book.Find(job.ID); err != nil || job.Mail.Latest["home"] != c.has {
			t.Fatalf("after %s: %+v, %v", c.after, job.Mail, err)
		}
		due, _ := next(job, now) // Its run ends.
		if err := db.PlanJob(job.ID, due, now); err != nil {
			t.Fatal(err)
		}
	}
}

func TestMailWaitsForASnoozeToEnd(t *testing.T) {
	now := time.Now()
	job, _ := Request{Kind: store.Task, Text: "x", OnMail: "*"}.Job(time.UTC, now)
	waits := func(after time.Duration) bool { return MailWait(job, now.Add(after)) > 0 }
	if err := (Change{Verb: Snooze, Request: Request{At: "2h"}}).Apply(&job, now); err != nil || !waits(time.Hour) || waits(2*time.Hour) {
		t.Fatalf("snoozed: %+v, %v", job, err)
	}
	if err := (Change{Verb: Resume}).Apply(&job, now); err != nil || waits(MailGap) {
		t.Fatalf("resumed: %+v, %v", job, err)
	}
}
