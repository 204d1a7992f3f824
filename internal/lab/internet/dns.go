package internet

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// resolver answers for the upstream names with one address, and denies that any other name exists.
type resolver struct{ address netip.Addr }

func (r resolver) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	_ = w.WriteMsg(r.answer(query)) // the client will ask again
}

func (r resolver) answer(query *dns.Msg) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	reply.Authoritative, reply.RecursionAvailable = true, true
	for _, q := range query.Question {
		switch {
		case !slices.Contains(names(), strings.ToLower(strings.TrimSuffix(q.Name, "."))):
			reply.Rcode = dns.RcodeNameError
		case q.Qtype == dns.TypeA:
			header := dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 60}
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: r.address.AsSlice()})
		}
	}
	return reply
}
