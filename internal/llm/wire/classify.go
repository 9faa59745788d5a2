package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// complaint is the union of the shapes in which services describe an error.
type complaint struct {
	Error    json.RawMessage `json:"error"`
	Message  string          `json:"message"`
	Type     string          `json:"type"`
	Code     json.RawMessage `json:"code"`
	Metadata struct {
		// Raw is what the service behind OpenRouter said.
		Raw string `json:"raw"`
	} `json:"metadata"`
	Details []struct {
		RetryDelay string `json:"retryDelay"`
	} `json:"details"`
}

func parseComplaint(body []byte) (c complaint) {
	// Errors are ignored: a field of an unexpected type is skipped, and the rest still helps.
	body = bytes.TrimSpace(body)
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0]
	}
	_ = json.Unmarshal(body, &c)
	if inner := bytes.Clone(c.Error); Present(inner) && json.Unmarshal(inner, &c.Message) != nil {
		_ = json.Unmarshal(inner, &c)
	}
	if c.Message == "" && !bytes.HasPrefix(body, []byte("<")) {
		c.Message = string(body)
	}
	if c.Metadata.Raw != "" {
		c.Message += ": " + c.Metadata.Raw
	}
	return c
}

func statusFailure(status int, header http.Header, body []byte) *Failure {
	c := parseComplaint(body)
	wait := retryAfter(header)
	for _, detail := range c.Details {
		delay, _ := time.ParseDuration(detail.RetryDelay)
		wait = max(wait, delay)
	}
	return &Failure{Kind: c.kind(status, wait), Status: status, Message: c.Message, RetryAfter: wait}
}

// StreamFailure is the failure that an event reports after the service had answered 200.
func StreamFailure(event []byte) error {
	c := parseComplaint(event)
	status, _ := strconv.Atoi(string(c.Code))
	kind := c.kind(status, 0)
	// Groq calls a reply that it cannot parse an invalid request, though another try may pass.
	invalid := status == http.StatusBadRequest || mentions(c.Message, "image") || mentions(c.Type+string(c.Code), "invalid") && !mentions(string(c.Code), "_failed")
	if kind == Rejected && !invalid || kind == Unavailable || kind == RateLimited {
		kind = Interrupted
	}
	return &Failure{Kind: kind, Message: c.Message}
}

// kind reads the words as well as the status, because services disagree on statuses: a wrong key
// is 400 at Google and xAI, and an empty account is 400 at Anthropic and 429 at OpenAI.
func (c complaint) kind(status int, wait time.Duration) Kind {
	text := c.Message + " " + c.Type + " " + string(c.Code)
	switch {
	case status == http.StatusPaymentRequired,
		wait == 0 && mentions(text, "insufficient_quota", "credit balance", "insufficient balance", "insufficient credit", "any credits", "available credits"):
		return NoCredit
	case status == http.StatusRequestEntityTooLarge && mentions(text, "rate_limit_exceeded", "tokens per min"),
		status == http.StatusTooManyRequests && mentions(text, "request too large"):
		return OverAllowance
	case status == http.StatusTooManyRequests:
		return RateLimited
	case mentions(text, "anthropic-workspace-id"):
		return NoWorkspace
	case status == http.StatusUnauthorized,
		mentions(text, "api key not valid", "valid api key", "incorrect api key", "api key expired", "invalid_api_key", "authentication_error", "authentication fail"):
		return WrongKey
	case status == http.StatusRequestEntityTooLarge,
		mentions(text, "context_length", "context length", "context window", "context size", "context limit",
			"prompt is too long", "prompt too long", "input is too long", "maximum prompt length", "prompt exceeds max length",
			"exceeds the maximum number of tokens", "exceeded model token limit", "reduce the length of the messages"):
		return ContextFull
	case mentions(text, "content_filter", "content_policy", "was flagged"):
		return Refused
	case mentions(text, "does not support tools", "support tool use"):
		return NoTools
	// Local servers answer 500 to these, and OpenRouter 404.
	case mentions(text, "image input", "support image", "schema conversion", "jinja exception", "roles must alternate"), status == http.StatusInternalServerError && mentions(text, "image"):
		return Rejected
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusConflict:
		return Unavailable
	case mentions(text, "model_not_found", "invalid model", "valid model", "unknown model", "no such model", "decommissioned", "model_not_available"),
		missingModel().MatchString(text),
		status == http.StatusNotFound && mentions(text, "model", "no endpoints found"):
		return UnknownModel
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return WrongAddress
	case status == http.StatusForbidden:
		return Forbidden
	}
	return Rejected
}

// missingModel allows for the model's name in the middle.
var missingModel = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\bmodel:? (\S+ )?(is |was |does )?not (found|exist)`)
})

func mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func retryAfter(header http.Header) time.Duration {
	const year = 365 * 24 * time.Hour
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, year.Seconds()) * float64(time.Second))
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The service's own clock, since ours may be wrong.
	now, _ := http.ParseTime(header.Get("Date"))
	return min(max(until.Sub(cmp.Or(now, time.Now())), 0), year)
}
