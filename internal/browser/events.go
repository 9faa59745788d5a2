package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// session is the way to a tab, or to a frame that has a process of its own.
type session struct {
	id, target string
	tab        *tab
	alive      context.Context
	end        context.CancelCauseFunc
}

// tab is guarded by the browser's lock.
type tab struct {
	*session
	number int
	// url is what it shows, or for a new one what its opener does. bound is where it has been let go.
	url, bound *url.URL
	// address is as the browser spells it, and is "" until it has shown anything.
	address string
	status  int
	// blank is set for one of baihu's own, which gets an empty document wherever it goes.
	blank bool
	// navigating lasts until a new document has been parsed, and loading until all of it is there.
	navigating, loading bool
	// requests are those under way whose answers may change the page.
	requests map[string]time.Time
	// top is the page's own document, and seen the latest outline of it.
	top  *frame
	seen []string
}

var (
	errCrashed = errors.New("the page crashed, and its tab was closed")
	errHung    = errors.New("the page stopped answering, and its tab was closed")
	errClosed  = errors.New("the page has closed")
)

func autoAttach(kind string) params {
	return params{"autoAttach": true, "flatten": true, "waitForDebuggerOnStart": true, "filter": []params{{"type": kind}}}
}

// event has the fields of all that are used.
type event struct {
	SessionID, RequestID, FrameID, Type, Message, Disposition, ErrorText string
	URL, GUID, SuggestedFilename, State                                  string
	ReceivedBytes                                                        float64
	BackendNodeID                                                        int
	TargetInfo                                                           struct{ TargetID, Type, OpenerID string }
	Request                                                              struct{ URL, Method string }
	Response                                                             struct{ Status int }
	Frame                                                                struct{ ID, URL, URLFragment, UnreachableURL string }
}

func (b *Browser) onEvent(m message) {
	var e event
	_ = json.Unmarshal(m.Params, &e) // A field of another type is one that this event is not read for.
	b.update(func() {
		switch s := b.sessions[m.Session]; m.Method {
		case "Target.attachedToTarget":
			b.attach(s, e)
		case "Target.detachedFromTarget":
			b.detach(b.sessions[e.SessionID], errClosed)
		case "Fetch.requestPaused":
			b.intercept(e)
		case "Browser.downloadWillBegin", "Browser.downloadProgress":
			b.track(e)
		default:
			if s != nil {
				b.onPageEvent(s, m.Method, e)
			}
		}
	})
}

func (b *Browser) onPageEvent(s *session, method string, e event) {
	t := s.tab
	switch isTop := cmp.Or(e.FrameID, e.Frame.ID) == t.target; {
	case method == "Inspector.targetCrashed":
		b.close(s, errCrashed)
	case method == "Page.javascriptDialogOpening":
		b.answerDialog(s, e)
	case method == "Page.fileChooserOpened":
		b.chooser = &chooser{e.FrameID, e.BackendNodeID}
	case method == "Network.requestWillBeSent" && slices.Contains([]string{"XHR", "Fetch", "Script", "Document"}, e.Type) && len(t.requests) < 1000:
		t.requests[e.RequestID] = time.Now()
	case method == "Network.loadingFinished", method == "Network.loadingFailed":
		delete(t.requests, e.RequestID)
	case method == "Network.responseReceived" && e.Type == "Document":
		if delete(t.requests, e.RequestID); isTop { // Its end may be told to another session.
			t.status = e.Response.Status
		}
	case !isTop:
	case method == "Page.frameRequestedNavigation" && e.Disposition == "currentTab":
		t.requests[t.target] = time.Now()
	case method == "Page.frameStartedLoading":
		t.navigating, t.loading = true, true
		delete(t.requests, t.target)
	case method == "Page.frameStoppedLoading":
		t.navigating, t.loading, t.bound = false, false, nil
	case method == "Page.navigatedWithinDocument":
		t.address = e.URL
	case method == "Page.frameNavigated":
		t.address, t.top, t.seen = cmp.Or(e.Frame.UnreachableURL, e.Frame.URL+e.Frame.URLFragment), nil, nil
		t.url = cmp.Or(webAddress(t.address), t.url)
		clear(t.requests)
		b.forgetControls(t)
		if e.Frame.UnreachableURL != "" {
			t.status = 0
		}
	}
	if method == "Page.domContentEventFired" && s == t.session {
		t.navigating = false
	}
}

func (b *Browser) forgetControls(of *tab) {
	for ref, control := range b.controls {
		if control.frame.tab == of {
			delete(b.controls, ref)
		}
	}
}

