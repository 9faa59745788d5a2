package policy

import "testing"

func TestA4AScheduleApprovalCoversNothingNew(t *testing.T) {
	asks := func(programs ...string) Decision {
		d := Decision{Verdict: Ask}
		for _, program := range programs {
			d.Needs = append(d.Needs, Grant{RunProgram, program})
		}
		return d
	}
	approval := Approval(asks("sort", "curl"))
	if !Covers(approval, asks("curl")) {
		t.Error("a part of what was approved is not covered")
	}
	for _, d := range []Decision{asks("sort", "rm"), Policy{Level: Supervised}.Unconfined(asks("sort"), "no sandbox works"), {Needs: asks("sort").Needs}} {
		if Covers(approval, d) || Covers("", d) {
			t.Errorf("%+v is covered", d)
		}
	}
}
