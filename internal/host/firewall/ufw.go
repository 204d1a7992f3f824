package firewall

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const (
	ufwRulesPath   = "/etc/ufw/user.rules"
	ufwRulesPathV6 = "/etc/ufw/user6.rules"
	// ufwComment, followed by the role, marks a rule as Slipway's.
	// An operator who adds the same rule takes it over, since ufw then replaces the comment.
	ufwComment = "slipway "
)

// ufwMatch is the packets that a rule is about. ufw keeps at most one rule for each match.
type ufwMatch struct {
	opening
	routed bool
}

type ufwRule struct {
	ufwMatch
	allows bool
	// role is empty for a rule of the operator's.
	role host.Role
}

type ufwState struct {
	rules []ufwRule
	// loaded holds the rules that are in force, as iptables prints them.
	loaded map[string]bool
}

func ufwIsOn(snapshot host.Snapshot) bool {
	answer, enabled := snapshot.Answers["ufw"]
	return enabled && (!answer.OK || strings.Contains(answer.Output, "-N ufw-user-input"))
}

func readUFW(snapshot host.Snapshot) (ufwState, error) {
	state := ufwState{rules: ufwRulesOf(snapshot), loaded: map[string]bool{}}
	chains, err := answerOf(snapshot, "ufw", "ufw")
	for line := range strings.Lines(chains) {
		state.loaded[strings.TrimSpace(line)] = true
	}
	return state, err
}

// ufwRulesOf reads the stored rules that have the form of Slipway's: from a source, to all or to one TCP port.
func ufwRulesOf(snapshot host.Snapshot) (rules []ufwRule) {
	for line := range strings.Lines(snapshot.Files[ufwRulesPath].Content + snapshot.Files[ufwRulesPathV6].Content) {
		tuple, isRule := strings.CutPrefix(strings.TrimSpace(line), "### tuple ### ")
		tuple, encoded, _ := strings.Cut(tuple, " comment=")
		var action, protocol, port, destination, sourcePort, source, direction string
		_, err := fmt.Sscanln(tuple, &action, &protocol, &port, &destination, &sourcePort, &source, &direction)
		toAnywhere := destination == "0.0.0.0/0" || destination == "::/0"
		if !isRule || err != nil || !toAnywhere || sourcePort != "any" || direction != "in" {
			continue
		}
		var rule ufwRule
		rule.From = parseSource(source)
		if protocol != "any" || port != "any" {
			if rule.Port, err = strconv.Atoi(port); err != nil || protocol != "tcp" {
				continue
			}
		}
		action, rule.routed = strings.CutPrefix(action, "route:")
		rule.allows = strings.HasPrefix(action, "allow")
		comment, _ := hex.DecodeString(encoded) // What does not decode is not Slipway's.
		for _, role := range []host.Role{host.RoleEtcd, host.RoleKubelet} {
			if action == "allow" && string(comment) == ufwComment+string(role) {
				rule.role = role
			}
		}
		rules = append(rules, rule)
	}
	return rules
}

// addChange appends Slipway's rules, so that a rule of the operator's that denies the same packets still counts.
func (s ufwState) addChange(c *change, g goal) {
	stored := map[ufwMatch]ufwRule{}
	var operators []ufwRule
	for _, rule := range s.rules {
		stored[rule.ufwMatch] = rule
		if rule.role == "" && rule.allows {
			operators = append(operators, rule)
		}
	}
	var mustLoad, mustLoadV6 bool
	for _, match := range ufwMatches(g.wanted) {
		covers := func(rule ufwRule) bool { return rule.routed == match.routed && rule.covers(match.opening) }
		rule, exists := stored[match]
		switch {
		case slices.ContainsFunc(operators, covers):
		case !exists:
			c.missing = append(c.missing, match.opening)
			c.script += quietly(append(match.command("allow"), "comment", ufwComment+string(g.role))...)
			c.advice = append(c.advice, strings.Join(match.command("allow"), " "))
		case rule.role == g.role && !s.loaded[match.asLoaded()]:
			c.missing = append(c.missing, match.opening)
			mustLoad = mustLoad || match.From.Addr().Is4()
			mustLoadV6 = mustLoadV6 || match.From.Addr().Is6()
		}
	}
	for _, rule := range s.rules {
		if rule.role == g.role && g.isStale(rule.opening) {
			c.stale = append(c.stale, rule.opening)
			c.script += quietly(rule.deletion()...)
		}
	}
	if mustLoad {
		// Not ufw reload, which can be set to flush every chain, and Kubernetes' with them.
		c.script += quietly("iptables-restore", "--wait", "--noflush", ufwRulesPath)
	}
	if mustLoadV6 {
		c.script += quietly("ip6tables-restore", "--wait", "--noflush", ufwRulesPathV6)
	}
}

func ufwMatches(openings []opening) (matches []ufwMatch) {
	for _, o := range openings {
		matches = append(matches, ufwMatch{opening: o})
		if o.Port == 0 {
			matches = append(matches, ufwMatch{opening: o, routed: true})
		}
	}
	return matches
}

func (m ufwMatch) command(verbs ...string) []string {
	words := []string{"ufw"}
	if m.routed {
		words = append(words, "route")
	}
	words = append(words, verbs...)
	if m.Port == 0 {
		return append(words, "from", m.source())
	}
	return append(words, "proto", "tcp", "from", m.source(), "to", "any", "port", strconv.Itoa(m.Port))
}

// deletion has the comment, with which ufw deletes no rule that the operator has taken over meanwhile.
func (r ufwRule) deletion() []string {
	return append(r.command("delete", "allow"), "comment", ufwComment+string(r.role))
}

func (m ufwMatch) asLoaded() string {
	chains := "ufw-user"
	if m.From.Addr().Is6() {
		chains = "ufw6-user"
	}
	switch {
	case m.routed:
		return fmt.Sprintf("-A %s-forward -s %s -j ACCEPT", chains, m.From)
	case m.Port == 0:
		return fmt.Sprintf("-A %s-input -s %s -j ACCEPT", chains, m.From)
	}
	return fmt.Sprintf("-A %s-input -s %s -p tcp -m tcp --dport %d -j ACCEPT", chains, m.From, m.Port)
}

// closeStoppedUFW deletes a role's rules from a ufw that is off, so that they do not return with it.
// It ignores ufw's status: one that is enabled and not loaded deletes the rule and then fails, and it may be gone.
func closeStoppedUFW(snapshot host.Snapshot, role host.Role) (script host.Script) {
	for _, rule := range ufwRulesOf(snapshot) {
		if rule.role == role {
			script += ignoringFailure(rule.deletion())
		}
	}
	return script
}
