package firewall

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// The kinds of what an Update plans.
const (
	StepUpdate   converge.StepKind    = "update the firewall"
	FindingRules converge.FindingKind = "firewall"
)

// Update brings one resource's list, and the others that it knows of, to hosts.
type Update struct {
	Connector *host.Connector
	Role      host.Role
	// Own is the resource's list, and Name its name. It replaces any copy.
	Name string
	Own  List
	// Known holds the other lists. One replaces only an older copy.
	Known Lists
	// Complete is set when no list can be missing from those. Only then does a rule go that no list has ever named.
	Complete bool
	// Unmanaged is set when no rule may be changed.
	Unmanaged bool
}

// Site is a host that takes an update, with its answer to StateProbe.
type Site struct {
	host.Spec
	host.Snapshot
	// Owner is set for another resource's host, to the ID that its marker must have.
	Owner string
	// KeepsLists is set for a host from which others read the lists, so that it holds them with no firewall too.
	KeepsLists bool
	// Joining is set for a host that this apply installs. What it lacks is no drift.
	Joining bool
}

// siteChange is all that an update has to do on one host.
type siteChange struct {
	change
	// lists are those that the host should hold, and writes is the script that puts them there.
	lists  Lists
	writes host.Script
}

// whole has the lists last: other resources take a host that holds their list for done.
func (c siteChange) whole() host.Script { return c.script + c.writes }

func (s Site) isOwnedAsExpected(role host.Role) bool {
	marker, _ := inventory.ReadMarker(s.Snapshot, role) // Its own resource reports a damaged marker.
	return s.Owner == "" || marker != nil && marker.ID == s.Owner
}

// compare leaves alone another resource's host that holds this resource's list: its own resource repairs it.
func (u Update) compare(site Site) (c siteChange, err error) {
	isOn := Running(site.Snapshot) != ""
	if site.Down != nil || !isOn && !site.KeepsLists || !site.isOwnedAsExpected(u.Role) {
		return c, nil
	}
	stored, err := ListsOf(site.Snapshot, u.Role)
	if err != nil {
		return c, err
	}
	c.lists = stored.Merge(u.Known)
	c.lists[u.Name] = u.Own
	for _, name := range slices.Sorted(maps.Keys(c.lists)) {
		list := c.lists[name]
		// An empty list has no use where there is no copy to replace.
		if have, exists := stored[name]; exists && !have.equal(list) || !exists && len(list.Sources) > 0 {
			c.writes += host.Put(host.File{Path: listPath(u.Role, name), Content: list.encode(), Mode: host.Private})
		} else if name == u.Name && site.Owner != "" {
			return siteChange{}, nil
		}
	}
	wanted := c.lists.openings(site.InternalAddress)
	isWanted, wasWanted := sets.New(wanted...), sets.New(stored.openings(site.InternalAddress)...)
	isStale := func(o opening) bool { return !isWanted.Has(o) && (u.Complete && site.Owner == "" || wasWanted.Has(o)) }
	c.change, err = changeFor(site.Snapshot, site.InternalAddress, goal{u.Role, wanted, isStale})
	return c, err
}

// Opens reports whether the update adds a rule on the host. Until then, a closed port there means nothing.
func (u Update) Opens(site Site) bool {
	c, _ := u.compare(site) // Plan reports the error.
	return !u.Unmanaged && len(c.missing) > 0
}

// Plan reports the rules that are missing or left over, and updates each group of hosts in a stage of its own.
// A list that changes no rule is no drift, and is written by whichever apply comes next.
func (u Update) Plan(groups ...[]Site) (plan converge.Plan) {
	for _, sites := range groups {
		var steps []converge.Step
		for _, site := range sites {
			c, err := u.compare(site)
			if errors.Is(err, errNoIPv6) && site.Joining {
				plan.Note(site.Name, converge.Refusal, "", "%v", err)
				continue
			}
			if err != nil {
				plan.Note(site.Name, converge.Unrepairable, "", "%v", err)
				continue
			}
			site.report(&plan, c.change)
			if c.whole() != "" {
				steps = append(steps, u.step(site, c.lists))
			}
		}
		plan.Then(steps...)
	}
	return converge.WithKind(FindingRules, plan)
}

func (s Site) report(plan *converge.Plan, c change) {
	name := Running(s.Snapshot)
	if len(c.missing) > 0 && !s.Joining {
		plan.Drift(s.Name, "%s lacks the cluster's rules for %s; want them added", name, describe(c.missing))
	}
	if len(c.stale) > 0 && !s.Joining {
		plan.Drift(s.Name, "%s has rules for %s, which the cluster no longer needs; want them deleted",
			name, describe(c.stale))
	}
	if len(c.awaitReload) > 0 {
		plan.Note(s.Name, converge.Unrepairable, "make firewalld's settings permanent, and run firewall-cmd --reload",
			"firewalld has not loaded the policy %s, which lets %s reach pods", policy, describe(c.awaitReload))
	}
	if len(c.unforwarded) > 0 {
		plan.Note(s.Name, converge.Warning, "put those sources in the zone "+trustedZone,
			"firewalld has %s in a zone of yours, and may not forward from there to pods", describe(c.unforwarded))
	}
}

// step has a subject that is not the host's name, since a new rule is no reason to prove the host again.
// Its name has a digest of the lists, so that a step which another resource has made necessary is not taken
// for one that failed to work.
func (u Update) step(site Site, lists Lists) converge.Step {
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		digest.Write([]byte(name + lists[name].encode()))
	}
	return converge.Step{
		Kind: StepUpdate, Subject: site.Name + "'s firewall",
		Name: fmt.Sprintf("admit the cluster's hosts (version %x)", digest.Sum(nil)[:3]),
		Next: "repair the firewall, or set manage_firewall = false in the provider block",
		Do:   func(ctx context.Context) error { return u.apply(ctx, site, lockLimit) },
	}
}

// Advise is Plan for firewalls that Slipway may not change. It only warns, since other rules may do the same.
func (u Update) Advise(sites []Site) (plan converge.Plan) {
	for _, site := range sites {
		c, err := u.compare(site)
		name := Running(site.Snapshot)
		switch {
		case name == "":
		case err != nil:
			plan.Note(site.Name, converge.Warning, "", "%s is on, and must let the cluster's traffic in; %v", name, err)
		case len(c.advice) > 0:
			plan.Note(site.Name, converge.Warning, "unless it does: "+strings.Join(c.advice, "; "),
				"%s is on, and must let the cluster's traffic in", name)
		}
	}
	return converge.WithKind(FindingRules, plan)
}

// PortAdvice is the command that opens a TCP port of the host to one more address.
func PortAdvice(snapshot host.Snapshot, port int) string {
	if ufwIsOn(snapshot) {
		return fmt.Sprintf("ufw allow proto tcp from ADDRESS to any port %d", port)
	}
	return fmt.Sprintf("firewall-cmd --add-rich-rule='rule family=ipv4 source address=ADDRESS "+
		"port port=%d protocol=tcp accept', with and without --permanent", port)
}
