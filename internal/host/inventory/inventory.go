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
	// Hosts are the declared hosts. There are none in a delete.
	Hosts []host.Spec
	// Stored are the hosts in state. There are none in a create.
	Stored []host.Spec
	// DeclaredEmpty and StoredEmpty tell a pool that has no hosts from one that is deleted or created.
	DeclaredEmpty, StoredEmpty bool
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
	// TakesOver is set when the work is a takeover. No other may touch a host that has another tool's layout.
	TakesOver bool
}

// Creating reports whether there is no state yet.
func (r Inventory) Creating() bool { return len(r.Stored) == 0 && !r.StoredEmpty }

// Deleting reports whether the resource is being destroyed.
func (r Inventory) Deleting() bool { return len(r.Hosts) == 0 && !r.DeclaredEmpty }

// Joining returns the hosts that this apply adds.
func (r Inventory) Joining() []host.Spec { return host.Without(r.Hosts, r.Stored) }

// CopyPeers are the hosts that may pass programs to each other. Port is as in host.Peers.
// Only those that stay are asked, and as they are declared now: this apply may begin a host's maintenance.
func (r Inventory) CopyPeers(port int) host.Peers {
	return host.Peers{Installed: host.Staying(r.Stored, r.Hosts), Joining: r.Joining(), Port: port}
}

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

// BlockingSeverity is the severity of a finding that no step can remove.
// Such a finding fails an apply that has a change to make, and is otherwise only reported.
func (r Inventory) BlockingSeverity() converge.Severity {
	if r.HostConfigChanged || r.ClusterConfigChanged || len(r.Joining())+len(r.Leaving()) > 0 {
		return converge.Refusal
	}
	return converge.Unrepairable
}

// HostState is a declared host, with what was observed on it.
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

// State is an inventory with what was observed on its hosts.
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

// Resolve applies the rules of ownership and reachability to each host.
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
		h := HostState{
			Spec:     spec,
			Snapshot: snapshots.Of(spec),
			Joining:  !leaving && joining[spec.Name],
			Leaving:  leaving,
		}
		if h.Down != nil {
			s.reportUnavailable(h)
		} else {
			s.checkOwnership(&h)
		}
		s.HostStates = append(s.HostStates, h)
	}
	s.refuseOutdatedState()
	return s
}

func (s *State) report(h HostState, severity converge.Severity, text, next string) {
	s.Findings = append(s.Findings, converge.Finding{Subject: h.Name, Severity: severity, Text: text, Next: next})
}

func (s *State) reportUnavailable(h HostState) {
	switch {
	case h.Maintenance && h.Joining:
		s.report(h, converge.Refusal, "is in maintenance, so it cannot be installed",
			"remove maintenance, or add the host later")
	case h.Maintenance:
		s.report(h, converge.Warning, "is in maintenance: it is left alone, and counts as down", "")
	case h.Leaving && slices.Contains(s.Abandoned, h.Address):
		s.report(h, converge.Warning, "is abandoned, and keeps its data and keys",
			"wipe it before it is switched on again")
	case h.Leaving:
		s.report(h, converge.Refusal, h.Down.Text+", so it cannot be cleaned",
			fmt.Sprintf("bring it back, or give it up with abandon_hosts = [%q] in the provider block", h.Address))
	case h.Joining || s.HostConfigChanged:
		s.report(h, converge.Refusal, h.Down.Text, h.Down.Next)
	default:
		s.report(h, converge.Unrepairable, h.Down.Text, h.Down.Next)
	}
}

func (s *State) checkOwnership(h *HostState) {
	marker, err := ReadMarker(h.Snapshot, s.Role)
	switch {
	case err != nil:
		s.report(*h, converge.Refusal, err.Error(), "")
	case marker == nil:
		h.Usable, h.Unmarked = !h.Leaving, true
	case marker.ID != s.ID && h.Leaving:
		s.report(*h, converge.Warning,
			fmt.Sprintf("now belongs to %s %q, and is left as it is", marker.Kind, marker.Name), "")
	case marker.ID != s.ID:
		s.report(*h, converge.Refusal,
			fmt.Sprintf("its %s belongs to another resource, %s %q", s.Role, marker.Kind, marker.Name),
			"remove the host from that resource in one apply, and add it here in the next")
	case marker.Owner != s.Owner && !s.Creating():
		s.Disowned = true
		severity := s.BlockingSeverity()
		if s.Deleting() {
			severity = converge.Warning
		}
		s.report(*h, severity, "has been reattached to another Terraform state, and is left as it is",
			"manage it from that state, and take it out of this one with a removed block")
	case marker.IsUnconverted() && !s.TakesOver:
		s.report(*h, converge.Refusal, "is claimed, and still has another tool's layout",
			`declare takeover = "claim", and in a second apply "convert"`)
	case marker.Host != h.Name:
		s.report(*h, converge.Refusal, fmt.Sprintf("is installed under the name %q", marker.Host),
			"use that name as its key")
	default:
		h.Marker, h.Usable = marker, true
		s.Verified = s.Verified || marker.Verified
		if s.Creating() && marker.Verified {
			s.checkAdoption(*h)
		}
	}
}

func (s *State) checkAdoption(h HostState) {
	differing := slices.DeleteFunc(s.Declared(h.Name).DifferencesFromOlder(h.Marker.Declared),
		func(name string) bool { return slices.Contains(s.IgnoredInAdoption, name) })
	if len(differing) > 0 {
		s.report(h, converge.Refusal,
			fmt.Sprintf("already runs %s %q, which differs in %s", s.Kind, s.Name, strings.Join(differing, ", ")),
			fmt.Sprintf("import it with the ID %q, and then plan the change", h.Route()))
	}
}

// MarkerFor returns the marker that a host should have while work on it goes on.
func (s State) MarkerFor(h HostState) Marker {
	marker := Marker{Kind: s.Kind, Name: s.Name, ID: s.ID, Parent: s.Parent, Host: h.Name}
	if h.Marker != nil {
		marker = *h.Marker
	}
	marker.Owner = s.Owner
	// A host that has passed a proof keeps what was proved, until MarkVerified.
	if !marker.Verified {
		marker.Declared = s.Declared(h.Name)
	}
	return marker
}

// Unclaimed reports whether the host lacks a marker with this owner.
func (s State) Unclaimed(h HostState) bool {
	return h.Marker == nil || h.Marker.Owner != s.Owner
}
