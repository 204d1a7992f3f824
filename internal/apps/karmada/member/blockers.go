package member

import (
	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// blockers gives every reason for which the member cannot be joined, or touched.
func (m *Member) blockers(o Observed) (found []converge.Finding) {
	if o.member.Problem != "" {
		found = append(found, m.subject.Blocking(access.FindingUnreachable, o.member.Problem, o.member.Next))
	}
	if o.hub.Problem != "" {
		found = append(found, m.subject.Blocking(access.FindingUnreachable, "Karmada: "+o.hub.Problem, o.hub.Next))
	}
	if found != nil {
		return found
	}
	found = m.checkEndpoints(o)
	// Another tool's accounts are taken on only together with their Cluster.
	adoptable := o.membership == unknownMembership && o.own != nil
	if found == nil && o.membership != "" && o.membership != m.membership(o) && !adoptable {
		found = append(found, m.subject.Blocking(access.FindingForeign,
			"this cluster is in another Karmada, or has another name ("+o.membership+")",
			"unjoin it first; if that Karmada is gone, delete the member's namespace "+clusterNamespace))
	}
	if text, next := m.checkOwner(o); text != "" {
		found = append(found, m.subject.Blocking(access.FindingForeign, text, next))
	}
	return found
}

// checkEndpoints refuses endpoints that pods cannot reach, and clashes with the other members.
func (m *Member) checkEndpoints(o Observed) (found []converge.Finding) {
	block := func(kind converge.FindingKind, text, next string) {
		found = append(found, m.subject.Blocking(kind, text, next))
	}
	wanted := m.clusterSpec(o)
	if err := app.CheckReachable(wanted.Endpoint); err != nil {
		block(app.FindingUnreachableURL, err.Error(), "set api_endpoint")
	}
	if err := app.CheckReachable(m.karmadaURL(o)); err != nil && m.spec.Mode != Push {
		block(app.FindingUnreachableURL, err.Error(), "set karmada_endpoint")
	}
	host := hostOf(wanted.Endpoint)
	for _, other := range o.others {
		sameTunnel := wanted.ProxyURL != "" && other.Spec.ProxyURL == wanted.ProxyURL
		if other.Spec.ID == wanted.ID {
			block(app.FindingNameTaken, "this cluster is a member already, as "+other.Name, "declare the cluster once")
		} else if sameTunnel && hostOf(other.Spec.Endpoint) == host {
			block(app.FindingNameTaken,
				"the tunnel tells members apart by their endpoint's host, and "+other.Name+" has "+host+" too",
				"set api_endpoint to another name that the member's certificate covers")
		}
	}
	return found
}

// checkOwner says why the Cluster of this name is not this state's to change, or is empty.
func (m *Member) checkOwner(o Observed) (text, next string) {
	if o.own == nil {
		return "", ""
	}
	wanted := m.clusterSpec(o)
	switch owner := o.own.Annotations[ownerAnnotation]; {
	case o.own.Spec.ID != wanted.ID:
		return "another cluster is a member under this name", "choose another name, or unjoin that one first"
	case owner == "" && o.own.Spec.SyncMode != wanted.SyncMode:
		return "is a member already, in " + o.own.Spec.SyncMode + " mode", "declare that mode, or unjoin it first"
	case owner == "" || owner == m.scope.Owner:
	case m.scope.Intent != access.Create:
		return "has been adopted by another resource", "take it out of this state with terraform state rm"
	case o.own.Annotations[settingsAnnotation] != m.spec.digest():
		return "is a member already, with other settings, and belongs to another resource",
			"if you renamed the resource, add a moved block"
	}
	return "", ""
}
