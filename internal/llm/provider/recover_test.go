package provider_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"maps"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"baihu/internal/config"
	"baihu/internal/llm"
	"baihu/internal/llm/provider"
	"baihu/internal/modeltest"
)

type notes map[string]string

func (n notes) ModelNote(name string) (string, error) { return n[name], nil }

func (n notes) SetModelNote(name, text string) error {
	n[name] = text
	return nil
}

// restarting asks through a new chain each time, so that only the notes carry anything over.
type restarting struct {
	t       *testing.T
	server  *modeltest.Server
	model   config.Model
	notes   notes
	notices []string
}

func restarts(t *testing.T, p modeltest.Protocol, script modeltest.Script, models ...string) *restarting {
	server := modeltest.StartScript(t, script, modeltest.Options{Models: models})
	return &restarting{t: t, server: server, model: server.Model(p), notes: notes{}}
}

func (r *restarting) chain() *provider.Chain {
	c := chain(r.t, r.server.Client(), r.model)
	c.RememberIn(r.notes)
	return c
}

func (r *restarting) complete(req llm.Request) (llm.Reply, error) {
	req.Notify = func(notice string) { r.notices = append(r.notices, notice) }
	return r.chain().Complete(r.t.Context(), req, nil)
}

// recovers wants an answer with notices, and then one at the first try with none. It returns that request.
func (r *restarting) recovers(req llm.Request, notices ...string) modeltest.Request {
	r.t.Helper()
	before, _ := json.Marshal(req.Messages)
	if _, err := r.complete(req); err != nil {
		r.t.Fatal(err)
	}
	asked := len(r.server.Requests())
	_, err := r.complete(req)
	if all := r.server.Requests(); err != nil || len(all) != asked+1 || len(r.notices) != len(notices) {
		r.t.Fatalf("%d more requests, the notices %q, %v", len(all)-asked, r.notices, err)
	}
	if after, _ := json.Marshal(req.Messages); !bytes.Equal(before, after) {
		r.t.Error("the caller's history was changed")
	}
	contains(r.t, strings.Join(r.notices, "\n"), notices...)
	return r.server.Requests()[asked]
}

func rejecting(words string, when func(modeltest.Request) bool) modeltest.Script {
	return func(r modeltest.Request) modeltest.Reply {
		if when(r) {
			return modeltest.Reply{Status: http.StatusBadRequest, Error: words}
		}
		return modeltest.Reply{Thinking: "a thought about " + r.Last().Text, Text: "Fine."}
	}
}

func sends(text string) func(modeltest.Request) bool {
	return func(r modeltest.Request) bool { return strings.Contains(string(r.Body), text) }
}

// noise is a picture that does not compress.
func noise(width, height int) llm.Image {
	picture := image.NewGray(image.Rect(0, 0, width, height))
	_, _ = rand.NewChaCha8([32]byte{}).Read(picture.Pix)
	var data bytes.Buffer
	_ = png.Encode(&data, picture)
	return llm.Image{MediaType: "image/png", Data: data.Bytes()}
}

func showing(images ...llm.Image) llm.Message {
	return llm.Message{Role: llm.User, Text: "look", Images: images}
}

func said(text string) llm.Message { return llm.Message{Role: llm.Assistant, Text: text} }

func picturesOf(r modeltest.Request) (images []llm.Image) {
	for _, m := range r.Messages {
		images = append(images, m.Images...)
	}
	return images
}

func TestABlindModelGetsANote(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		r := restarts(t, p, echo, "blind")
		contains(t, r.recovers(conversation(showing(noise(2, 2))), "cannot see pictures").Last().Text, "look\n[A picture was left out")
		if _, err := r.complete(conversation(showing(noise(3, 3)))); err != nil || len(r.server.Requests()) != 4 || len(r.notices) != 1 {
			t.Errorf("another picture took %d requests in all, with %q, %v", len(r.server.Requests()), r.notices, err)
		}
	})
}

