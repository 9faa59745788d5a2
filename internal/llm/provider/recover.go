package provider

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"baihu/internal/llm"
	"baihu/internal/llm/wire"
)

// mostBlames bounds how many parts of one request a service may object to in turn.
const mostBlames = 16

// rejection returns the failure in err if leaving something out may cure it.
func (a *asking) rejection(err error) *wire.Failure {
	f, ok := errors.AsType[*wire.Failure](err)
	if !ok || f.AfterText || a.ctx.Err() != nil {
		return nil
	}
	// A fallback that takes all is better than this model with less.
	if f.Kind == wire.Rejected || (f.Kind == wire.NoTools || isFirewall(f)) && a.last || f.Kind == wire.ContextFull && f.Status == http.StatusRequestEntityTooLarge {
		return f
	}
	return nil
}

// isFirewall reports whether a denial came with no words of the service. Firewalls block text that looks like an attack, such as SQL.
func isFirewall(f *wire.Failure) bool { return f.Kind == wire.Forbidden && f.Said == "" }

// recover leaves out what the service blames, and then searches for what it does not name. Each try
// is the real request, so the one that passes is the answer, and those that are rejected cost nothing.
func (a *asking) recover(err error) error {
	var pending remedy
	for range mostBlames {
		f := a.rejection(err)
		if f == nil {
			return err
		}
		blamed := a.suspects(pending, f).blamed()
		if len(blamed) == 0 {
			break
		}
		before := pending
		for _, r := range blamed {
			pending = before.and(r)
			if err = a.try(pending); a.rejection(err) == nil || !blamesPictures(a.rejection(err)) {
				break
			}
		}
	}
	if f := a.rejection(err); f != nil && (f.Kind == wire.Rejected || isFirewall(f)) {
		return a.search(pending, f, err)
	}
	return err
}

// search tries each part of a request in turn, the smallest loss first.
func (a *asking) search(pending remedy, f *wire.Failure, rejected error) error {
	s := a.suspects(pending, f)
	thoughts, pictures := s.thoughts(), s.pictures(0)
	ofMessages := slices.Concat([]remedy{thoughts}, s.somePictures(), []remedy{pictures})
	if !thoughts.isEmpty() && !pictures.isEmpty() {
		ofMessages = append(ofMessages, thoughts.and(pictures))
	}
	ofMessages = some(ofMessages...)
	ofTools := some(s.unusualSchemas(), s.outsideTools())
	const shortMessage = 2000
	hasHistory := len(a.req.Messages) > 1 || len(a.req.Messages) == 1 && len(a.req.Messages[0].Text) > shortMessage
	if len(ofMessages)+len(ofTools) == 0 && !hasHistory {
		return rejected
	}
	// The first try changes nothing, so that nothing is lost to a fluke.
	for _, r := range slices.Concat([]remedy{{}}, ofMessages) {
		if err := a.try(pending.and(r)); a.rejection(err) == nil {
			return err
		}
	}
	for _, r := range slices.Concat([]remedy{{}}, ofTools) {
		if !r.isEmpty() {
			if err := a.try(pending.and(r)); a.rejection(err) == nil {
				return err
			}
		}
		if !hasHistory {
			continue
		}
		if err := a.tryWithoutHistory(pending.and(r)); err == nil {
			cause := wire.ContextFull
			if a.adopt(r); isFirewall(f) {
				cause = wire.Refused
			}
			return a.routeFor(a.known).service.Reinterpret(f, cause)
		} else if a.rejection(err) == nil {
			return err
		}
	}
	return rejected
}

// tryWithoutHistory shows whether the conversation is the trouble. Its reply is paid for and thrown away.
func (a *asking) tryWithoutHistory(r remedy) error {
	req := a.req
	req.Messages = []llm.Message{{Role: llm.User, Text: "Reply with OK."}}
	err := a.persist(req, r, nil)
	answered := a.reply.Message.Text != "" || failedWith(err, wire.OutputLimit)
	if a.reply.Message = (llm.Message{Role: llm.Assistant}); answered && a.ctx.Err() == nil {
		return nil
	}
	return err
}

// shedToolsThatDoNotFit acts where the conversation is so short that compacting it cannot help.
func (a *asking) shedToolsThatDoNotFit(err error) error {
	const shortConversation = 1500
	f, ok := errors.AsType[*wire.Failure](err)
	if !ok || f.AfterText || f.Kind != wire.ContextFull && (f.Kind != wire.OverAllowance || !a.last) {
		return err
	}
	r := a.suspects(remedy{}, f).outsideTools()
	if r.isEmpty() || estimatePrompt(llm.Request{Messages: a.req.Messages}) > shortConversation {
		return err
	}
	if retried := a.try(r); a.rejection(retried) == nil {
		return retried
	}
	return err
}

// learnWindow takes the model's real size from a complaint about a full context, so that the turn
// loop makes enough room. Where that gives several sizes, the largest is the request's.
func (a *asking) learnWindow(f *wire.Failure) {
	const smallest, largest = 2048, 20 << 20
	sizes := slices.DeleteFunc(numbersIn(f.Said), func(size int) bool { return size < smallest || size > largest })
	slices.Sort(sizes)
	if sizes = slices.Compact(sizes); len(sizes) == 0 {
		return
	}
	// A number far from the request's size is something else, such as an error code.
	window, sent := sizes[max(0, len(sizes)-2)], estimatePrompt(a.req)
	if window < a.routeFor(a.known).config.ContextWindow && int64(window) < 2*sent {
		r := learn(smallerWindow, day)
		r.Window = window
		a.adopt(r)
	}
}

func numbersIn(text string) (numbers []int) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' }) {
		if number, err := strconv.Atoi(word); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}
