package firewall

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Path is the way that a packet takes through a host.
type Path string

// The paths, named as netfilter's hooks are.
const (
	Input   Path = "input"
	Forward Path = "forward"
	Output  Path = "output"
)

// hooks lists those that a packet passes on each path.
var hooks = map[Path][]string{
	Input:   {"ingress", "prerouting", "input"},
	Forward: {"ingress", "prerouting", "forward", "postrouting", "egress"},
	Output:  {"output", "postrouting", "egress"},
}

// Drop is a rule, or a chain's policy, that drops or rejects packets. Other rules may let some packets past it.
type Drop struct {
	// Table is such as "nftables table inet fw", and Rule such as "policy drop".
	Table, Chain, Rule string
	// Hook is where the packets that meet it come from.
	Hook string
}

func (d Drop) String() string { return fmt.Sprintf("%s, chain %s (%s)", d.Table, d.Chain, d.Rule) }

// Drops are those of one host.
type Drops []Drop

// On describes the first few drops that a packet on the path can meet. It is empty if there is none.
func (all Drops) On(path Path) string {
	const mostShown = 3
	var shown []string
	for _, drop := range all {
		if text := drop.String(); slices.Contains(hooks[path], drop.Hook) && !slices.Contains(shown, text) {
			shown = append(shown, text)
		}
	}
	if len(shown) > mostShown {
		shown = append(shown[:mostShown], "and more")
	}
	return strings.Join(shown, "; ")
}

// rulesCommands print a host's rules. A host may hold rules of both kinds of iptables, and the kernel runs them all.
var rulesCommands = map[string]host.Script{
	"nftables": "nft -s list ruleset",
	"iptables": "iptables-nft-save || iptables-save",
	// On a host without legacy rules, that command would load their kernel module.
	"iptables-legacy": "grep -q . /proc/net/ip_tables_names && iptables-legacy-save",
}

// Probe reads what DropsOf needs.
func Probe() (probe host.Probe) {
	for tool, command := range rulesCommands {
		probe += host.ProbeScript(tool, "{ "+command+"; } 2>/dev/null")
	}
	return probe
}

// DropsOf lists the drops of a host's firewall. It leaves out those of Kubernetes and of the common CNIs.
func DropsOf(snapshot host.Snapshot) Drops {
	return slices.Concat(
		reachableDrops(parseNftables(snapshot.Answers["nftables"].Output)),
		reachableDrops(parseIptables("iptables", snapshot.Answers["iptables"].Output)),
		reachableDrops(parseIptables("iptables-legacy", snapshot.Answers["iptables-legacy"].Output)),
	)
}

type chain struct {
	table, name string
	// hook is empty for a chain that packets reach only by a jump.
	hook         string
	drops, jumps []string
}

var (
	// clusterChain matches the names of the chains and tables that a cluster's own programs keep.
	clusterChain = regexp.MustCompile(`^(KUBE-|kube-|CNI-|cali|CILIUM|cilium|FLANNEL|flannel)`)

	nftHook = regexp.MustCompile(`^type \w+ hook (\w+)`)
	nftJump = regexp.MustCompile(`\b(?:jump|goto) ([\w.-]+)`)
	nftDrop = regexp.MustCompile(`(^| )(drop|reject)\b`)
	// nftRemark matches what a rule says without acting on it.
	nftRemark = regexp.MustCompile(` ?(comment|prefix) "[^"]*"`)

	iptablesTarget = regexp.MustCompile(` -[jg] (\S+)`)
)

// dropsOnlyInvalid reports whether a rule is the usual one for packets that belong to no connection.
func dropsOnlyInvalid(rule string) bool {
	return strings.Contains(strings.ToLower(rule), "state invalid ")
}

