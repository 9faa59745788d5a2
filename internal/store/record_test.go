package store

import (
	"slices"
	"testing"
	"time"
)

func TestRecordsAreFoundAcrossScans(t *testing.T) {
	s, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	var newestFirst []Record
	for i := range 24 {
		r := Record{
			ID: int64(1 + i*recordsPerScan/2), Time: time.UnixMilli(int64(i)), MAC: []byte{0},
			Turn: string(rune('a' + i/3)), Conversation: string(rune('a' + i%5)), Tool: []string{"shell", "file_read", "file_read"}[i%3],
			Outcome: []Outcome{Allowed, Refused, Approved, Noted}[i%4],
		}
		if err := s.AddRecord(&r, func(Ledger) error { return nil }); err != nil {
			t.Fatal(err)
		}
		newestFirst = slices.Insert(newestFirst, 0, r)
	}
	for _, f := range []RecordFilter{
		{}, {Turn: "a"}, {Turn: "none"}, {Conversation: "b"}, {Tool: "shell"}, {Outcome: Refused}, {Outcome: Noted},
		{Conversation: "a", Outcome: Approved}, {Tool: "shell", Outcome: Allowed},
		{Conversation: "b", Before: 3*recordsPerScan + 1}, {Outcome: Refused, Since: time.UnixMilli(9)},
	} {
		want := slices.DeleteFunc(slices.Clone(newestFirst), func(r Record) bool {
			return f.Turn != "" && f.Turn != r.Turn || f.Conversation != "" && f.Conversation != r.Conversation || f.Tool != "" && f.Tool != r.Tool ||
				f.Outcome != "" && f.Outcome != r.Outcome || f.Before != 0 && r.ID >= f.Before || r.Time.Before(f.Since)
		})
		got, err := s.Records(f, 100)
		if err != nil || !slices.EqualFunc(got, want, func(a, b Record) bool { return a.ID == b.ID }) {
			t.Errorf("%+v gave %v, %v; want %v", f, got, err, want)
		}
	}
}
