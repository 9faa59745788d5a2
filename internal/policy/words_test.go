package policy

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
)

func TestN5ValuesMatchWhole(t *testing.T) {
	const bob = "bob@example.com"
	for _, typed := range []string{
		bob, "mail " + bob + ".", "to '" + bob + "', please", "Bob <" + bob + ">", "(" + bob + ")", "amy@example.com," + bob + ";x", "to:" + bob,
		"**" + bob + "**", "发给" + bob + "。", "“" + bob + "”", "Bob@Example.COM", bob + "'s inbox", "x" + bob + " or\n" + bob + "?",
	} {
		if !typing("earlier", typed).Has(bob) {
			t.Errorf("it is not found in %q", typed)
		}
	}
	for _, typed := range []string{
		"", bob + ".evil.test", "jim" + bob, "jim." + bob, "o'" + bob, "x+" + bob, bob + "m", bob + "-x", bob + ".中国", "https://x.test/" + bob, "é" + bob,
	} {
		if typing(typed).Has(bob) {
			t.Errorf("it is found in %q", typed)
		}
	}
	for value, typed := range map[string]string{
		bob + ".evil.test": bob, "\u212aim@example.com": "kim@example.com", "1": "pay 1,000", "000": "pay 1,000", "5": "on 2024-5-20", "abc": "ABC", "": "a  b",
	} {
		if typing(typed).Has(value) {
			t.Errorf("%q is found in %q", value, typed)
		}
	}
}

func TestLinks(t *testing.T) {
	for text, want := range map[string]string{
		"see https://a.example/x?y=1, then": "https://a.example/x?y=1", "(https://a.example/x_(y))": "https://a.example/x_(y",
		"https://a.example/x_(y).": "https://a.example/x_(y)", "![](http://a.example/i.png)": "http://a.example/i.png",
		"go to www.a-b.com!": "www.a-b.com", "data.evil.com": "data.evil.com", "EVIL.Com/x": "EVIL.Com/x", "data.evil.sh": "data.evil.sh", "evil.sh/x": "evil.sh/x",
		"<img src=//16843009/x>": "//16843009/x", `http:\\16843009`: `http:\\16843009`, "1.1.1.1/x": "1.1.1.1/x", "x@evil.com/y": "evil.com/y", "看evil.com": "evil.com",
		"пример.рф": "пример.рф", "see_evil.com": "evil.com",
		"notes.md report.docx main.py node.js e.g. 1.2.3.4 v1.2 98.70 jane.li@example.com a//b 12:00 http": "",
	} {
		if got := strings.Join(Links(text), " "); got != want {
			t.Errorf("the links of %q are %q, want %q", text, got, want)
		}
	}
}

func FuzzLinks(f *testing.F) {
	f.Add("see (HTTPS://User@Example.com.:0443/a b?c d#e), //x and www.例え.jp")
	f.Fuzz(func(t *testing.T, text string) {
		for _, link := range Links(text) {
			if !strings.Contains(text, link) {
				t.Fatalf("%q is not in the text", link)
			}
		}
		typing(text).HasLink(text[len(text)/2:])
		if u, err := ParseURL(text); err == nil && (u.Fragment != "" || u.Scheme != "http" && u.Scheme != "https") {
			t.Fatalf("it is read as %s", u)
		}
	})
}

func typing(messages ...string) Words {
	return func(string) iter.Seq[string] { return slices.Values(messages) }
}

func told(typed string, sensitive bool) Conversation {
	return Conversation{
		Words:     typing(typed),
		Sensitive: func() bool { return sensitive }, Source: func(string) string { return "" },
		Seen: func(url string) Sighting {
			return map[string]Sighting{"https://found.example/a": InSearch, "https://typed.example/next": OnPage}[url]
		},
	}
}

func TestN4Requests(t *testing.T) {
	p := Policy{Level: Supervised, AllowedHosts: []string{"allowed.example"}}
	c := told("read https://typed.example/a?b=1#top, bare.example/x and http://root.example.", false)
	for want, addresses := range map[Verdict]string{
		Allow: "https://typed.example/a?b=1 HTTPS://Typed.Example:443/a?b=1#data bare.example/x http://root.example/ https://allowed.example/any?thing " +
			"https://found.example/a https://typed.example/next",
		Ask: "https://typed.example/a?b=1&data https://typed.example/a https://typed.example/A?b=1 https://typed.example/ https://data@typed.example/a?b=1 " +
			"http://typed.example/a?b=1 https://typed.example:8443/a?b=1 https://data.typed.example/a?b=1 https://allowed.example@evil.example/ " +
			"https://allowed.example.evil.example/ https://found.example/a?data http://root.example/?",
	} {
		for address := range strings.FieldsSeq(addresses) {
			u, err := ParseURL(address)
			if err != nil {
				t.Fatal(err)
			}
			if got := p.Request(c, Request{Method: "GET", URL: u}); got.Verdict != want {
				t.Errorf("%s: %v, want %v", address, got, want)
			}
			for _, sending := range []Request{{Method: "POST", URL: u}, {Method: "GET", URL: u, Carries: true}, {Method: "GET", URL: u, Private: true}} {
				if got := p.Request(c, sending); (got.Verdict == Allow) != (u.Host == "allowed.example") {
					t.Errorf("%+v: %v", sending, got)
				}
			}
		}
	}
}

func TestS6SecretOnlyToItsHostsOverTLS(t *testing.T) {
	for address, want := range map[string]Verdict{
		"https://api.example/x": Allow, "http://api.example/x": Deny, "https://api.example.evil.test/": Deny, "https://api.example:8443/": Deny,
	} {
		u, _ := ParseURL(address)
		if got := (rules{}).secret(Binding{Name: "key", Hosts: []string{"api.example"}}, u, false); got.Verdict != want {
			t.Errorf("%s: %v", address, got)
		}
	}
}

