package provider

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"baihu/internal/backoff"
	"baihu/internal/llm"
	"baihu/internal/llm/wire"
)

const (
	maxAttempts  = 4
	firstBackoff = 250 * time.Millisecond
	// The longest Retry-After worth waiting for, without and with a fallback to turn to.
	longestWait      = time.Minute
	longestWaitAhead = 5 * time.Second
)

// asking is one request on its way through a chain.
type asking struct {
	ctx    context.Context
	req    llm.Request
	onText func(string)

	*link
	// last means that there is no fallback left.
	last  bool
	known lessons
	// reply is the newest attempt's, with the cost and output of those before.
	reply llm.Reply
}

// answer gets a reply from the current link, whatever has to be left out for it.
func (a *asking) answer() error {
	beginsTurn := len(a.req.Messages) == 0 || a.req.Messages[len(a.req.Messages)-1].Role != llm.Tool
	a.known = a.memory.recall(beginsTurn)
	a.tellUntold()
	err := a.try(remedy{})
	if failedWith(err, wire.UnknownModel) && a.configured.config.Defaulted {
		err = a.replaceDefault(err)
	}
	err = a.shedToolsThatDoNotFit(a.recover(err))
	if f, ok := errors.AsType[*wire.Failure](err); ok && f.Kind == wire.ContextFull {
		a.learnWindow(f)
	}
	return err
}

// try sends the request with a remedy, which is adopted as soon as the service answers.
func (a *asking) try(r remedy) error {
	adopt := sync.OnceFunc(func() { a.adopt(r) })
	err := a.persist(a.req, r, func(text string) {
		if adopt(); a.onText != nil {
			a.onText(text)
		}
	})
	if err == nil {
		adopt()
	}
	return err
}

// adopt remembers a remedy, and tells the owner of it.
func (a *asking) adopt(r remedy) {
	if len(r.Until) == 0 {
		return
	}
	for _, notice := range r.notices {
		a.req.Notify(notice)
	}
	if a.req.Unheard && r.concernsEveryConversation() {
		r.Untold = untoldWith(a.known.Untold, r.notices)
	}
	a.remember(r.lessons)
}

// tellUntold gives the owner what was learned while they were not there.
func (a *asking) tellUntold() {
	if a.req.Unheard || len(a.known.Untold) == 0 {
		return
	}
	for _, notice := range a.known.Untold {
		a.req.Notify(notice)
	}
	a.remember(lessons{Untold: []string{}})
}

func (a *asking) remember(more lessons) {
	a.known = a.known.with(more)
	if err := a.memory.learn(more); err != nil {
		a.req.Notify(fmt.Sprintf("what was learned about %s could not be stored: %v", a.preset.Title, err))
	}
}

// final reports whether an outcome must go to the caller: asking again would repeat text that has
// been shown, or the request itself is the trouble.
func (a *asking) final(err error) bool {
	return err == nil || a.ctx.Err() != nil || a.reply.Message.Text != "" || failedWith(err, wire.ContextFull, wire.OutputLimit, wire.Refused)
}

func failedWith(err error, kinds ...wire.Kind) bool {
	f, ok := errors.AsType[*wire.Failure](err)
	return ok && slices.Contains(kinds, f.Kind)
}

// persist repeats an attempt for as long as its failure may pass.
func (a *asking) persist(req llm.Request, r remedy, onText func(string)) error {
	known := a.known.with(r.lessons)
	route := a.routeFor(known)
	req = a.scaled.fit(known.apply(req), route.host, known.pictureLimits(route.host), len(r.Until) == 0)
	patience := longestWaitAhead
	if a.last {
		patience = longestWait
	}
	for n := 1; ; n++ {
		err := a.attempt(route, req, onText)
		if err == nil && hasPictures(req) && !a.known.has(tookPictures) {
			a.remember(learn(tookPictures, month).lessons) // So one bad picture is not taken for blindness.
		}
		f, ok := errors.AsType[*wire.Failure](err)
		switch {
		case a.final(err) || !ok || !f.Transient() || n == maxAttempts:
			return err
		case f.RetryAfter > patience:
			return fmt.Errorf("%w; %s asks for a wait of %v", err, a.preset.Title, f.RetryAfter.Round(time.Second))
		}
		spread := firstBackoff << (n - 1)
		wait := max(f.RetryAfter, spread/2) + rand.N(spread)
		req.Passing(fmt.Sprintf("%v; retrying in %.1fs", err, wait.Seconds()))
		if !backoff.Sleep(a.ctx, wait) {
			return a.ctx.Err()
		}
	}
}

// attempt turns to the chat protocol at a server that may have no other.
func (a *asking) attempt(r *route, req llm.Request, onText func(string)) error {
	if r.chat != nil && a.known.has(chatOnly) {
		return a.send(r, r.chat, req, onText)
	}
	err := a.send(r, r.model, req, onText)
	if err == nil {
		r.proven.Store(true)
	}
	if r.chat == nil || a.final(err) || !chatMayCure(err, r.proven.Load()) {
		return err
	}
	switch chatErr := a.send(r, r.chat, req, onText); {
	case chatErr == nil:
		a.adopt(learn(chatOnly, day))
		return nil
	case failedWith(chatErr, wire.WrongAddress), isMissingRoute(chatErr) && !isMissingRoute(err):
		return err
	default:
		return chatErr
	}
}

func isMissingRoute(err error) bool {
	f, ok := errors.AsType[*wire.Failure](err)
	return ok && (f.Kind == wire.WrongAddress || f.Status == http.StatusNotFound || f.Status == http.StatusNotImplemented)
}

// chatMayCure covers a server that has only half of the protocol and, until it has answered in it,
// the many ways in which one turns down a path that it lacks.
func chatMayCure(err error, proven bool) bool {
	f, ok := errors.AsType[*wire.Failure](err)
	if !ok {
		return false
	}
	if f.Kind == wire.Rejected {
		return !blamesThoughts(f)
	}
	return isMissingRoute(err) || !proven && (f.Status == http.StatusInternalServerError ||
		failedWith(err, wire.WrongKey, wire.Forbidden, wire.UnknownModel, wire.NoTools, wire.Interrupted))
}

func (a *asking) send(r *route, model llm.Model, req llm.Request, onText func(string)) error {
	reply, err := model.Complete(a.ctx, req, onText)
	reply.Provider, reply.Model = a.preset.Name, r.config.Name
	reply.Usage = r.tariff.price(measured(req, reply, err))
	reply.Usage.Output += a.reply.Usage.Output
	reply.Usage.MicroUSD += a.reply.Usage.MicroUSD
	if f, ok := errors.AsType[*wire.Failure](err); ok {
		f.AfterText = reply.Message.Text != ""
	}
	a.reply = reply
	return a.preset.advise(err, r.config.Name)
}
