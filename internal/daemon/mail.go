package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"baihu/internal/hint"
	"baihu/internal/mail"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

// mailParts start the tasks that wait for mail. An account that none waits for has no connection.
func (d *Daemon) mailParts(s *settings) (parts []part) {
	for name := range s.config.Mail {
		account := s.app.MailAccount(name)
		parts = append(parts, part{name: "mail " + name, identity: fmt.Sprint(account.Key().Terms, account.Person), run: func(ctx context.Context, healthy func(string)) error {
			return hint.Inline(d.watchMail(ctx, account, healthy))
		}})
	}
	return parts
}

var errNoMailTasks = errors.New("no task waits for mail")

func (d *Daemon) watchMail(ctx context.Context, account mail.Account, healthy func(string)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changed := d.settings.Load().app.Schedules.Changes(ctx)
	for ctx.Err() == nil {
		_, err := d.mailTasks(account)
		if err == nil {
			err = account.Watch(ctx, changed, func(box *mail.Box) (time.Duration, error) {
				defer healthy("watching the inbox")
				return d.startMailTasks(box)
			})
		}
		if !errors.Is(err, errNoMailTasks) {
			return err
		}
		healthy(err.Error())
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil
}

// mailTasks are those of the account's own person.
func (d *Daemon) mailTasks(account mail.Account) ([]store.Job, error) {
	a := d.settings.Load().app
	jobs, err := a.Store.MailJobs()
	if jobs = slices.DeleteFunc(jobs, func(job store.Job) bool { return a.People.Person(job.From).Name != account.Person }); err == nil && len(jobs) == 0 {
		err = errNoMailTasks
	}
	return jobs, err
}

// maxArrivals is how many messages one run is told of.
const maxArrivals = 100

func (d *Daemon) startMailTasks(box *mail.Box) (again time.Duration, _ error) {
	a, again := d.settings.Load().app, time.Hour
	jobs, err := d.mailTasks(box.Account)
	for _, job := range jobs {
		now := time.Now().In(a.Zone)
		if wait := schedule.MailWait(job, now); wait > 0 {
			again = min(again, wait)
			continue
		}
		query, _ := mail.ParseQuery(job.OnMail, now) // It was checked when the task was made.
		arrived, marks, err := box.Arrivals(query, job.Mail, maxArrivals)
		if err == nil && len(arrived) > 0 {
			err = a.Schedules.StartForMail(job.ID, box.Name, arrived, marks, now)
		}
		if err != nil {
			return 0, err
		}
	}
	return again, err
}