func parseNftables(ruleset string) []*chain {
	var chains []*chain
	var table string
	var current *chain
	for line := range strings.Lines(ruleset) {
		line = nftRemark.ReplaceAllString(strings.TrimSpace(line), "")
		words := strings.Fields(line)
		switch {
		case len(words) >= 4 && words[0] == "table":
			table = ""
			if words[1] != "ip6" && !clusterChain.MatchString(words[2]) {
				table = "nftables table " + words[1] + " " + words[2]
			}
		case len(words) >= 3 && words[0] == "chain":
			current = nil
			if table != "" && !isIptablesChain(table, words[1]) {
				current = &chain{table: table, name: words[1]}
				chains = append(chains, current)
			}
		case line == "}":
			current = nil
		case current != nil:
			current.addNftablesLine(line)
		}
	}
	return chains
}

// isIptablesChain reports whether iptables has made the chain. Its own listing says more of such a chain's rules.
func isIptablesChain(table, name string) bool {
	return strings.HasPrefix(table, "nftables table ip ") &&
		slices.Contains([]string{"filter", "nat", "mangle", "raw", "security"}, strings.Fields(table)[3]) &&
		name == strings.ToUpper(name)
}

func (c *chain) addNftablesLine(line string) {
	if match := nftHook.FindStringSubmatch(line); match != nil {
		c.hook = match[1]
		if strings.Contains(line, "policy drop") {
			c.drops = append(c.drops, "policy drop")
		}
		return
	}
	for _, match := range nftJump.FindAllStringSubmatch(line, -1) {
		c.jumps = append(c.jumps, match[1])
	}
	if nftDrop.MatchString(line) && !dropsOnlyInvalid(line) {
		c.drops = append(c.drops, line)
	}
}

func parseIptables(tool, saved string) []*chain {
	var chains []*chain
	var table string
	for line := range strings.Lines(saved) {
		words := strings.Fields(line)
		switch {
		case strings.HasPrefix(line, "*"):
			table = tool + " table " + words[0][1:]
		case strings.HasPrefix(line, ":") && len(words) > 1:
			declared := &chain{table: table, name: words[0][1:]}
			if words[1] != "-" {
				declared.hook = strings.ToLower(declared.name)
			}
			if words[1] == "DROP" {
				declared.drops = []string{"policy DROP"}
			}
			chains = append(chains, declared)
		case strings.HasPrefix(line, "-A ") && len(words) > 2:
			if owner := findChain(chains, table, words[1]); owner != nil {
				owner.addIptablesRule(strings.Join(words[2:], " "))
			}
		}
	}
	return chains
}

func (c *chain) addIptablesRule(rule string) {
	switch match := iptablesTarget.FindStringSubmatch(" " + rule); {
	case match == nil:
	case match[1] != "DROP" && match[1] != "REJECT":
		c.jumps = append(c.jumps, match[1])
	case !dropsOnlyInvalid(rule):
		c.drops = append(c.drops, rule)
	}
}

func findChain(chains []*chain, table, name string) *chain {
	for _, c := range chains {
		if c.name == name && c.table == table {
			return c
		}
	}
	return nil
}

// reachableDrops follows the jumps from each chain that has a hook.
func reachableDrops(chains []*chain) (drops Drops) {
	for _, base := range chains {
		if base.hook == "" {
			continue
		}
		reached := []*chain{base}
		for i := 0; i < len(reached); i++ {
			current := reached[i]
			for _, rule := range current.drops {
				drops = append(drops, Drop{Table: current.table, Chain: current.name, Rule: rule, Hook: base.hook})
			}
			for _, name := range current.jumps {
				if clusterChain.MatchString(name) {
					continue
				}
				if next := findChain(chains, base.table, name); next != nil && !slices.Contains(reached, next) {
					reached = append(reached, next)
				}
			}
		}
	}
	return drops
}

// HasRule reports whether one of the host's rules, as Probe has read them, holds all of the words.
func HasRule(snapshot host.Snapshot, words ...string) bool {
	for tool := range rulesCommands {
		for rule := range strings.Lines(snapshot.Answers[tool].Output) {
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(rule, word) }) {
				return true
			}
		}
	}
	return false
}