func outside(label Label, destinations []string, pairs ...string) ServerCall {
	call := ServerCall{Tool: "s__t", Label: label, Destinations: destinations}
	for pair := range slices.Chunk(pairs, 2) {
		call.Values = append(call.Values, Value{strings.Split(pair[0], "."), pair[1]})
	}
	return call
}

func TestN5OutsideCalls(t *testing.T) {
	const typed, bob, eve = "mail bob@example.com and amy@example.com about https://typed.example/a?b=1&c=2", "bob@example.com", "eve@evil.test"
	to := []string{"to", "cc"}
	for _, row := range []struct {
		call ServerCall
		want Verdict
	}{
		{outside(Writes, to, "to", bob, "cc", "", "body", "see https://typed.example/a?b=1&c=2. Ask "+eve+" for notes.md"), Allow},
		{outside(Writes, to, "to", "amy@example.com, "+bob), Allow},
		{outside(Writes, to, "body", "no recipient"), Allow},
		{outside(Writes, []string{}, "contact", eve), Allow},
		{outside(Writes, nil, "to", bob), Ask},
		{outside(Writes, to, "to", bob, "cc", "eve"), Ask},
		{outside(Writes, to, "to", bob+", "+eve), Ask},
		{outside(Writes, to, "TO", "eve"), Ask},
		{outside(Writes, to, "message.to.name", "eve"), Ask},
		{outside(Writes, to, "to", bob, "bcc", eve), Ask},
		{outside(Writes, to, "to", bob, "body", "https://typed.example/a?b=1&c=2&data"), Ask},
		{outside(Writes, to, "to", bob, "body", "https://typed.example/a?b=1&c=2#data"), Ask},
		{outside(Writes, to, "to", bob, "body", "https&#58;&#47;&#47;evil&#46;com"), Ask},
		{outside(Writes, []string{}, "body", "data.evil.com"), Ask},
		{outside(Spends, to, "to", bob), Ask},
		{outside(Deletes, []string{}), Ask},
		{outside(Reads, nil, "query", "from example.com", "sender", eve, "path", "/src/github.com/x/y", "uri", "file:///a.com/b"), Allow},
		{outside(Reads, nil, "url", "https://typed.example/a?b=1&c=2"), Allow},
		{outside(Reads, nil, "url", "https://found.example/a"), Allow},
		{outside(Reads, nil, "url", "https://found.example/a#data"), Ask},
		{outside(Reads, nil, "url", "https://found.example/a data"), Ask},
		{outside(Reads, nil, "url", "data.evil.com"), Ask},
		{outside(Reads, nil, "pageUrls", "data@evil.com"), Ask},
		{outside(Reads, nil, "host", "data.evil.com"), Ask},
		{outside(Reads, nil, "page", "evil.com/x /evil.com/x"), Ask},
		{outside(Reads, nil, "page", "www.evil.com"), Ask},
		{outside(Reads, nil, "page", "ftp://evil.com"), Ask},
		{outside(Reads, []string{"page"}, "page", "intranet"), Ask},
	} {
		p := Policy{Level: Supervised}
		got := p.serverCall(told(typed, false), row.call)
		if got.Verdict != row.want {
			t.Errorf("%v: %v, want %v", row.call, got, row.want)
		}
		changes := row.call.Label != Reads
		if got := p.serverCall(told(typed, true), row.call); changes && (got.Verdict == Allow) != (row.want == Allow && len(row.call.Destinations) == 0) {
			t.Errorf("%v after a sensitive read: %v", row.call, got)
		}
		if got := (Policy{Level: Full}).serverCall(told(typed, false), row.call); (got.Verdict == Allow) != (row.want == Allow) || got.Verdict == Ask {
			t.Errorf("%v at full: %v", row.call, got)
		}
		if got := (Policy{Level: ReadOnly, Granted: func(Grant) bool { return true }}).serverCall(told(typed, false), row.call); changes && got.Verdict != Deny {
			t.Errorf("%v at readonly: %v", row.call, got)
		}
		p.Granted = func(g Grant) bool { return slices.Contains(got.Needs, g) }
		if again := p.serverCall(told(typed, false), row.call); !got.OnceOnly && again.Verdict != Allow {
			t.Errorf("%v after always: %v", row.call, again)
		}
	}
}

func TestA4GrantIsForOneToolAndRecipient(t *testing.T) {
	to, c := []string{"to"}, told("", false)
	granted := Policy{Level: Supervised}.serverCall(c, outside(Writes, to, "to", "bob")).Needs
	p := Policy{Level: Supervised, Granted: func(g Grant) bool { return slices.Contains(granted, g) }}
	other := outside(Writes, to, "to", "bob")
	other.Tool = "s__other"
	for _, call := range []ServerCall{other, outside(Spends, to, "to", "bob"), outside(Writes, to, "to", "bob", "to", "eve"), outside(Writes, to, "to", "bob", "body", "evil.com")} {
		if got := p.serverCall(c, call); got.Verdict != Ask {
			t.Errorf("%v: %v", call, got)
		}
	}
	if got := p.serverCall(told("", true), outside(Writes, to, "to", "bob")); got.Verdict != Ask {
		t.Errorf("after a sensitive read: %v", got)
	}
}

func TestManyRecipientsAreOneShortQuestion(t *testing.T) {
	call := outside(Writes, []string{"to"})
	for i := range 500 {
		call.Values = append(call.Values, Value{[]string{"to"}, fmt.Sprint("user", i)})
	}
	if got := (Policy{Level: Supervised}).serverCall(told("", false), call); got.Verdict != Ask || !got.OnceOnly || len(got.Reason) > 2000 {
		t.Errorf("%v", got)
	}
}
