package secret

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const sample = "sk-live-0123456789abcdef"

func TestS6NothingPrintsACredential(t *testing.T) {
	value := New(sample)
	type holder struct {
		Public  Value
		private Value
		pointer *Value
	}
	var out bytes.Buffer
	for _, subject := range []any{value, &value, holder{value, value, &value}, []Value{value}, NewRedactor(value), &Key{value}} {
		for verb := 'A'; verb <= 'z'; verb++ {
			for _, flag := range []string{"", "+", "#"} {
				fmt.Fprintf(&out, "%"+flag+string(verb), subject)
			}
		}
		if err := json.NewEncoder(&out).Encode(subject); err != nil {
			t.Fatal(err)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "subject", subject)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "subject", subject)
	}
	for _, spelling := range []string{sample, fmt.Sprintf("%x", sample), fmt.Sprintf("%d", []byte(sample))} {
		if strings.Contains(out.String(), spelling) {
			t.Errorf("printed %s", spelling)
		}
	}
	if encoded, _ := json.Marshal(value); string(encoded) != `"[redacted]"` {
		t.Errorf("JSON = %s", encoded)
	}
}

func TestS6OnlyKnownValuesAreRedacted(t *testing.T) {
	redactor := NewRedactor(New(sample), New(sample+"-long"), New("cdef-tail"), New("ollama"), New("x"), New("lm-studio"), Value{})
	for text, want := range map[string]string{
		"key=" + sample + ";":                "key=[redacted];",
		sample + sample:                      "[redacted][redacted]",
		sample + "-long!":                    "[redacted]!",
		sample + "-tail":                     "[redacted]",
		"ollama, lm-studio and x":            "ollama, lm-studio and x",
		"sk-live-9f8e7d6c5b4a39281706.chunk": "sk-live-9f8e7d6c5b4a39281706.chunk",
	} {
		if got := redactor.Redact(text); got != want {
			t.Errorf("Redact(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestNilRedactorPassesEverything(t *testing.T) {
	var redactor *Redactor
	var out strings.Builder
	w := redactor.Writer(&out)
	fmt.Fprint(w, redactor.Redact(sample))
	if err := w.Close(); err != nil || out.String() != sample {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestWriterHoldsBackOnlyAPossibleBeginning(t *testing.T) {
	var out strings.Builder
	w := NewRedactor(New(sample)).Writer(&out)
	for _, step := range [][2]string{
		{"hello ", "hello "}, {"sk-li", "hello "}, {"on ", "hello sk-lion "},
		{sample, "hello sk-lion [redacted]"}, {"sk", "hello sk-lion [redacted]"},
	} {
		if fmt.Fprint(w, step[0]); out.String() != step[1] {
			t.Fatalf("after %q: %q, want %q", step[0], out.String(), step[1])
		}
	}
	if w.Close(); !strings.HasSuffix(out.String(), "]sk") {
		t.Errorf("Close left %q", out.String())
	}
}

func TestS6WriterAgreesWithRedactHoweverTheTextIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plain := rapid.SliceOfN(rapid.StringMatching(`[xy]{8,11}`), 1, 3).Draw(t, "secrets")
		var values []Value
		for _, p := range plain {
			values = append(values, New(p))
		}
		piece := rapid.OneOf(rapid.SampledFrom(plain), rapid.StringMatching(`[xyz]{0,6}`))
		text := strings.Join(rapid.SliceOfN(piece, 0, 12).Draw(t, "pieces"), "")
		redactor := NewRedactor(values...)
		var out strings.Builder
		w := redactor.Writer(&out)
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "cut")
			fmt.Fprint(w, rest[:n])
			rest = rest[n:]
		}
		if w.Close(); out.String() != redactor.Redact(text) {
			t.Fatalf("streamed %q, whole %q", out.String(), redactor.Redact(text))
		}
		for _, p := range plain {
			if strings.Contains(out.String(), p) {
				t.Fatalf("%q survives in %q", p, out.String())
			}
		}
	})
}

func TestWriterMemoryIsFlat(t *testing.T) {
	w := NewRedactor(New("aaaaaaaaaa")).Writer(io.Discard).(*redactingWriter)
	fmt.Fprint(w, strings.Repeat("a", 1<<20), strings.Repeat("b", 1<<20))
	if size := cap(w.held) + cap(w.out); size > 4*streamChunk {
		t.Errorf("holds %d bytes", size)
	}
}

func BenchmarkWriter(b *testing.B) {
	text := bytes.Repeat([]byte("some tests pass, so the task is basically done\n"), 1<<14)
	w := NewRedactor(New(sample), New("xoxb-1234-5678-abcdef"), New("123456:ABCDEF-ghijkl")).Writer(io.Discard)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		_, _ = w.Write(text)
	}
}