func TestBlindnessIsKnownByAnyStatusAndLapses(t *testing.T) {
	for status, words := range map[int]string{404: "No endpoints found that support image input", 500: "no encoder for an image", 200: "not an image model"} {
		synctest.Test(t, func(t *testing.T) {
			var sent string
			blind, notices := true, 0
			model := offline(t, func(r *http.Request) (*http.Response, error) {
				answer, err := recording(deltas(`{"content":"Hi"}`), &sent)(r)
				if blind && strings.Contains(sent, "image_url") {
					return always(status, `{"error":{"message":"`+words+`"}}`)(r)
				}
				return answer, err
			}, "custom")
			req := conversation(showing(noise(2, 2)))
			req.Notify = func(string) { notices++ }
			for _, blind = range []bool{true, true, false} {
				complete(t, model, req)
				time.Sleep(2 * time.Hour)
			}
			if contains(t, sent, "image_url"); notices != 1 {
				t.Errorf("%d: the owner was told %d times", status, notices)
			}
		})
	}
}

func TestOnlyTheRejectedPicturesGo(t *testing.T) {
	old, recent := noise(2, 2), noise(3, 3)
	for _, words := range []string{"At most 1 image(s) may be provided", "Invalid API parameter"} {
		r := restarts(t, modeltest.OpenAI, rejecting(words, func(r modeltest.Request) bool { return len(picturesOf(r)) > 1 }))
		got := picturesOf(r.recovers(conversation(showing(old), said("Yes."), showing(recent)), "1 picture"))
		if len(got) != 1 || !bytes.Equal(got[0].Data, recent.Data) {
			t.Errorf("%s: %d pictures were kept, want the newest", words, len(got))
		}
	}
	r := restarts(t, modeltest.Anthropic, rejecting("Could not process image", func(r modeltest.Request) bool {
		return slices.ContainsFunc(picturesOf(r), func(i llm.Image) bool { return bytes.Equal(i.Data, old.Data) })
	}))
	r.recovers(conversation(showing(old)), "1 picture")
	if r.notices = nil; len(picturesOf(r.recovers(conversation(showing(old), said("Yes."), showing(recent))))) != 1 {
		t.Error("one bad picture kept a good one out")
	}
}

func TestALimitOnTheNumberOfPicturesIsLearned(t *testing.T) {
	for _, words := range []string{"At most 3 image(s) may be provided in one request.", "Too many images: 5. This model supports up to 3 images"} {
		r := restarts(t, modeltest.OpenAI, rejecting(words, func(r modeltest.Request) bool { return len(picturesOf(r)) > 3 }))
		history := []llm.Message{showing(noise(1, 1), noise(2, 2), noise(3, 3), noise(4, 4)), said("Yes."), showing(noise(5, 5))}
		r.recovers(conversation(history...), "takes 3 picture(s) at a time")
		asked := len(r.server.Requests())
		r.notices = nil
		got := picturesOf(r.recovers(conversation(append(history, said("Yes."), showing(noise(6, 6)))...)))
		if len(got) != 3 || !bytes.Equal(got[2].Data, noise(6, 6).Data) || len(r.server.Requests()) != asked+2 {
			t.Errorf("%s: %d pictures were sent, in %d requests", words, len(got), len(r.server.Requests())-asked)
		}
	}
}

func TestFewerPicturesAreNoLargerOnes(t *testing.T) {
	r := restarts(t, modeltest.OpenAI, rejecting("At most 1 image(s) may be provided", func(r modeltest.Request) bool { return len(picturesOf(r)) > 1 }))
	req := conversation(showing(noise(1, 1), noise(2, 2), noise(3, 3), noise(4, 4)), said("Yes."), showing(noise(1800, 1800)))
	if size := len(picturesOf(r.recovers(req, "takes 1 picture(s) at a time"))[0].Data); size > 3e6 {
		t.Errorf("a picture of %d bytes was sent", size)
	}
}

func TestABadPicturesNumberIsNoLimit(t *testing.T) {
	bad := noise(1, 1)
	r := restarts(t, modeltest.OpenAI, rejecting("Could not process image 1", func(r modeltest.Request) bool { return bytes.Equal(picturesOf(r)[0].Data, bad.Data) }))
	r.recovers(conversation(showing(bad, noise(2, 2))), "would not take 1 picture")
}

func TestAPictureThatWasOneTooManyCanBeShownAgain(t *testing.T) {
	first, second := noise(2, 2), noise(3, 3)
	r := restarts(t, modeltest.OpenAI, rejecting("Invalid API parameter", func(r modeltest.Request) bool { return len(picturesOf(r)) > 1 }))
	history := []llm.Message{showing(first), said("Yes."), showing(second)}
	r.recovers(conversation(history...), "1 picture")
	again := llm.Message{Role: llm.User, Text: "the first once more", Images: []llm.Image{first}}
	r.notices = nil
	if got := picturesOf(r.recovers(conversation(append(history, said("Yes."), again)...), "1 picture")); len(got) != 1 || !bytes.Equal(got[0].Data, first.Data) {
		t.Errorf("%d pictures were sent, want the one that was shown again", len(got))
	}
}

