// Package inventory matches the hosts that a resource declares with the markers on them, and decides who owns each.
package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Inventory says which hosts a resource should have, and by what right it touches them.
type Inventory struct {
	Role                          host.Role
	Kind, Name, ID, Owner, Parent string
	// Hosts is empty for a delete, and Stored, the hosts in state, is empty for a create.
	Hosts, Stored []host.Spec
	// HostConfigChanged is set when this apply changes a setting that every host must take.
	HostConfigChanged bool
	// ClusterConfigChanged is set when it changes one that is kept in the cluster, and so needs no particular host.
	ClusterConfigChanged bool
	// Abandoned holds the addresses that may leave without being cleaned.
	Abandoned []string
	// Declared returns what the named host's marker records.
	Declared func(name string) Declaration
	// Serial grows from apply to apply, and StoredSerial is that of the apply that wrote the state.
	Serial, StoredSerial int64
	// StoredDeclared is Declared for the values in state.
	StoredDeclared func(name string) Declaration
	// HostsAttribute names the declared attribute that lists the hosts.
	HostsAttribute string
	// IgnoredInAdoption names the declared attributes in which an adoption may differ.
	IgnoredInAdoption []string
}

// Creating reports whether there is no state yet.
func (r Inventory) Creating() bool { return len(r.Stored) == 0 }

// Deleting reports whether every host leaves.
func (r Inventory) Deleting() bool { return len(r.Hosts) == 0 }

// Joining returns the hosts that this apply adds.
func (r Inventory) Joining() []host.Spec { return host.Without(r.Hosts, r.Stored) }

// Leaving returns the hosts that this apply removes. To remove a host is to end its maintenance.
func (r Inventory) Leaving() []host.Spec {
	leaving := host.Without(r.Stored, r.Hosts)
	for i := range leaving {
		leaving[i].Maintenance = false
	}
	return leaving
}

// Edited names the hosts that join, or whose own settings this apply changes.
func (r Inventory) Edited() []string {
	stored := map[string]host.Entry{}
	for _, spec := range r.Stored {
		stored[spec.Name] = spec.Entry
	}
	var names []string
	for _, spec := range r.Hosts {
		if !maps.Equal(stored[spec.Name], spec.Entry) {
			names = append(names, spec.Name)
		}
	}
	return names
}

// AllHosts returns the hosts that stay, join or leave.
func (r Inventory) AllHosts() []host.Spec { return slices.Concat(r.Hosts, r.Leaving()) }

// BlockingSeverity is the kind of a finding that no step can remove: it fails only an apply that has a change to make.
func (r Inventory) BlockingSeverity() converge.Severity {
	if r.HostConfigChanged || r.ClusterConfigChanged || len(r.Joining())+len(r.Leaving()) > 0 {
		return converge.Refusal
	}
	return converge.Unrepairable
}

// HostState is a host of a roster, with what was seen on it.
type HostState struct {
	host.Spec
	host.Snapshot
	// Marker is the resource's own, or nil.
	Marker           *Marker
	Joining, Leaving bool
	// Usable is set when steps may run on the host. For a leaving one it means that there is something to clean.
	Usable bool
	// Unmarked is set for a host that answers, and has nobody's marker.
	Unmarked bool
}

// State is a roster matched with its hosts.
type State struct {
	// Inventory has the ID of the hosts' markers, when a create resumes or adopts.
	Inventory
	HostStates []HostState
	Findings   []converge.Finding
	// Verified is set when any host has passed a proof.
	Verified bool
	// Disowned is set when another state has adopted the resource. Nothing may be touched then.
	Disowned bool
	// Outdated is set when a later apply has changed the hosts than the one that wrote this state.
	// Nothing may be touched then.
	Outdated bool
}

// Seat applies the rules of ownership and reachability to each host.
func (r Inventory) Resolve(snapshots host.Snapshots) State {
	s := State{Inventory: r}
	if r.Creating() {
		for _, spec := range r.Hosts {
			if m, _ := ReadMarker(snapshots.Of(spec), r.Role); m != nil && m.Kind == r.Kind && m.Name == r.Name &&
				m.Parent == r.Parent {
				s.ID = m.ID
				break
			}
		}
	}
	joining := map[string]bool{}
	for _, spec := range r.Joining() {
		joining[spec.Name] = true
	}
	for i, spec := range r.AllHosts() {
		leaving := i >= len(r.Hosts)
		seat := HostState{
			Spec:     spec,
			Snapshot: snapshots.Of(spec),
			Joining:  !leaving && joining[spec.Name],
			Leaving:  leaving,
		}
		if seat.Down != nil {
			s.reportUnavailable(seat)
		} else {
			s.checkOwnership(&seat)
		}
		s.HostStates = append(s.HostStates, seat)
	}
	s.refuseOutdatedState()
	return s
}

