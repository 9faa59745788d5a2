package sandbox

import (
	"fmt"
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func queryFor(name string) []byte {
	packed, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}}}).Pack()
	return packed
}

func TestEachNameHasAnAddressOfItsOwn(t *testing.T) {
	var n names
	lookUp := func(name string) string {
		var reply dnsmessage.Message
		if err := reply.Unpack(n.answer(queryFor(name))); err != nil || len(reply.Answers) == 0 {
			return reply.RCode.String()
		}
		return n.hostOf(netip.AddrFrom4(reply.Answers[0].Body.(*dnsmessage.AResource).A))
	}
	for i := range maxNames {
		if got := lookUp(fmt.Sprintf("Host%d.example.", i)); got != fmt.Sprintf("host%d.example", i) {
			t.Fatal(i, got)
		}
	}
	for name, want := range map[string]string{
		"host1.example.": "host1.example", "one-more.example.": "RCodeServerFailure", "a.invalid.": "RCodeNameError", "app.localhost.": "127.0.0.1",
		"a\x1b[2J.example.": "RCodeNameError",
	} {
		if got := lookUp(name); got != want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func FuzzNames(f *testing.F) {
	f.Add(queryFor("a.example."))
	f.Fuzz(func(t *testing.T, query []byte) {
		if reply := new(names).answer(query); reply != nil && new(dnsmessage.Message).Unpack(reply) != nil {
			t.Fatalf("the reply is %q", reply)
		}
	})
}
