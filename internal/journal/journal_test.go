package journal

import (
	"strings"
	"testing"
	"time"
)

func FuzzAnEntryCoversItsPathWhateverCameBefore(f *testing.F) {
	f.Add("", "a b/c\nd")
	f.Add("12 tr", "x")
	f.Add("1 true  /\x00", "../x")
	f.Fuzz(func(t *testing.T, before, name string) {
		if strings.ContainsRune(name, 0) {
			return
		}
		var c Changes
		now := time.UnixMilli(1 << 40)
		c.Add(append([]byte(before+"\x00"), Entry{Time: now, Path: name, File: "f"}.Bytes()...), now)
		if !c.HasPath(name) || !c.HasFile("f") || c.HasFile("") {
			t.Errorf("%q is not covered", name)
		}
	})
}

func TestOnlyTreesAndRecentEntriesCover(t *testing.T) {
	var c Changes
	now := time.Now()
	for _, e := range []Entry{{Time: now, Path: "made"}, {Time: now, Path: "a/moved", Tree: true}, {Time: now.Add(-time.Second), Path: "old"}} {
		c.Add(e.Bytes(), now)
	}
	for name, want := range map[string]bool{"made": true, "Made": true, "made/x": false, "a/moved/x/y": true, "a": false, "a/other": false, "old": false} {
		if c.HasPath(name) != want {
			t.Errorf("%s is covered: %t", name, !want)
		}
	}
	if c.Add(Everything().Bytes(), now); !c.HasPath("old") {
		t.Error("everything is not")
	}
}