func (s *State) report(seat HostState, kind converge.Severity, text, next string) {
	s.Findings = append(s.Findings, converge.Finding{Subject: seat.Name, Severity: kind, Text: text, Next: next})
}

func (s *State) reportUnavailable(seat HostState) {
	switch {
	case seat.Maintenance && seat.Joining:
		s.report(seat, converge.Refusal, "is in maintenance, so it cannot be installed",
			"remove maintenance, or add the host later")
	case seat.Maintenance:
		s.report(seat, converge.Warning, "is in maintenance: it is left alone, and counts as down", "")
	case seat.Leaving && slices.Contains(s.Abandoned, seat.Address):
		s.report(seat, converge.Warning, "is abandoned, and keeps its data and keys",
			"wipe it before it is switched on again")
	case seat.Leaving:
		s.report(seat, converge.Refusal, seat.Down.Text+", so it cannot be cleaned",
			fmt.Sprintf("bring it back, or give it up with abandon_hosts = [%q] in the provider block", seat.Address))
	case seat.Joining || s.HostConfigChanged:
		s.report(seat, converge.Refusal, seat.Down.Text, seat.Down.Next)
	default:
		s.report(seat, converge.Unrepairable, seat.Down.Text, seat.Down.Next)
	}
}

func (s *State) checkOwnership(seat *HostState) {
	marker, err := ReadMarker(seat.Snapshot, s.Role)
	switch {
	case err != nil:
		s.report(*seat, converge.Refusal, err.Error(), "")
	case marker == nil:
		seat.Usable, seat.Unmarked = !seat.Leaving, true
	case marker.ID != s.ID && seat.Leaving:
		s.report(*seat, converge.Warning,
			fmt.Sprintf("now belongs to %s %q, and is left as it is", marker.Kind, marker.Name), "")
	case marker.ID != s.ID:
		s.report(*seat, converge.Refusal,
			fmt.Sprintf("its %s belongs to another resource, %s %q", s.Role, marker.Kind, marker.Name),
			"remove the host from that resource in one apply, and add it here in the next")
	case marker.Owner != s.Owner && !s.Creating():
		s.Disowned = true
		kind := s.BlockingSeverity()
		if s.Deleting() {
			kind = converge.Warning
		}
		s.report(*seat, kind, "has been adopted by another Terraform state, and is left as it is",
			"manage it from that state, and take it out of this one with a removed block")
	case marker.Host != seat.Name:
		s.report(*seat, converge.Refusal, fmt.Sprintf("is installed under the name %q", marker.Host),
			"use that name as its key")
	default:
		seat.Marker, seat.Usable = marker, true
		s.Verified = s.Verified || marker.Verified
		if s.Creating() && marker.Verified {
			s.checkAdoption(*seat)
		}
	}
}

func (s *State) checkAdoption(seat HostState) {
	differing := slices.DeleteFunc(s.Declared(seat.Name).Differences(seat.Marker.Declared),
		func(name string) bool { return slices.Contains(s.IgnoredInAdoption, name) })
	if len(differing) > 0 {
		s.report(seat, converge.Refusal,
			fmt.Sprintf("already runs %s %q, which differs in %s", s.Kind, s.Name, strings.Join(differing, ", ")),
			fmt.Sprintf("import it with the ID %q, and then plan the change", seat.Route()))
	}
}

// MarkerFor returns the marker that a host should have while work on it goes on.
func (s State) MarkerFor(seat HostState) Marker {
	marker := Marker{Kind: s.Kind, Name: s.Name, ID: s.ID, Parent: s.Parent, Host: seat.Name}
	if seat.Marker != nil {
		marker = *seat.Marker
	}
	marker.Owner = s.Owner
	// A host that has passed a proof keeps what was proved, until Seal.
	if !marker.Verified {
		marker.Declared = s.Declared(seat.Name)
	}
	return marker
}

// Unclaimed reports whether the host lacks a marker with this owner.
func (s State) Unclaimed(seat HostState) bool {
	return seat.Marker == nil || seat.Marker.Owner != s.Owner
}
