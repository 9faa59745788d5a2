package policy

import "testing"

func TestN4HostsMatchByWholeLabelAndPort(t *testing.T) {
	p := Policy{
		Level: Supervised, Granted: func(Grant) bool { return false },
		AllowedHosts: []string{"Example.com", "*.cdn.example", "nas.lan:8123", "[2001:db8::1]"},
	}
	for hostport, want := range map[string]Verdict{
		"example.com:443": Allow, "example.com.:80": Allow, "a.b.cdn.example:443": Allow, "nas.lan:8123": Allow, "[2001:db8::1]:443": Allow,
		"example.com:22": Ask, "a.example.com:443": Ask, "badexample.com:443": Ask, "example.com.other.example:443": Ask,
		"cdn.example:443": Ask, "xcdn.example:443": Ask, "nas.lan:443": Ask,
	} {
		if got := p.Host("npm", hostport, false); got.Verdict != want {
			t.Errorf("%s: got %+v", hostport, got)
		}
	}
	if got := p.Host("npm", "other.lan:80", true); got.Verdict != Deny || got.Rule != "N3" {
		t.Errorf("a private address that is not listed: got %+v", got)
	}
}
