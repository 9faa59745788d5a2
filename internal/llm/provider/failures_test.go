package provider_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"baihu/internal/backoff"
	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/llm"
	"baihu/internal/llm/provider"
	"baihu/internal/modeltest"
	"baihu/internal/secret"
)

// counted notes how long after the first each request came.
func counted(answer inMemory, times *[]time.Duration) inMemory {
	start := time.Now()
	return func(r *http.Request) (*http.Response, error) {
		*times = append(*times, time.Since(start))
		return answer(r)
	}
}

func TestEachFailureIsNamed(t *testing.T) {
	for _, c := range []struct {
		status, attempts int
		body, want       string
	}{
		{400, 1, `[{"error":{"code":400,"message":"API key not valid. Please pass a valid API key."}}]`, "rejected the API key"},
		{400, 1, `{"code":"Client specified an invalid argument","error":"Incorrect API key provided: xa***ef."}`, "rejected the API key"},
		{400, 1, `{"type":"error","error":{"message":"Your credit balance is too low to access the Anthropic API."}}`, "out of credit"},
		{429, 1, `{"error":{"message":"You exceeded your current quota.","code":"insufficient_quota"}}`, "out of credit"},
		{402, 1, `{"error":{"message":"This request requires more credits, or fewer max_tokens."}}`, "out of credit"},
		{429, 4, `{"error":{"message":"Slow\n\u001b[2Jdown"}}`, "rate limit"},
		{429, 1, `[{"error":{"message":"Quota","details":[{},{"retryDelay":"3600s"}]}}]`, "a wait of 1h"},
		{400, 1, `{"error":"no such model"}`, `does not know the model "m"`},
		{400, 1, `{"error":"The model 'm' does not exist."}`, `does not know the model "m"`},
		{400, 1, `{"error":{"message":"Denied","code":"invalid_api_key"}}`, "rejected the API key"},
		{400, 1, `{"object":"error","message":"Invalid model: m"}`, `does not know the model "m"`},
		{400, 1, `{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}`, "too long for the model"},
		{400, 1, `{"error":{"message":"the request exceeds the available context size"}}`, "too long for the model"},
		{400, 2, `{"error":"m does not support tools"}`, "cannot call tools"},
		{403, 1, `{"error":{"message":"` + testKey + ` is barred here"}}`, "[redacted] is barred"},
		{404, 1, `404 page not found`, "no model API at custom.invalid/v1"},
		{502, 4, `<html>Bad gateway</html>`, "unavailable (HTTP 502)"},
		{200, 4, ``, "cut off"},
		{200, 1, `{"error":{"code":402,"message":"Pay"}}`, "out of credit"},
		{200, 1, events(`{"choices":[{"finish_reason":"content_filter"}]}`), "content filter"},
		{200, 1, events(`{"choices":[{"finish_reason":"length"}]}`), "output limit"},
		{200, 1, deltas(`{"refusal":"I won't."}`), "refused to answer: I won't."},
	} {
		synctest.Test(t, func(t *testing.T) {
			var times []time.Duration
			_, err := offline(t, counted(always(c.status, c.body), &times), "custom").Complete(t.Context(), hello(), nil)
			if failsClearly(t, err, c.want); len(times) != c.attempts || times[len(times)-1] > 3*time.Second {
				t.Errorf("%s: attempts at %v", c.body, times)
			}
		})
	}
	_, err := offline(t, always(200, "<p>", "Content-Type", "text/html"), "custom").Complete(t.Context(), hello(), nil)
	failsClearly(t, err, "web page")
	for reason, want := range map[string]string{"refusal": "refused to answer", "schema_enforcement_failed": "cut off", "model_context_window_exceeded": "too long"} {
		synctest.Test(t, func(t *testing.T) {
			stream := events(`{"type":"message_delta","delta":{"stop_reason":"`+reason+`"}}`, `{"type":"message_stop"}`)
			_, err := offline(t, always(200, stream), "anthropic").Complete(t.Context(), hello(), nil)
			failsClearly(t, err, want)
		})
	}
}

func TestS6ErrorNeverHoldsTheKey(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		for _, reply := range []modeltest.Reply{{Status: 400}, {Status: 401}, {Text: "So"}} {
			reply.Error = "you sent " + testKey
			server := modeltest.Start(t, reply)
			m := server.Model(p)
			m.APIKey = secret.New(testKey)
			if _, err := chain(t, server.Client(), m).Complete(t.Context(), hello(), nil); err == nil || strings.Contains(err.Error(), testKey) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestRetryAfterIsHonoured(t *testing.T) {
	for _, header := range [][]string{
		{"Retry-After", "20"},
		{"Retry-After", "Sat, 01 Jan 2000 00:00:20 GMT"}, // The fake clock starts at that midnight.
		{"Retry-After", "Mon, 01 Jan 1990 00:00:20 GMT", "Date", "Mon, 01 Jan 1990 00:00:00 GMT"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var times []time.Duration
			complete(t, offline(t, counted(func(r *http.Request) (*http.Response, error) {
				if len(times) == 1 {
					return always(429, "", header...)(r)
				}
				return always(200, deltas())(r)
			}, &times), "openai"), hello())
			if times[1] < 20*time.Second || times[1] > 21*time.Second {
				t.Errorf("%q: attempts at %v", header, times)
			}
		})
	}
}

func TestWaitsEndWhenTheyShould(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := offline(t, always(429, "", "Retry-After", "1e30"), "openai").Complete(t.Context(), hello(), nil)
		failsClearly(t, err, "asks for a wait of")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = offline(t, always(429, "", "Retry-After", "50"), "openai").Complete(ctx, hello(), nil)
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
			t.Errorf("%v after %v", err, time.Since(start))
		}
	})
}

