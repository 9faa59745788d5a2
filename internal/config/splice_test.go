package config

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

// scalars decodes text with the TOML library alone, into each scalar's key and value.
func scalars(t rapid.TB, text []byte) map[string]string {
	var tree any
	if err := toml.Unmarshal(text, &tree); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	flat := map[string]string{}
	var visit func(path []string, value any)
	visit = func(path []string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for name, child := range value {
				visit(append(path, name), child)
			}
		case []any:
			for i, child := range value {
				visit(append(path, strconv.Itoa(i)), child)
			}
		default:
			flat[joinKey(path)] = fmt.Sprint(value)
		}
	}
	visit(nil, tree)
	return flat
}

// checkEdit makes one edit, which must change that key alone. Nil texts remove the key.
func checkEdit(t rapid.TB, d *document, path, texts []string) *document {
	key, want := joinKey(path), scalars(t, d.text)
	maps.DeleteFunc(want, func(k, _ string) bool { return k == key || strings.HasPrefix(k, key+".") })
	edited, err := d, error(nil)
	if n := d.root.get(path...); texts != nil {
		edited, err = d.setList(path, texts)
	} else if n != nil {
		edited, err = d.remove(n)
	}
	if err != nil {
		t.Fatalf("editing %s: %v in:\n%s", key, err, d.text)
	}
	for i, text := range texts {
		want[key+"."+strconv.Itoa(i)] = text
	}
	if got := scalars(t, edited.text); !maps.Equal(got, want) {
		t.Fatalf("editing %s turned\n%s\ninto\n%s", key, d.text, edited.text)
	}
	return edited
}

func TestEditsKeepEveryOtherValueAndEveryComment(t *testing.T) {
	styles := [][]string{
		{"", "top = 1 # c\n", "'top' = '''\n[a]\n'''\n", "top = [[1, 2], [], [{x = ']'}]]\n"},
		{"", "b.x = 1 # c\n", "b = {}\n", "b = { x = [1], y.z = 2 } # c\n", "b = {\n  x = 1, # c\n  y = { z = 2 } # c\n}\n"},
		{"", "\n# c\n[a] # c\n", "[ a ]\n  x = [ # c\n  'p' # c\n  , 'q',\n # c\n] # c\n", "[a]\nx = ['p',\n 'q']\ny.z = 1\n", "[a.y]\nz = 1\n", "[a.y.w]\n[a]\n"},
		{"", "[[list]]\nx = 1\n[list.sub]\n[[list]] # c\n", "# c"},
	}
	keys := []string{"top", "new", "a.x", "a.n", "a.y.z", "a.y.n", "a.m.n", "b.x", "b.n", "b.y.z", "b.y.n", "c.d.e", `c."d.e"`}
	rapid.Check(t, func(t *rapid.T) {
		var text string
		for _, choices := range styles {
			text += rapid.SampledFrom(choices).Draw(t, "part")
		}
		text = strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline"))
		d, err := parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		comments := strings.Count(text, "# c")
		for range 8 {
			path, _ := splitKey(rapid.SampledFrom(keys).Draw(t, "key"))
			var texts []string
			if rapid.Bool().Draw(t, "set") {
				item := rapid.OneOf(rapid.SampledFrom([]string{"p", "q"}), rapid.String())
				texts = append([]string{}, rapid.SliceOfN(item, 0, 3).Draw(t, "texts")...)
			} else if n := d.root.get(path...); n != nil {
				// The comments inside a value go with it.
				comments -= strings.Count(string(d.text[n.start:n.end]), "# c")
			}
			d = checkEdit(t, d, path, texts)
		}
		if strings.Count(string(d.text), "# c") != comments {
			t.Fatalf("comments were lost from\n%s\nin\n%s", text, d.text)
		}
	})
}

func FuzzDocument(f *testing.F) {
	f.Add(contentOf(f, "testdata/rust.toml"), uint8(9))
	f.Add("a = {b.c = [1, [2, {d = 'x'}], # c\n],\n e = 1979-05-27 07:32:00Z}\r\n[[fallback]]\n[fallback.x]\ny.z = ''", uint8(1))
	f.Add("input_price = 1\nfallback = [{output_price = 2}, 3]\n[x.y.z]\n[x]\nlevel = 'full'", uint8(2))
	home := f.TempDir()
	f.Fuzz(func(t *testing.T, text string, pick uint8) {
		d, err := parse([]byte(text))
		if err != nil {
			return
		}
		_ = decode(&file{source: source{home, BuiltInChannels}, doc: d}, nil).err()
		var values []*node
		d.root.walk(func(n *node) {
			if n.holder != nil && !n.parent.isArray() {
				values = append(values, n)
			}
		})
		if len(values) == 0 {
			return
		}
		n := values[int(pick)%len(values)]
		checkEdit(t, d, n.path(), nil)
		checkEdit(t, d, n.path(), []string{"x", "y"})
		if n.parent.get("fresh") == nil {
			checkEdit(t, d, append(n.parent.path(), "fresh"), []string{"x"})
		}
	})
}