// attach takes on a tab, or with a parent a frame. It does not run until it has been set up.
func (b *Browser) attach(parent *session, e event) {
	s := &session{id: e.SessionID, target: e.TargetInfo.TargetID}
	b.sessions[s.id] = s
	if parent != nil {
		s.tab = parent.tab
		s.alive, s.end = context.WithCancelCause(parent.alive)
	} else {
		b.lastTab++
		s.tab = &tab{session: s, number: b.lastTab, requests: map[string]time.Time{}}
		s.alive, s.end = context.WithCancelCause(b.alive)
		if opener := b.tabOf(e.TargetInfo.OpenerID); opener != nil {
			s.tab.url, s.tab.requests[s.target] = opener.url, time.Now()
		}
		if b.tabs = append(b.tabs, s.tab); len(b.tabs) > maxTabs {
			b.note("another tab was not opened, since there are %d; close one", maxTabs)
			b.close(s, errClosed)
			return
		} else if b.guard != nil || b.current == nil {
			b.current = s.tab
		}
	}
	b.send(s.id, "Page.enable", nil)
	b.send(s.id, "Network.enable", params{"maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 0})
	b.send(s.id, "Page.setInterceptFileChooserDialog", params{"enabled": true})
	b.send(s.id, "Emulation.setFocusEmulationEnabled", params{"enabled": true})
	b.send(s.id, "Target.setAutoAttach", autoAttach("iframe"))
	b.send(s.id, "Runtime.runIfWaitingForDebugger", nil)
}

func (b *Browser) tabOf(target string) *tab {
	if i := slices.IndexFunc(b.tabs, func(t *tab) bool { return t.target == target }); i >= 0 {
		return b.tabs[i]
	}
	return nil
}

// show makes a tab the current one, unless it has closed meanwhile.
func (b *Browser) show(t *tab) {
	if slices.Contains(b.tabs, t) {
		b.current = t
	}
}

func (b *Browser) detach(s *session, why error) {
	if s == nil {
		return
	}
	s.end(why)
	if delete(b.sessions, s.id); s != s.tab.session {
		return
	}
	b.forgetControls(s.tab)
	if b.tabs = slices.DeleteFunc(b.tabs, func(t *tab) bool { return t == s.tab }); b.current == s.tab {
		if b.current = nil; len(b.tabs) > 0 {
			b.current = b.tabs[len(b.tabs)-1]
			b.current.seen = nil
		}
	}
}

// close ends a tab. A frame is only given up on.
func (b *Browser) close(s *session, why error) {
	if b.detach(s, why); s == s.tab.session {
		b.send("", "Target.closeTarget", params{"targetId": s.target})
	}
}

func (b *Browser) answerDialog(s *session, e event) {
	asks := e.Type == "confirm" || e.Type == "prompt"
	switch {
	case e.Type == "alert":
		b.note("the page said %s", b.quoted(e.Message))
	case asks && b.dialog == "":
		b.note("the page asked %s, which was cancelled; to answer, click again with text such as \"ok\"", b.quoted(e.Message))
	case asks:
		b.note("the page asked %s, and got the answer", b.quoted(e.Message))
	}
	answer := params{"accept": !asks || b.dialog != ""}
	// The answer was approved for the site that was clicked on, and another frame may be the one that asks.
	if from := webAddress(e.URL); e.Type == "prompt" && from != nil && from.Host == b.dialogHost {
		answer["promptText"] = b.dialog
	}
	b.send(s.id, "Page.handleJavaScriptDialog", answer)
}

// intercept holds a tab's request for a document until the guard has let it go. A frame's is one of the page's resources.
func (b *Browser) intercept(e event) {
	request := params{"requestId": e.RequestID}
	t, to, guard := b.tabOf(e.FrameID), webAddress(e.Request.URL), b.guard
	if t == nil {
		b.send("", "Fetch.continueRequest", request)
		return
	} else if t.blank {
		b.send("", "Fetch.fulfillRequest", params{"requestId": e.RequestID, "responseCode": http.StatusOK, "body": "", "responseHeaders": []params{{"name": "Content-Type", "value": "text/html"}}})
		return
	}
	navigation := Navigation{Method: e.Request.Method, From: cmp.Or(t.bound, t.url), To: to}
	if guard == nil {
		guard = func(n Navigation) error { return b.options.Idle(b.alive, n) }
	}
	permitted := to != nil && b.opening == to.String()
	b.opening = ""
	b.deciding++
	go func() {
		var err error
		if to == nil {
			err = errors.New("the address is too long, or no web address")
		} else if !permitted {
			err = guard(navigation)
		}
		b.update(func() {
			if b.deciding--; err == nil {
				t.bound = to
			} else if b.refused = err; t.address == "" && len(b.tabs) > 1 {
				b.close(t.session, errClosed)
			}
		})
		if err == nil {
			b.send("", "Fetch.continueRequest", request)
		} else {
			request["errorReason"] = "Aborted"
			b.send("", "Fetch.failRequest", request)
		}
	}()
}