func TestAModelThatHasSeenIsNotBlindedByOnePicture(t *testing.T) {
	bad := noise(3, 3)
	r := restarts(t, modeltest.OpenAI, rejecting("The image is no good", func(r modeltest.Request) bool {
		return slices.ContainsFunc(picturesOf(r), func(i llm.Image) bool { return bytes.Equal(i.Data, bad.Data) })
	}))
	r.recovers(conversation(showing(noise(2, 2))))
	r.recovers(conversation(showing(bad)), "1 picture")
	if r.notices = nil; len(picturesOf(r.recovers(conversation(showing(noise(4, 4)))))) != 1 {
		t.Error("another conversation's picture was kept out")
	}
}

func TestRejectedReasoningGoes(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		for _, words := range []string{"The encrypted content could not be verified", "Invalid API parameter"} {
			r := restarts(t, p, rejecting(words, sends("a thought about hello")))
			req := answered(t, hello(), complete(t, r.chain(), hello()))
			req.Messages = append(req.Messages, user("more"))
			r.recovers(req, "earlier reasoning")
			req = answered(t, req, complete(t, r.chain(), req))
			req.Messages, r.notices = append(req.Messages, user("again")), nil
			contains(t, string(r.recovers(req).Body), "a thought about more")
		}
	})
}

func withOutsideTools(req llm.Request) llm.Request {
	req.Tools = append(req.Tools,
		llm.ToolSpec{Name: "mail__send", Schema: json.RawMessage(`{"type":"object","properties":{"to":{"$ref":"#/$defs/to"}},"$defs":{"to":{"type":"string","description":"An address."}}}`)},
		llm.ToolSpec{Name: "mail__search", Schema: json.RawMessage(`{"type":"object","properties":{"q":{"type":"string"}}}`)})
	return req
}

func TestARejectedSchemaIsSimplifiedOrLeftOut(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		for _, words := range []string{
			"Invalid schema for function 'mail__send'", "tools.1.custom.input_schema: JSON schema is invalid",
			"Unknown name at 'tools[0].function_declarations[1].parameters'", "Invalid API parameter",
		} {
			got := restarts(t, p, rejecting(words, sends("$ref"))).recovers(withOutsideTools(hello()), "simpler")
			contains(t, string(got.Tools[1].Schema), `"to":{"type":"string","description":"An address."}`)
		}
		got := restarts(t, p, rejecting("Invalid schema for function 'mail__send'", sends("mail__send"))).recovers(withOutsideTools(hello()), "simpler", "left out")
		if len(got.Tools) != 2 || got.Tools[1].Name != "mail__search" {
			t.Errorf("the tools are %+v", got.Tools)
		}
		got = restarts(t, p, rejecting("Invalid API parameter", sends("mail__send"))).recovers(withOutsideTools(hello()), "MCP servers")
		if len(got.Tools) != 1 {
			t.Errorf("the tools are %+v", got.Tools)
		}
	})
}

func TestAlternativesAtTheTopOfASchemaAreNeverSent(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		req := hello()
		req.Tools[0].Schema = json.RawMessage(`{"oneOf":[{"properties":{"a":{"type":"string"}}},{"properties":{"b":{"type":"string"}}}]}`)
		contains(t, string(restarts(t, p, echo).recovers(req).Tools[0].Schema), `"a":`, `"b":`)
	})
}

func TestAModelWithoutToolsChatsUnlessThereIsAFallback(t *testing.T) {
	r := restarts(t, modeltest.Ollama, echo, "notools")
	r.recovers(hello(), "cannot call tools")
	fallback := modeltest.StartScript(t, echo, modeltest.Options{})
	if reply := complete(t, chain(t, r.server.Client(), r.model, fallback.Model(modeltest.Anthropic)), hello()); reply.Provider != "anthropic" {
		t.Errorf("%s answered", reply.Provider)
	}
}

