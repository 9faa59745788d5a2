//go:build unix

package policy_test

import (
	"iter"
	"net/url"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"baihu/internal/authority"
	"baihu/internal/policy"
)

func someOf(t *rapid.T, all ...string) []string {
	if rapid.IntRange(0, 2).Draw(t, "unset") > 0 {
		return nil
	}
	return append([]string{}, rapid.SliceOfN(rapid.SampledFrom(all), 0, 3).Draw(t, "list")...)
}

func anyLimit(t *rapid.T) authority.Limit {
	rarely := func() bool { return rapid.IntRange(0, 5).Draw(t, "flag") == 5 }
	return authority.Limit{
		Guest: rarely(), Shared: rarely(), ReadOnly: rarely(), NoGrants: rarely(), NoTasks: rarely(), Helper: rarely(), Reader: rarely(),
		Hide: someOf(t, "src", "a.js", "in"), Tools: someOf(t, "one", "two"), Programs: someOf(t, "git", "cat", "make", "*"),
		Hosts: someOf(t, "a.example", "*.example", "*"), Secrets: someOf(t, "token"), ActionsPerHour: rapid.IntRange(0, 200).Draw(t, "actions"),
	}
}

func anyAuthority(t *rapid.T) authority.Authority {
	sender := authority.Sender{Route: rapid.SampledFrom([]string{authority.Terminal, authority.Schedule, "chat"}).Draw(t, "route"), ID: "1"}
	a := authority.New(authority.Origin{From: sender}, authority.Person{Name: "someone", IsOwner: rapid.Bool().Draw(t, "owner"), Senders: []authority.Sender{sender}},
		authority.Rights{
			Level:    rapid.SampledFrom([]authority.Level{policy.ReadOnly, policy.Supervised, policy.Full}).Draw(t, "level"),
			Programs: someOf(t, "git", "cat", "*"), Hosts: someOf(t, "a.example", "*.example"), ActionsPerHour: 100,
		})
	for range rapid.IntRange(0, 2).Draw(t, "limits") {
		a = a.Narrow(anyLimit(t))
	}
	return a
}

func everyEffect(workspace string) []policy.Effect {
	effects := []policy.Effect{
		policy.Recall{}, policy.Remember{}, policy.Search{}, policy.Administer{}, policy.SeeSchedules{}, policy.StartServer{Unconfined: "why"},
		policy.AddSchedule{Acts: true, ShortestGap: time.Hour}, policy.AddSchedule{ByOwner: true}, policy.RemoveSchedule{Standing: policy.Standing{Maker: "someone"}},
		policy.StartHelper{}, policy.StartHelper{Brief: "tides"}, policy.ChangeSchedule{Standing: policy.Standing{Maker: "someone"}, Acts: true},
		policy.ServerCall{Tool: "t", Label: policy.Reads}, policy.ServerCall{Tool: "t", Label: policy.Writes},
	}
	for _, path := range []string{"a.js", "src/app.js", "in/app.js", "USER.md", ".envrc", "out/decoy"} {
		effects = append(effects, policy.ReadPath{Path: path}, policy.ChangePath{Path: path}, policy.WriteFile{Resolved: workspace + "/" + path}, policy.KeepHeld{Path: path})
	}
	for _, line := range []string{"git status", "git push", "cat a.js | wc", "cat src/app.js", "make", "echo $(pwd) >x", "cat USER.md", "cd src && cat app.js"} {
		for _, bash := range []bool{false, true} {
			effects = append(effects, policy.RunCommand{Line: line, WantsBash: bash, Installed: func(string) bool { return true }, Unconfined: func() string { return "" }})
		}
	}
	for _, host := range []string{"a.example", "b.example", "other.test"} {
		effects = append(effects, policy.Connect{Program: "git", HostPort: host + ":443"},
			policy.Request{Method: "POST", URL: &url.URL{Scheme: "https", Host: host}, Carries: true},
			policy.Request{Method: "GET", URL: &url.URL{Scheme: "https", Host: host}})
	}
	return effects
}

func TestA7NarrowNeverWidens(t *testing.T) {
	paths := newPolicy(t).Paths
	effects, rank := everyEffect(paths.Workspace), map[policy.Verdict]int{policy.Deny: 0, policy.Ask: 1, policy.Allow: 2}
	narrowed := 0
	rapid.Check(t, func(t *rapid.T) {
		wide := anyAuthority(t)
		narrow, granted := wide.Narrow(anyLimit(t)), rapid.Bool().Draw(t, "granted")
		facts := policy.Facts{Paths: paths, Granted: func(policy.Grant) bool { return granted }, Conversation: policy.Conversation{
			Words: func(string) iter.Seq[string] { return slices.Values([]string{"other.test"}) }, Seen: func(string) policy.Sighting { return policy.OnPage },
			Sensitive: func() bool { return false }, Source: func(string) string { return "" },
		}}
		for _, effect := range effects {
			call := policy.Call{Tool: "one", Effect: effect}
			before, after := policy.Decide(wide, call, facts), policy.Decide(narrow, call, facts)
			if rank[after.Verdict] > rank[before.Verdict] {
				t.Fatalf("%#v: %v became %v", effect, before, after)
			} else if after.Verdict != before.Verdict {
				narrowed++
			}
		}
		gained := slices.ContainsFunc(narrow.Private(), func(a authority.Audience) bool { return !slices.Contains(wide.Private(), a) })
		if gained || narrow.ActionsPerHour() > wide.ActionsPerHour() || wide.BarsSecret("token") && !narrow.BarsSecret("token") {
			t.Fatalf("%+v has more than %+v", narrow, wide)
		}
	})
	if narrowed == 0 {
		t.Error("no limit took anything away")
	}
}