func TestSilenceIsAllowedButNotForever(t *testing.T) {
	for ending, want := range map[string]error{"data: [DONE]\n\n": nil, "": llm.ErrCutOff} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, err := offline(t, func(r *http.Request) (*http.Response, error) {
				reader, writer := io.Pipe()
				go func() {
					for _, text := range []string{": alive\n", ": alive\n", ending} {
						time.Sleep(10 * time.Minute)
						_, _ = io.WriteString(writer, text)
					}
					<-r.Context().Done()
					writer.CloseWithError(r.Context().Err())
				}()
				return response(200, reader)
			}, "openai").Complete(t.Context(), hello(), nil)
			if took := time.Since(start); !errors.Is(err, want) || took > 45*time.Minute || want == nil && took > 30*time.Minute+time.Second {
				t.Errorf("%v after %v", err, took)
			}
		})
	}
}

func TestAReplyMayTrickleButNotForever(t *testing.T) {
	for _, drop := range []string{": alive\n", " ", events(`{"choices":[{"delta":{"content":"So"}}]}`)} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, err := offline(t, func(r *http.Request) (*http.Response, error) {
				reader, writer := io.Pipe()
				go func() {
					for time.Since(start) < 24*time.Hour && backoff.Sleep(r.Context(), 7*time.Minute) {
						_, _ = io.WriteString(writer, drop)
					}
					writer.CloseWithError(r.Context().Err())
				}()
				return response(200, reader)
			}, "openai").Complete(t.Context(), hello(), nil)
			failsClearly(t, err, "still unfinished after 6 hours")
			if took := time.Since(start); !errors.Is(err, llm.ErrCutOff) || took != 6*time.Hour {
				t.Errorf("%q: %v after %v", drop, err, took)
			}
		})
	}
}

type blocked struct{ error }

func (blocked) Permanent() bool { return true }

func TestOnlyPassingConnectionErrorsAreRetried(t *testing.T) {
	for _, c := range []struct {
		err      error
		attempts int
		advice   string
	}{{hint.With(blocked{errors.New("blocked")}, "allow it"), 1, "allow it"}, {errors.New("refused"), 4, "ollama serve"}} {
		synctest.Test(t, func(t *testing.T) {
			var times []time.Duration
			_, err := offline(t, counted(func(*http.Request) (*http.Response, error) { return nil, c.err }, &times), "ollama").Complete(t.Context(), hello(), nil)
			failsClearly(t, err, c.err.Error())
			if contains(t, hint.Of(err), c.advice); len(times) != c.attempts {
				t.Errorf("%v: attempts at %v", err, times)
			}
		})
	}
}

func TestS6FallbackGetsOnlyItsOwnKey(t *testing.T) {
	first := modeltest.Start(t, modeltest.Reply{Status: 429, RetryAfter: "30"})
	second, third := modeltest.Start(t, modeltest.Reply{Status: 402}), modeltest.Start(t, modeltest.Text("Here."))
	keys := []string{"OPENAI_API_KEY", "key-of-openai", "ANTHROPIC_API_KEY", "key-of-anthropic"}
	var notices []string
	model, err := provider.New([]config.Model{
		resolve(t, config.Model{Provider: "openai", APIURL: first.URL}, keys...),
		resolve(t, config.Model{Provider: "anthropic", APIURL: second.URL}, keys...),
		resolve(t, config.Model{Provider: "custom:" + third.URL, Name: "local"}, keys...),
	}, func(config.Model) *http.Client { return first.Client() })
	if err != nil {
		t.Fatal(err)
	}
	request := hello()
	request.Notify = func(notice string) { notices = append(notices, notice) }
	if reply := complete(t, model, request); reply.Provider != "custom" || reply.Model != "local" || len(notices) != 2 {
		t.Errorf("got %+v after %q", reply, notices)
	}
	var presented []string
	for _, r := range slices.Concat(first.Requests(), second.Requests(), third.Requests()) {
		presented = append(presented, r.Header.Get("Authorization")+r.Header.Get("X-Api-Key"))
	}
	if !slices.Equal(presented, []string{"Bearer key-of-openai", "key-of-anthropic", ""}) {
		t.Errorf("the servers saw %q", presented)
	}
}

func TestFailedPrimaryRestsAndReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := true
		model := offline(t, func(r *http.Request) (*http.Response, error) {
			if down && r.URL.Host == "openai.invalid" {
				return always(503, "")(r)
			}
			return always(200, deltas())(r)
		}, "openai", "groq")
		answerers := []string{complete(t, model, hello()).Provider}
		down = false
		answerers = append(answerers, complete(t, model, hello()).Provider)
		time.Sleep(time.Minute)
		if answerers = append(answerers, complete(t, model, hello()).Provider); !slices.Equal(answerers, []string{"groq", "groq", "openai"}) {
			t.Errorf("answered by %q", answerers)
		}
		_, err := offline(t, always(401, ""), "openai", "groq").Complete(t.Context(), hello(), nil)
		failsClearly(t, err, "OpenAI rejected the API key (HTTP 401); then Groq rejected")
	})
}

func TestFailedAttemptsAreCharged(t *testing.T) {
	server := modeltest.Start(t, modeltest.Reply{CutOff: true, Usage: &llm.Usage{Input: 100, Output: 1}}, modeltest.Reply{Text: "Hi", Usage: &llm.Usage{Input: 100, Output: 2}})
	m := server.Model(modeltest.Anthropic)
	m.InputPrice, m.OutputPrice = new(1.0), new(1.0)
	if got := complete(t, chain(t, server.Client(), m), hello()).Usage; got != (llm.Usage{Input: 100, Output: 3, MicroUSD: 203, Priced: true}) {
		t.Errorf("got %+v", got)
	}
}