func TestAFullContextInUnknownWords(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		r := restarts(t, p, rejecting("Range of input length should be [1, 30720]", func(r modeltest.Request) bool { return len(r.Body) > 4*30720 }))
		r.model.InputPrice, r.model.OutputPrice = new(1.0), new(1.0)
		long := withOutsideTools(conversation(showing(noise(2, 2)), said(strings.Repeat("word ", 30000)), user("hello")))
		reply, err := r.complete(long)
		failsClearly(t, err, "Range of input length")
		if !errors.Is(err, llm.ErrContextFull) || reply.Message.Text != "" || reply.Usage.MicroUSD == 0 || r.chain().ContextWindow() != 30720 {
			t.Errorf("%+v, %v, a window of %d", reply, err, r.chain().ContextWindow())
		}
		long.Messages = long.Messages[:1]
		if got := r.recovers(long); len(picturesOf(got)) != 1 || !sends("$ref")(got) {
			t.Error("something innocent was left out")
		}
	})
}

func TestARejectionInTheStreamIsRecoveredFrom(t *testing.T) {
	for code, want := range map[string]error{"invalid_parameter_error": llm.ErrContextFull, "tool_use_failed": llm.ErrCutOff} {
		synctest.Test(t, func(t *testing.T) {
			var sent string
			_, err := offline(t, func(r *http.Request) (*http.Response, error) {
				if answer, err := recording(deltas(), &sent)(r); !strings.Contains(sent, "earlier") {
					return answer, err
				}
				return always(200, events(`{"error":{"message":"No","type":"invalid_request_error","code":"`+code+`"}}`))(r)
			}, "custom").Complete(t.Context(), conversation(user("earlier"), said("Yes."), user("hello")), nil)
			if !errors.Is(err, want) {
				t.Errorf("%s gave %v", code, err)
			}
		})
	}
}

func TestToolsThatFillTheContextAloneAreLeftOut(t *testing.T) {
	r := restarts(t, modeltest.OpenAI, rejecting("prompt is too long", sends("mail__send")))
	if _, err := r.complete(withOutsideTools(conversation(user(strings.Repeat("word ", 2000))))); !errors.Is(err, llm.ErrContextFull) {
		t.Errorf("a conversation that can be compacted gave %v", err)
	}
	r.recovers(withOutsideTools(hello()), "MCP servers")
}

func TestOnlyARealWindowIsLearned(t *testing.T) {
	for words, want := range map[string]int{
		"maximum context length is 8192 tokens, but you sent 10020 (request 2026010112000)":       8192,
		"maximum context length is 128000. You asked for 140000: 10000 and 130000 for completion": 128000,
		"prompt is too long (code 99001)": 128000,
	} {
		r := restarts(t, modeltest.OpenAI, rejecting(words, sends("")))
		if _, err := r.complete(conversation(user(strings.Repeat("word", 10000)))); !errors.Is(err, llm.ErrContextFull) || r.chain().ContextWindow() != want {
			t.Errorf("%s gave a window of %d, %v", words, r.chain().ContextWindow(), err)
		}
	}
}

func TestNothingIsLostToAFlukeOrToWhatNothingCures(t *testing.T) {
	tookPicturesAlone := regexp.MustCompile(`^\{"until":\{"took pictures":\d+\}\}$`)
	req := withOutsideTools(conversation(showing(noise(2, 2)), said("Yes."), user("hello")))
	for _, rejections := range []int{1, 99} {
		left := rejections
		r := restarts(t, modeltest.OpenAI, rejecting("Not in your region", func(modeltest.Request) bool { left--; return left >= 0 }))
		_, err := r.complete(req)
		maps.DeleteFunc(r.notes, func(_, note string) bool { return err == nil && tookPicturesAlone.MatchString(note) })
		if (err == nil) != (rejections == 1) || errors.Is(err, llm.ErrContextFull) || len(r.notes)+len(r.notices) > 0 || len(r.server.Requests()) > 10 {
			t.Errorf("%d rejections gave %v, %q and %d requests", rejections, err, r.notices, len(r.server.Requests()))
		}
	}
}

func TestARequestOverTheRateLimitFallsBack(t *testing.T) {
	var times []time.Duration
	answer := counted(func(r *http.Request) (*http.Response, error) {
		if r.URL.Host == "groq.invalid" {
			return always(413, `{"error":{"message":"Request too large: Limit 6000, Requested 14810","type":"tokens","code":"rate_limit_exceeded"}}`)(r)
		}
		return always(200, deltas())(r)
	}, &times)
	if reply := complete(t, offline(t, answer, "groq", "xai"), hello()); reply.Provider != "xai" || len(times) != 2 {
		t.Errorf("%s answered after %d requests", reply.Provider, len(times))
	}
	// With no fallback, only a shorter conversation can ever pass.
	_, err := offline(t, answer, "groq").Complete(t.Context(), hello(), nil)
	if failsClearly(t, err, "rate limit"); !errors.Is(err, llm.ErrContextFull) {
		t.Errorf("%v would not be compacted", err)
	}
}

