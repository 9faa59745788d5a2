package memory

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"testing"

	"baihu/internal/llm"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// FuzzN6IndexFindsWhatTheOwnerTyped holds the look-up by words to a plain reading of the message.
func FuzzN6IndexFindsWhatTheOwnerTyped(f *testing.F) {
	for _, seed := range [][2]string{
		{"Write to Bob@Example.com.", "bob@example.com"},
		{"发给bob@example.com吧", "bob@example.com"},
		{"转给 张三 吧", "张三"},
		{"the room \"#?\" please", "#?"},
		{"call +1 555 0100", "+1 555 0100"},
		{"see EXAMPLE.com:443/a?b=NOT", "https://example.com/a?b=NOT"},
		{"see example.com/café", "https://example.com/caf%C3%A9"},
		{"see https://bücher.example/a", "https://xn--bcher-kva.example/a"},
		{strings.Repeat("filler ", 10_000) + "desk@example.com", "desk@example.com"},
	} {
		if !typing(seed[0]).HasLink(seed[1]) {
			f.Errorf("%.80q does not hold %q", seed[0], seed[1])
		}
		f.Add(seed[0], seed[1])
	}
	m, count := open(f, f.TempDir()), 0
	f.Fuzz(func(t *testing.T, typed, value string) {
		if typed != strings.ToValidUTF8(typed, "") || strings.ContainsRune(typed, 0) {
			return
		}
		count++
		c := must(m.Store.Conversation(strconv.Itoa(count)))
		check(t, m.Store.Append(c, llm.Usage{}, store.Message{Typed: len(typed), Message: llm.Message{Role: llm.User, Text: typed + "\n\n" + value}}))
		indexed := policy.Words(func(about string) iter.Seq[string] {
			return slices.Values(must(m.OwnersWords(t.Context(), c.Name, "owner", about)))
		})
		if got, want := indexed.HasLink(value), typing(typed).HasLink(value); got != want {
			t.Errorf("%q in %.80q: %t, want %t", value, typed, got, want)
		}
	})
}

func typing(message string) policy.Words {
	return func(string) iter.Seq[string] { return slices.Values([]string{message}) }
}
