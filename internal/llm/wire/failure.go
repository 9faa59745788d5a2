package wire

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"baihu/internal/hint"
	"baihu/internal/llm"
	"baihu/internal/secret"
)

// Kind says what went wrong, whichever way the service put it.
type Kind int

// The kinds of failure.
const (
	Rejected Kind = iota
	Unreachable
	WrongAddress
	WrongKey
	NoWorkspace
	Forbidden
	UnknownModel
	NoTools
	NoCredit
	RateLimited
	// OverAllowance is a request larger than the rate limit, which no wait cures.
	OverAllowance
	Unavailable
	ContextFull
	Refused
	// The rest cut a reply off.
	Interrupted
	Stalled
	Oversized
	OutputLimit
)

// Failure is a request that a service did not answer in full.
type Failure struct {
	Kind Kind
	// Status is the HTTP status, if that is how the service said so.
	Status  int
	Message string
	// RetryAfter is how long the service asked to be left alone, or zero.
	RetryAfter time.Duration
	// AfterText means that part of a reply had come, so whatever the cause, it was cut off.
	AfterText bool
	// Said is the service's own words, fit to be shown.
	Said string

	advice string
}

func (f *Failure) Error() string { return f.Message }

// Is ties a failure to the errors that the turn loop acts on.
func (f *Failure) Is(target error) bool {
	cutOff := f.Kind >= Interrupted || f.AfterText && f.Kind != Refused
	tooLong := f.Kind == ContextFull || f.Kind == OverAllowance
	return target == llm.ErrCutOff && cutOff || target == llm.ErrContextFull && tooLong || target == llm.ErrRefused && f.Kind == Refused
}

// Transient reports whether the same request may succeed a moment later.
func (f *Failure) Transient() bool {
	return slices.Contains([]Kind{Unreachable, RateLimited, Unavailable, Interrupted}, f.Kind)
}

// IsOutage reports whether any other request would have failed too.
func (f *Failure) IsOutage() bool {
	return f.Transient() || slices.Contains([]Kind{WrongAddress, WrongKey, NoWorkspace, UnknownModel, NoCredit, Stalled}, f.Kind)
}

// Mentions reports whether the service's words hold any of the phrases, which are in lower case.
func (f *Failure) Mentions(phrases ...string) bool { return mentions(f.Said, phrases...) }

// Reinterpret explains a failure anew, once its real cause has been found.
func (s *Service) Reinterpret(f *Failure, kind Kind) error {
	return s.explain(&Failure{Kind: kind, Status: f.Status, Message: f.Said})
}

// EndedEarly is the failure of a stream that stops without saying that the reply is complete.
func EndedEarly() error { return &Failure{Kind: Interrupted, Message: "the stream ended early"} }

