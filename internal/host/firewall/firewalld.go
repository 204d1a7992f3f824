package firewall

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Slipway changes both of firewalld's configurations, and so needs no reload.
// A reload discards what the operator has not made permanent, and in older versions it flushes iptables.
// A new zone would need one, so the entries go into zones that exist. Only a new policy cannot do without.

//go:embed reload.sh
var reloadLibrary host.Script

// reloadIfHarmless loads a new policy.
var reloadIfHarmless = reloadLibrary + "if reload_loses_nothing </dev/null; then quietly firewall-cmd --reload; fi\n"

const (
	trustedZone = "trusted"
	// policy forwards the packets of the sources that cannot be in trustedZone. read.sh lists it as policyZone.
	policy     = "slipway"
	policyZone = "policy:" + policy
)

// entry is a source or a rich rule in one zone of one configuration.
type entry struct {
	opening
	Zone      string `json:"zone"`
	Rich      bool   `json:"rich,omitempty"`
	Permanent bool   `json:"permanent,omitempty"`
}

func (e entry) in(permanent bool) entry {
	e.Permanent = permanent
	return e
}

// value is the entry as firewall-cmd takes and lists it.
func (e entry) value() string {
	family := "ipv4"
	if e.From.Addr().Is6() {
		family = "ipv6"
	}
	rule := fmt.Sprintf(`rule family="%s" source address="%s"`, family, e.source())
	switch {
	case !e.Rich:
		return e.source()
	case e.Port == 0:
		return rule + " accept"
	}
	return fmt.Sprintf(`%s port port="%d" protocol="tcp" accept`, rule, e.Port)
}

func (s firewalldState) zones(permanent bool) zones {
	if permanent {
		return s.permanent
	}
	return s.runtime
}

func (s firewalldState) has(e entry) bool {
	z := s.zones(e.Permanent).named(e.Zone)
	if e.Rich {
		return slices.Contains(z.richRules, e.value())
	}
	return slices.Contains(z.sources, e.value())
}

// entriesFor returns the entries that an opening needs in one configuration.
//
// A packet meets only one zone: that of its source, or else that of its interface. So an address goes into
// trustedZone only where it loses nothing by that. Otherwise it gets a rich rule in the zone that it meets today.
func (s firewalldState) entriesFor(o opening, permanent bool) (entries []entry) {
	all := s.zones(permanent)
	met, perhapsMet := s.sourceZones(o, permanent)
	if len(met) == 0 {
		met = zones{all.named(s.interfaceZone)}
		if !o.From.IsSingleIP() {
			met = append(met, all.named(s.defaultZone)) // The pods' own interfaces are in no zone.
		}
		source := entry{opening: o, Zone: trustedZone, Permanent: permanent}
		isAdmitted := !slices.ContainsFunc(met, func(z zone) bool { return !z.acceptsAll() })
		losesPorts := o.From.IsSingleIP() && met[0].forwardsPorts && !s.has(source)
		if o.Port == 0 && all.named(trustedZone).acceptsAll() && !isAdmitted && !losesPorts {
			entries = append(entries, source)
			met = nil
		}
	}
	needsPolicy := false
	for _, z := range slices.Concat(met, perhapsMet) {
		rule := entry{opening: o, Zone: z.name, Rich: true, Permanent: permanent}
		if z.name != "" && !z.acceptsAll() && !slices.Contains(entries, rule) {
			entries = append(entries, rule)
			needsPolicy = o.Port == 0 // A zone's rich rule does not apply to forwarded packets.
		}
	}
	if needsPolicy {
		entries = append(entries, entry{opening: o, Zone: policyZone, Rich: true, Permanent: permanent})
	}
	return entries
}

// sourceZones returns the zones in which the operator has a source that holds the opening's,
// and those with an ipset or a MAC address, which may. Such a zone that drops is taken for a list of strangers.
func (s firewalldState) sourceZones(o opening, permanent bool) (met, perhapsMet zones) {
	for _, z := range s.zones(permanent) {
		holds := func(source string) bool {
			ours := entry{opening: opening{From: parseSource(source)}, Zone: z.name, Permanent: permanent}
			return contains(ours.From, o.From) && !s.claimed[ours]
		}
		isOpaque := func(source string) bool {
			return strings.HasPrefix(source, "ipset:") || strings.Count(source, ":") == 5 && len(source) == 17
		}
		switch {
		case slices.ContainsFunc(z.sources, holds):
			met = append(met, z)
		case slices.ContainsFunc(z.sources, isOpaque) && z.target == "default":
			perhapsMet = append(perhapsMet, z)
		}
	}
	return met, perhapsMet
}

