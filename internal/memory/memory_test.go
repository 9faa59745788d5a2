package memory

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"baihu/internal/authority"
	"baihu/internal/llm"
	"baihu/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, home string, texts ...string) Memory {
	m := Memory{Store: must(store.Open(home))}
	t.Cleanup(m.Store.Close)
	save(t, m, texts...)
	return m
}

func save(t testing.TB, m Memory, texts ...string) []store.Note {
	notes := make([]store.Note, len(texts))
	for i, text := range texts {
		notes[i] = must(m.Clean(store.Note{Text: text, Author: store.ByOwner}))
	}
	check(t, m.Save(notes))
	return notes
}

func search(t testing.TB, m Memory, query string) (texts []string) {
	for _, n := range must(m.Search(t.Context(), Query{Text: query, Limit: 5, Warn: func(text string) { t.Error(text) }})) {
		texts = append(texts, n.Text)
	}
	return texts
}

func TestSearchInAnyScript(t *testing.T) {
	queries := map[string][]string{
		"我每天早上都喜欢喝咖啡和看报纸":                       {"咖啡", "报纸", "咖", "我早上喝什么？"},
		"猫的名字是咪咪，用iPhone拍的":                     {"我的猫叫什么", "iphone"},
		"来週は東京のホテルに泊まります":                       {"東京", "ﾎﾃﾙ"},
		"내일 서울에서 회의가 있습니다":                      {"서울", "회의"},
		"ฉันชอบกินข้าวผัดมาก":                   {"ข้าวผัด"},
		"Café résumé for Zoë in São Paulo":      {"cafe", "RESUME", "zoe", "Sa\u0303o", "ｃａｆｅ"},
		"Die Straße nach Łódź und Ørsted":       {"strasse", "lodz", "orsted"},
		"Сестра живёт в Москве":                 {"живет", "МОСКВА"},
		"Ο δρόμος προς την Αθήνα":               {"ΔΡΟΜΟΣ", "αθηνα"},
		"الاجْتِمَاع يوم الخميس":                {"الاجتماع", "خميس"},
		"मेरी किताब मेज़ पर है":                 {"किताब"},
		"Anna is allergic to peanuts":           {"What is Anna's allergy to a peanut?", "peanut"},
		"The dentist's appointment is on 3 May": {"when do I have my appointments?"},
		"Uses C++ AND title:x NEAR the office":  {`title:x`, `"C++`, `NEAR(`, `office*`, `-office`, `^office OR`, "office\x00'; --"},
	}
	m := open(t, t.TempDir())
	for text := range queries {
		save(t, m, text)
	}
	for text, list := range queries {
		for _, query := range list {
			if got := search(t, m, query); len(got) == 0 || got[0] != text {
				t.Errorf("%q finds %q, want %q first", query, got, text)
			}
		}
	}
	for _, query := range []string{"", `"`, "*", "()", "北京", "啡咖", "what is the weather"} {
		if got := search(t, m, query); len(got) > 0 {
			t.Errorf("%q finds %q", query, got)
		}
	}
}

func FuzzATextFindsItself(f *testing.F) {
	for _, seed := range []string{`a "b" NOT c*`, "咖啡 ﷺ ㍿", "\xff\u0301x", "§ …"} {
		f.Add(seed)
	}
	m := open(f, f.TempDir())
	f.Fuzz(func(t *testing.T, text string) {
		note, err := m.Clean(store.Note{Key: "…", Text: text})
		if err != nil || len(text) > maxQueryBytes/3 {
			return
		}
		check(t, m.Save([]store.Note{note}))
		if got := search(t, m, text); len(got) == 0 && len(queryTerms(text, true)) > 0 {
			t.Errorf("%q does not find itself", text)
		}
	})
}

func TestAnOldNoteIsFoundAmongCommonWords(t *testing.T) {
	texts := []string{"red green blue", "rare red"}
	for i := range 6 * rowsPerWord {
		texts = append(texts, fmt.Sprint([]string{"red", "green", "blue"}[i%3], " n", i))
	}
	for i := range 2 * shortlist {
		texts = append(texts, fmt.Sprint("rare n", i))
	}
	m := open(t, t.TempDir(), texts...)
	for _, query := range texts[:2] {
		if got := search(t, m, query); got[0] != query {
			t.Errorf("%q finds %q", query, got)
		}
	}
}