// explain turns the service's own words into one line for the owner, with advice.
func (s *Service) explain(f *Failure) error {
	const checkAddress = "check that the service is running and that api_url is its base address"
	detail := s.printable(f.Message)
	var summary, advice string
	switch f.Kind {
	case Rejected:
		summary = s.Title + " rejected the request"
	case Unreachable:
		summary, advice = fmt.Sprintf("cannot reach %s at %s", s.Title, s.URL.Host), checkAddress
	case WrongAddress:
		summary, advice = fmt.Sprintf("%s has no model API at %s%s", s.Title, s.URL.Host, s.URL.Path), checkAddress
	case WrongKey:
		// Services quote parts of the key here, which redaction would not recognise.
		summary, advice, detail = s.Title+" rejected the API key", s.KeyAdvice, ""
		if !s.Key.IsSet() {
			summary = s.Title + " needs an API key"
		}
	case NoWorkspace:
		summary, advice = s.Title+" needs the ID of a workspace for this key", "run `baihu onboard`, or `baihu config set headers.anthropic-workspace-id ID`"
	case Forbidden:
		summary, advice = s.Title+" denied access", "check that this key may use this model from here; "+s.KeyAdvice
	case UnknownModel:
		summary, advice = fmt.Sprintf("%s does not know the model %q", s.Title, s.Model), "name one that it has with --model or default_model"
	case NoTools:
		summary, advice = fmt.Sprintf("the model %q cannot call tools", s.Model), "name one that can with --model or default_model"
	case NoCredit:
		summary, advice = fmt.Sprintf("the %s account is out of credit", s.Title), "add credit there, or use another service with --provider"
	case RateLimited:
		summary, advice = s.Title+"'s rate limit was reached", "try again later, or configure a fallback provider"
	case OverAllowance:
		summary, advice = "the request is larger than "+s.Title+"'s rate limit", "raise the limit there, or configure a fallback provider"
	case Unavailable:
		summary, advice = s.Title+" is unavailable", "try again later, or configure a fallback provider"
	case ContextFull:
		summary, advice = llm.ErrContextFull.Error(), "start a new conversation, or set context_window to the model's real size"
	case Refused:
		summary, advice = s.Title+" refused to answer", "reword the request, or use another model"
	case OutputLimit:
		summary, advice, detail = llm.ErrCutOff.Error(), "ask for less at once, or raise max_output_tokens", "it reached the output limit"
	case Interrupted, Stalled, Oversized:
		summary, advice = llm.ErrCutOff.Error(), "send the message again"
	}
	if f.Status != 0 {
		summary += fmt.Sprintf(" (HTTP %d)", f.Status)
	}
	if detail != "" {
		summary += ": " + detail
	}
	explained := *f
	explained.Message, explained.Said = summary, detail
	return hint.With(&explained, "%s", cmp.Or(f.advice, advice))
}

// printable makes a service's text one short line with no credential and no control characters.
func (s *Service) printable(text string) string {
	const maxRunes, shortestKey, shortestHeader = 400, 4, 12
	if key := s.Key.Reveal(); len(key) >= shortestKey {
		text = strings.ReplaceAll(text, key, secret.Placeholder)
	}
	for _, value := range s.Headers {
		for word := range strings.FieldsSeq(value.Reveal()) {
			if len(word) >= shortestHeader {
				text = strings.ReplaceAll(text, word, secret.Placeholder)
			}
		}
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > maxRunes {
		return string(line[:maxRunes]) + "…"
	}
	return string(line)
}

// Fields is a set of request fields that some models reject.
type Fields uint32

// The fields that can be negotiated.
const (
	Temperature Fields = 1 << iota
	StreamOptions
	MaxTokens
	// Effort is the owner's reasoning effort.
	Effort
	// Reasoning is the model's own default, with which some take no tools.
	Reasoning
	// EncryptedReasoning is the request to be handed reasoning for safe keeping.
	EncryptedReasoning
	// BoundThinking is thinking from before the prompt, the tools or an earlier message changed.
	BoundThinking
	// CacheLife is the request to keep a prefix for an hour.
	CacheLife
)

// Has reports whether the set holds a field.
func (f Fields) Has(field Fields) bool { return f&field != 0 }

func (f *Failure) objections() (named Fields) {
	if f.Kind != Rejected || f.Status != http.StatusBadRequest && f.Status != http.StatusUnprocessableEntity {
		return 0
	}
	for bit, names := range [][]string{
		{"temperature"}, {"stream_options"}, {"max_tokens"},
		{"effort", "output_config", "support thinking", "thinking.type", "think value", "supported values are"},
		{"reasoning_effort"}, {"encrypted content is not supported", "'include"}, {"bound to a different conversation"},
		{"ttl"},
	} {
		if mentions(f.Message, names...) {
			named |= 1 << bit
		}
	}
	return named
}

// TemperatureUnless returns the configured temperature, or nil if the model objects to it.
func (s *Service) TemperatureUnless(objections Fields) *float64 {
	if objections.Has(Temperature) {
		return nil
	}
	return s.Temperature
}

// EffortUnless returns the configured reasoning effort, or "" if the model objects to it.
func (s *Service) EffortUnless(objections Fields) string {
	if objections.Has(Effort) {
		return ""
	}
	return s.ReasoningEffort
}
