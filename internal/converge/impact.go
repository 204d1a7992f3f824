package converge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// ImpactKind says what an apply does to something that is in use.
// It is the first word of a line of impact, which policies match, and is stored in Terraform's private state.
type ImpactKind string

// The kinds of impact.
const (
	// Interrupt is an expected gap in a service, such as the API of a cluster with one server.
	Interrupt ImpactKind = "interrupt"
	// Restore takes data back to a snapshot.
	Restore ImpactKind = "restore"
	// Delete is for an object in a cluster, or a file.
	Delete ImpactKind = "delete"
	// Remove takes a host out of its cluster.
	Remove ImpactKind = "remove"
	// Replace deletes something and makes it again.
	Replace ImpactKind = "replace"
	// Move puts data or a file aside.
	Move   ImpactKind = "move"
	Reboot ImpactKind = "reboot"
	Drain  ImpactKind = "drain"
	// Restart ends a program's process on a host, and starts another.
	Restart ImpactKind = "restart"
	// Roll replaces the pods of a workload.
	Roll ImpactKind = "roll"
	// Start is for a program that should run and does not.
	Start ImpactKind = "start"
	// Update and Create are for objects in a cluster.
	Update ImpactKind = "update"
	Create ImpactKind = "create"
)

// impactOrder is the order of the lines, with the most disruptive first.
var impactOrder = []ImpactKind{
	Interrupt, Restore, Delete, Remove, Replace, Move, Reboot, Drain, Restart, Roll, Start, Update, Create,
}

// Impact is one thing that an apply does to something in use. Like a finding, it holds no time and no secret.
type Impact struct {
	Kind ImpactKind `json:"kind"`
	// Object is a program, a file or an object of the cluster. It is empty when the host itself is meant.
	Object string `json:"object,omitempty"`
	// Host is empty for what is on no particular host.
	Host string `json:"host,omitempty"`
	// AtOnce is how many hosts are taken at a time. Zero means all together.
	AtOnce int `json:"at_once,omitempty"`
	// Note says what users will notice, such as "the API stays up".
	Note string `json:"note,omitempty"`
}

// On returns the impact once for each host.
func (i Impact) On(hosts ...string) []Impact {
	impacts := make([]Impact, len(hosts))
	for index, host := range hosts {
		i.Host = host
		impacts[index] = i
	}
	return impacts
}

// WithImpact returns the step, with more that it disrupts.
func (s Step) WithImpact(impacts ...Impact) Step {
	s.Impact = slices.Concat(s.Impact, impacts)
	return s
}

// Expect declares the impact of steps that this plan does not hold, and that a later one of the same apply will.
// It is for a phase that takes hosts in turn, and so plans only the first.
func (p *Plan) Expect(impacts ...Impact) { p.Expected = append(p.Expected, impacts...) }

// Impacts returns what an apply that starts with this plan will disrupt.
func (p *Plan) Impacts() []Impact {
	impacts := slices.Clone(p.Expected)
	for _, step := range slices.Concat(p.Stages...) {
		impacts = append(impacts, step.Impact...)
	}
	return MergeImpacts(impacts)
}

// MergeImpacts joins lists into one that is sorted. Of impacts that differ only in pace or note, the first is kept.
// A program that is to be started has no process to lose, so its restart is left out.
func MergeImpacts(lists ...[]Impact) []Impact {
	compare := func(a, b Impact) int {
		return cmp.Or(
			cmp.Compare(slices.Index(impactOrder, a.Kind), slices.Index(impactOrder, b.Kind)),
			cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Host, b.Host))
	}
	all := slices.Concat(lists...)
	started := map[[2]string]bool{}
	for _, impact := range all {
		if impact.Kind == Start {
			started[[2]string{impact.Object, impact.Host}] = true
		}
	}
	all = slices.DeleteFunc(all, func(impact Impact) bool {
		return impact.Kind == Restart && started[[2]string{impact.Object, impact.Host}]
	})
	slices.SortStableFunc(all, compare)
	return slices.CompactFunc(all, func(a, b Impact) bool { return compare(a, b) == 0 })
}

// Unlisted returns those of the impacts that the list lacks, whatever their pace and note. A start covers a restart.
func Unlisted(impacts, list []Impact) []Impact {
	listed := map[Impact]bool{}
	for _, i := range list {
		listed[Impact{Kind: i.Kind, Object: i.Object, Host: i.Host}] = true
		if i.Kind == Start {
			listed[Impact{Kind: Restart, Object: i.Object, Host: i.Host}] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(impacts), func(i Impact) bool {
		return listed[Impact{Kind: i.Kind, Object: i.Object, Host: i.Host}]
	})
}

// ImpactLines returns what a Terraform plan shows as impact. Impacts that differ only in their host share a line.
func ImpactLines(impacts []Impact) []string {
	var groups []Impact
	hosts := map[Impact][]string{}
	for _, impact := range MergeImpacts(impacts) {
		group := impact
		group.Host = ""
		if !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
		if impact.Host != "" {
			hosts[group] = append(hosts[group], impact.Host)
		}
	}
	lines := make([]string, len(groups))
	for i, group := range groups {
		lines[i] = group.line(hosts[group])
	}
	return lines
}

// line names every host, however many there are, so that a policy can look for any of them.
func (i Impact) line(hosts []string) string {
	line := string(i.Kind)
	if i.Object != "" {
		line += " " + i.Object
	}
	if i.Object != "" && len(hosts) > 0 {
		line += " on"
	}
	if len(hosts) > 0 {
		line += " " + strings.Join(hosts, ", ")
	}
	switch {
	case len(hosts) < 2:
	case i.AtOnce == 1:
		line += ", one at a time"
	case i.AtOnce == 0 || i.AtOnce >= len(hosts):
		line += ", all at once"
	default:
		line += fmt.Sprintf(", %d at a time", i.AtOnce)
	}
	if i.Note != "" {
		line += "; " + i.Note
	}
	return line
}
