package sandbox

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// nameServer is where commands find the helper's DNS. It is not an address of the host in either tier.
var nameServer = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 53}), 53)

const resolverFile = "/etc/resolv.conf"

// nameFiles are what commands read in place of the host's settings. Without a private network they have no UDP.
func nameFiles(tier Tier) map[string]string {
	hostname, _ := os.Hostname()
	resolver := "nameserver " + nameServer.Addr().String() + "\nsearch .\n"
	if tier != Namespaces {
		resolver += "options use-vc\n"
	}
	return map[string]string{
		"/etc/hosts": "127.0.0.1 localhost " + hostname + "\n::1 localhost\n", "/etc/nsswitch.conf": "hosts: files dns\n", resolverFile: resolver,
	}
}

// maxNames is how many names one job can look up. Each gets an address from 198.18.0.0/15, which no host has.
const maxNames = 1 << 14

// names gives every name a stand-in address and asks nobody, so a look-up tells the outside nothing. A
// connection to that address is then judged by the name.
type names struct {
	mu      sync.Mutex
	list    []string
	indexes map[string]int
}

func (n *names) reset() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.list, n.indexes = nil, nil
}

func (n *names) addressOf(name string) (_ [4]byte, ok bool) {
	if strings.HasSuffix("."+name, ".localhost") {
		return loopback.As4(), true
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	i, known := n.indexes[name]
	if !known {
		if i = len(n.list); i == maxNames {
			return [4]byte{}, false
		} else if i == 0 {
			n.indexes = map[string]int{}
		}
		n.list, n.indexes[name] = append(n.list, name), i
	}
	return [4]byte{198, 18, byte(i / 128), byte(i%128 + 1)}, true
}

// hostOf returns the name that an address stands for, or else the address.
func (n *names) hostOf(address netip.Addr) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if b := address.AsSlice(); address.Is4() && b[0] == 198 && b[1] == 18 && b[3]-1 < 128 {
		if i := int(b[2])*128 + int(b[3]-1); i < len(n.list) {
			return n.list[i]
		}
	}
	return address.String()
}

// answer returns the reply to a query, or nil.
func (n *names) answer(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	question, err := parser.Question()
	if err != nil {
		return nil
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	name := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	wellFormed := name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
	// Projects' tests count on .invalid not to resolve.
	if !wellFormed || strings.HasSuffix("."+name, ".invalid") || question.Type == dnsmessage.TypePTR {
		reply.RCode = dnsmessage.RCodeNameError
	} else if question.Type == dnsmessage.TypeA {
		if address, ok := n.addressOf(name); ok {
			reply.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 3600}, Body: &dnsmessage.AResource{A: address},
			}}
		} else {
			reply.RCode = dnsmessage.RCodeServerFailure
		}
	}
	packed, _ := reply.Pack() // A name that cannot be written back gets no reply.
	return packed
}

// maxQueryBytes is more than one question with any options needs.
const maxQueryBytes = 1500

func (n *names) servePackets(conn *net.UDPConn) {
	for query := make([]byte, maxQueryBytes); ; {
		if size, from, err := conn.ReadFromUDPAddrPort(query); err == nil {
			if reply := n.answer(query[:size]); reply != nil {
				_, _ = conn.WriteToUDPAddrPort(reply, from) // The asker tries again.
			}
		}
	}
}

func (n *names) serveStream(conn io.ReadWriteCloser) {
	defer conn.Close()
	for query := make([]byte, maxQueryBytes); ; {
		var size uint16
		if binary.Read(conn, binary.BigEndian, &size) != nil || size > maxQueryBytes {
			return
		}
		_, err := io.ReadFull(conn, query[:size])
		reply := n.answer(query[:size])
		if err != nil || reply == nil {
			return
		}
		if _, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...)); err != nil {
			return
		}
	}
}