func TestPicturesFitEveryRequest(t *testing.T) {
	wide, heavy := noise(4100, 10), noise(1800, 1800)
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		for _, failed := range []bool{false, true} {
			req := conversation(showing(heavy), llm.Message{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: "a", Name: "shell"}, {ID: "b", Name: "shell"}}},
				llm.Message{Role: llm.Tool, CallID: "a", Text: "a screenshot", Images: []llm.Image{wide}, Failed: failed}, llm.Message{Role: llm.Tool, CallID: "b", Text: "none"})
			if failed {
				req.Messages = append(req.Messages[1:], showing(wide))
			}
			server := modeltest.StartScript(t, echo, modeltest.Options{})
			complete(t, connect(t, server, p), req)
			images := picturesOf(server.Requests()[0])
			for _, sent := range images {
				header, format, err := image.DecodeConfig(bytes.NewReader(sent.Data))
				if err != nil || header.Width > 2000 || header.Width < 1800 || len(sent.Data) > 3e6 || sent.MediaType != "image/"+format {
					t.Errorf("%s of %d bytes and %d pixels, %v", sent.MediaType, len(sent.Data), header.Width, err)
				}
			}
			if len(images) != 2 || len(server.Requests()) != 1 {
				t.Errorf("%d pictures arrived, in the first of %d requests", len(images), len(server.Requests()))
			}
		}
	})
}

func TestTheNewestPicturesAreKept(t *testing.T) {
	var images []llm.Image
	for i := range 7 {
		images = append(images, noise(900+i, 900))
	}
	r := restarts(t, "groq", echo)
	if _, err := r.complete(conversation(showing(images...))); err != nil || len(r.notices) != 1 {
		t.Fatal(r.notices, err)
	}
	got := r.server.Requests()[0]
	last, _, _ := image.DecodeConfig(bytes.NewReader(picturesOf(got)[4].Data))
	if len(picturesOf(got)) != 5 || len(got.Body) > 4<<20 || strings.Count(got.Last().Text, "left out") != 2 || last.Width <= last.Height {
		t.Errorf("%d pictures in %d bytes, with %q", len(picturesOf(got)), len(got.Body), got.Last().Text)
	}
}

// The test plays the turn loop's one duty here, which is to drop history when the context is full.
func TestHelloIsAnsweredAfterAnyFailure(t *testing.T) {
	for _, p := range modeltest.Protocols() {
		failures := 0
		for seed := range uint64(25) {
			faults := modeltest.NewUnreliable(seed, func(r modeltest.Request) modeltest.Reply {
				return modeltest.Reply{Thinking: fmt.Sprint(len(r.Body)), Text: "Heard " + r.Last().Text}
			})
			server := modeltest.StartScript(t, faults.Script, modeltest.Options{})
			synctest.Test(t, func(t *testing.T) {
				model, req := chain(t, server.InProcess(), server.Model(p)), withOutsideTools(conversation())
				say := func(m llm.Message) (llm.Reply, error) {
					req.Messages = append(req.Messages, m)
					reply, err := model.Complete(t.Context(), req, nil)
					if errors.Is(err, llm.ErrContextFull) {
						req.Messages = req.Messages[len(req.Messages)-1:]
						reply, err = model.Complete(t.Context(), req, nil)
					}
					req = answered(t, req, reply)
					return reply, err
				}
				for step := range 6 {
					faults.SetRate(0.7)
					if _, err := say([]llm.Message{showing(noise(step+1, 1)), user(strings.Repeat("long ", 900)), user("short")}[(int(seed)+step)%3]); err != nil {
						failures++
					}
					faults.SetRate(0)
					if reply, err := say(user("hello")); err != nil || !strings.HasSuffix(reply.Message.Text, "hello") {
						t.Fatalf("%s, seed %d, step %d: %+v, %v", p, seed, step, reply, err)
					}
				}
			})
		}
		if failures == 0 {
			t.Errorf("%s: nothing failed", p)
		}
	}
}