func TestVersionsAreKeptAndOnlyTheLastIsFound(t *testing.T) {
	m := open(t, t.TempDir())
	for _, n := range []store.Note{{Key: "home", Text: "Lives in Oslo"}, {Key: "home", Text: "Lives in Oslo"}, {Key: "#1", Text: "Lives in Bergen"}} {
		check(t, m.Save([]store.Note{must(m.Clean(n))}))
	}
	if history := must(m.Store.NoteHistory(1)); len(history) != 2 || history[1].Key != "home" || !slices.Equal(search(t, m, "lives"), []string{"Lives in Bergen"}) {
		t.Fatalf("the history is %+v", history)
	}
	check(t, m.Store.ForgetNote(must(m.Find("home")).Version))
	check(t, m.Save([]store.Note{{Text: "Lives in Bergen", Author: store.ByCompaction}}))
	if got := search(t, m, "lives"); got != nil {
		t.Fatalf("a forgotten note is found: %q", got)
	}
	check(t, m.Restore(1, 1))
	if got := search(t, m, "home"); !slices.Equal(got, []string{"Lives in Oslo"}) {
		t.Fatalf("after restoring, the search gives %q", got)
	}
}

func TestErasingLeavesNoTraceWhileTheDatabaseIsOpen(t *testing.T) {
	for _, others := range []int{0, 1500} {
		home := t.TempDir()
		const text = "The \"safe\" opens with qqzyxwv"
		m := open(t, home, text)
		for i := 0; i < others; i += 100 {
			save(t, m, corpus(uint64(i), 100)...)
		}
		c := must(m.Store.Conversation("c"))
		check(t, m.Store.Append(c, llm.Usage{}, store.Message{Typed: len(text), Message: llm.Message{Role: llm.User, Text: text + " piped"}, Recalled: Line(must(m.Find("1")))}))
		if found := must(m.SearchConversations(t.Context(), "qqzyxwv", nil, 1)); len(found) != 1 {
			t.Fatal("the message is not found")
		}
		check(t, m.Erase([]int64{1}))
		for _, path := range must(filepath.Glob(store.Path(home) + "*")) {
			if strings.Contains(string(must(os.ReadFile(path))), "zyxwv") {
				t.Errorf("with %d other notes, %s still holds the word", others, filepath.Base(path))
			}
		}
		message := must(m.Store.Conversation("c")).Messages[0]
		if message.Text[message.Typed:] != " piped" || len(must(m.SearchConversations(t.Context(), "piped", nil, 1))) != 1 {
			t.Errorf("the rest of the message has changed: %+v", message)
		}
		if left := len(must(m.Store.Notes(store.Current, math.MaxInt64, math.MaxInt))); left != others {
			t.Errorf("%d notes are left of %d", left, others)
		}
	}
}

func TestH3ConversationsAreSearchedWithinTheirAudience(t *testing.T) {
	m := open(t, t.TempDir())
	places := map[authority.Audience]store.Place{authority.Owner: store.Local, authority.Group: store.Public, "telegram 1": "telegram:1", "telegram 2": "telegram:2"}
	for audience, place := range places {
		c := &store.Conversation{Name: "in " + string(place), Audience: audience, Place: place}
		text := strings.Repeat("padding ", 300) + "the password " + markWord("telegram:1") + strings.Repeat(" padding", 300)
		check(t, m.Store.Append(c, llm.Usage{}, store.Message{Message: llm.Message{Role: llm.User, Text: text}},
			store.Message{Message: llm.Message{Role: llm.Tool, Text: "a page with a password"}}))
	}
	delete(places, authority.Group)
	for audience, place := range places {
		found := must(m.Of([]authority.Audience{audience}).SearchConversations(t.Context(), "password", nil, 10))
		if len(found) != 1 || found[0].Place != place || !strings.Contains(found[0].Text, "password") || len(found[0].Text) > 700 {
			t.Errorf("%q finds %+v", audience, found)
		}
	}
}

// corpus makes notes of 8 to 23 words, drawn from 50,000 by Zipf's law as in real text.
func corpus(seed uint64, count int) []string {
	random := rand.New(rand.NewPCG(seed, 1))
	zipf := rand.NewZipf(random, 1.05, 2, 50_000)
	texts := make([]string, count)
	for i := range texts {
		words := make([]string, 8+random.IntN(16))
		for j := range words {
			words[j] = fmt.Sprint("w", zipf.Uint64())
		}
		texts[i] = strings.Join(words, " ")
	}
	return texts
}
