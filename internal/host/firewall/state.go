package firewall

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

//go:embed read.sh
var readLibrary host.Probe

// StateProbe reads a host's lists, and its ufw and firewalld where they are on.
func StateProbe() host.Probe {
	return readLibrary + host.Probe(
		host.Call("read_firewalls"),
	) + host.ProbeFilesIn(
		Dir,
	) + host.ProbeFiles(
		ufwRulesPath, ufwRulesPathV6,
	)
}

// Running names the firewall that is on, or is empty. One that cannot be read counts as on.
func Running(snapshot host.Snapshot) string {
	var names []string
	if firewalldIsOn(snapshot) {
		names = append(names, "firewalld")
	}
	if ufwIsOn(snapshot) {
		names = append(names, "ufw")
	}
	return strings.Join(names, " with ")
}

// change is how a host's firewall differs from its lists.
type change struct {
	missing, stale []opening
	script         host.Script
	// advice is what an operator would run to add the missing rules.
	advice []string
	// awaitReload are the sources that reach pods only once firewalld has loaded Slipway's policy.
	// unforwarded would need that policy too, in a firewalld that has no policies.
	awaitReload, unforwarded []opening
}

// goal is what one role wants of a host's firewall.
type goal struct {
	role   host.Role
	wanted []opening
	// isStale reports whether a rule that Slipway has made for the role must go.
	isStale func(opening) bool
}

var errNoIPv6 = errors.New("ufw has no rules for IPv6: set IPV6=yes in /etc/default/ufw, and reload it")

// changeFor compares the firewalls that are on with the goal.
func changeFor(snapshot host.Snapshot, address string, g goal) (c change, err error) {
	if ufwIsOn(snapshot) {
		state, err := readUFW(snapshot)
		if err != nil {
			return c, err
		}
		isIPv6 := func(o opening) bool { return o.From.Addr().Is6() }
		if slices.ContainsFunc(g.wanted, isIPv6) && !state.loaded["-N ufw6-user-input"] {
			return c, errNoIPv6
		}
		state.addChange(&c, g)
	}
	if firewalldIsOn(snapshot) {
		state, err := readFirewalld(snapshot, address)
		if err != nil {
			return c, err
		}
		state.addChange(&c, g)
	}
	return c, nil
}

// answerOf returns the output of a probe that has succeeded.
func answerOf(snapshot host.Snapshot, name, program string) (string, error) {
	answer := snapshot.Answers[name]
	if !answer.OK {
		return "", fmt.Errorf("%s cannot be read: %s", program, host.FirstLine(answer.Output))
	}
	return answer.Output, nil
}

// describe names the sources of openings, for a finding.
func describe(openings []opening) string {
	const mostShown = 5
	openings = slices.SortedFunc(slices.Values(openings), func(a, b opening) int { return a.From.Compare(b.From) })
	var sources []string
	for _, o := range openings {
		sources = append(sources, o.source())
	}
	sources = slices.Compact(sources)
	if len(sources) > mostShown {
		return fmt.Sprintf("%s and %d more", strings.Join(sources[:mostShown], ", "), len(sources)-mostShown)
	}
	return strings.Join(sources, ", ")
}

func quietly(words ...string) host.Script { return host.Call(append([]string{"quietly"}, words...)...) }

func ignoringFailure(words []string) host.Script {
	return "{\n" + host.Call(words...) + "} </dev/null >/dev/null 2>&1 || true\n"
}