func (s firewalldState) addChange(c *change, g goal) {
	additions := s.findAdditions(c, g.wanted)
	// The old claims stay until their entries are gone.
	claims := slices.Concat(s.claims, s.claimsFor(g.role, additions))
	isStale := func(cl claim) bool { return cl.Role == g.role && g.isStale(cl.opening) }
	var removals []entry
	for _, cl := range s.claims {
		// After a reload, what is in force may be the operator's permanent entry.
		isOperators := s.has(cl.in(true)) && !s.claimed[cl.in(true)]
		if isStale(cl) && s.has(cl.entry) && !isOperators {
			removals = append(removals, cl.entry)
			c.stale = append(c.stale, cl.opening)
		}
	}
	if len(claims) > len(s.claims) {
		c.script += writeClaims(claims)
	}
	for _, command := range slices.Concat(s.policyCommands(additions), commands("add", additions)) {
		c.script += quietly(append([]string{"firewall-cmd"}, command...)...)
		c.advice = append(c.advice, "firewall-cmd "+shellescape.QuoteCommand(command))
	}
	if s.policyCommands(additions) != nil && s.runtime.named(policyZone).name == "" {
		c.script += reloadIfHarmless
		c.advice = append(c.advice, "firewall-cmd --reload")
	}
	for _, command := range commands("remove", removals) {
		c.script += quietly(append([]string{"firewall-cmd"}, command...)...)
	}
	if kept := slices.DeleteFunc(slices.Clone(claims), isStale); len(kept) < len(claims) {
		if usesPolicy(claims) && !usesPolicy(kept) && s.permanent.named(policyZone).name != "" {
			c.script += quietly("firewall-cmd", "--permanent", "--delete-policy="+policy) + removePolicyCopy
		}
		c.script += writeClaims(kept)
	}
}

// removePolicyCopy deletes the copy that firewalld keeps of a deleted policy.
var removePolicyCopy = host.Call("rm", "-f", "/etc/firewalld/policies/"+policy+".xml.old")

// findAdditions returns the entries that are missing and can be added, and notes their openings in the change.
func (s firewalldState) findAdditions(c *change, wanted []opening) (additions []entry) {
	for _, permanent := range []bool{true, false} {
		for _, o := range wanted {
			for _, e := range s.entriesFor(o, permanent) {
				switch {
				case s.has(e):
				case e.Zone == policyZone && !s.hasPolicies:
					c.unforwarded = append(c.unforwarded, o)
				case e.Zone == policyZone && !permanent && s.runtime.named(policyZone).name == "":
					if s.has(e.in(true)) {
						c.awaitReload = append(c.awaitReload, o)
					}
				default:
					additions = append(additions, e)
					c.missing = append(c.missing, o)
				}
			}
		}
	}
	return additions
}

// claimsFor returns the claims that the additions still lack.
// A permanent entry comes into force with the next reload, so it is claimed there too, unless it is there already.
func (s firewalldState) claimsFor(role host.Role, additions []entry) (claims []claim) {
	seen := map[entry]bool{}
	for _, addition := range additions {
		for _, e := range []entry{addition, addition.in(false)} {
			if !s.claimed[e] && !seen[e] && !s.has(e) {
				seen[e] = true
				claims = append(claims, claim{e, role})
			}
		}
	}
	return claims
}

func usesPolicy(claims []claim) bool {
	return slices.ContainsFunc(claims, func(c claim) bool { return c.Zone == policyZone })
}

// policyCommands make the policy, if a permanent rule is to go into it.
func (s firewalldState) policyCommands(additions []entry) (commands [][]string) {
	if !slices.ContainsFunc(additions, func(e entry) bool { return e.Zone == policyZone && e.Permanent }) {
		return nil
	}
	if s.permanent.named(policyZone).name == "" {
		commands = append(commands, []string{"--permanent", "--new-policy=" + policy})
	}
	return append(commands,
		[]string{"--permanent", "--policy=" + policy, "--add-ingress-zone=ANY"},
		[]string{"--permanent", "--policy=" + policy, "--add-egress-zone=ANY"})
}

// commands returns the arguments of firewall-cmd that add or remove the entries. It takes those of one kind at once.
func commands(verb string, entries []entry) (all [][]string) {
	index := map[entry]int{}
	for _, e := range entries {
		kind := entry{Zone: e.Zone, Rich: e.Rich, Permanent: e.Permanent}
		if _, begun := index[kind]; !begun {
			index[kind] = len(all)
			all = append(all, e.scope())
		}
		option := "--" + verb + "-source="
		if e.Rich {
			option = "--" + verb + "-rich-rule="
		}
		all[index[kind]] = append(all[index[kind]], option+e.value())
	}
	return all
}

func (e entry) scope() (options []string) {
	if e.Permanent {
		options = append(options, "--permanent")
	}
	if e.Zone == policyZone {
		return append(options, "--policy="+policy)
	}
	return append(options, "--zone="+e.Zone)
}

// closeStoppedFirewalld deletes a role's entries from a firewalld that is off, so that they do not return with it.
// It ignores the status: the operator may have removed a zone, or firewalld itself.
func closeStoppedFirewalld(snapshot host.Snapshot, role host.Role) (script host.Script, err error) {
	claims, err := claimsOf(snapshot)
	kept := slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return c.Role == role })
	if err != nil || len(kept) == len(claims) {
		return "", err
	}
	var removals []entry
	for _, c := range claims {
		if c.Role == role && c.Permanent {
			removals = append(removals, c.in(false)) // The offline command knows only one configuration.
		}
	}
	all := commands("remove", removals)
	if usesPolicy(claims) && !usesPolicy(kept) {
		all = append(all, []string{"--delete-policy=" + policy})
	}
	for _, command := range all {
		script += ignoringFailure(append([]string{"firewall-offline-cmd"}, command...))
	}
	return script + removePolicyCopy + writeClaims(kept), nil
}
