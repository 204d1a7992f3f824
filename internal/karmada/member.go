package karmada

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/objects"
)

// Member is the converge.System of one cluster's membership.
type Member struct {
	site, hub access.Scope
	spec      MemberSpec
	releases  release.Shelf

	// rewritten is set once an edit has written the Cluster: a dry run does not show a label that goes.
	rewritten bool
	// revoked is set once a destroy has revoked the tunnel's certificates.
	revoked bool
	// disturbed is set once this run has changed something, which may take a while to work.
	disturbed bool
	// tried names what this run has done about a broken path, and round counts its waits.
	tried []string
	round int
}

// NewMember touches nothing.
func NewMember(site, hub access.Scope, spec MemberSpec) *Member {
	if hub.Karmada != nil && spec.Version.IsZero() {
		spec.Version = hub.Karmada.Version
	}
	return &Member{site: site, hub: hub, spec: spec, releases: release.Shelf{}}
}

// unknownClaim is that of an account which another tool has made.
const unknownClaim = "joined by another tool"

// sides is one look at both APIs.
type sides struct {
	member, karmada access.Session
	// own is the Cluster of this name, if there is one.
	own    *cluster
	others []cluster
	// claim says which Karmada the member is in, and under what name.
	claim string
}

func (m *Member) object() *unstructured.Unstructured {
	return kube.Named(kube.KarmadaCluster, "", m.spec.Name)
}

func (m *Member) visit(ctx context.Context) sides {
	s := sides{member: m.site.Open(ctx), karmada: m.hub.Open(ctx)}
	if s.member.Problem == "" {
		account, err := s.member.Client.Live(
			ctx,
			s.member.Catalog,
			kube.Named(corev1.SchemeGroupVersion.WithKind("ServiceAccount"), clusterNamespace, impersonator),
		)
		if err != nil {
			s.member.Fail("its accounts cannot be read", err)
		} else if account != nil {
			s.claim = cmp.Or(account.GetAnnotations()[membershipNote], unknownClaim)
		}
	}
	if s.karmada.Problem == "" && !s.karmada.Catalog.IsKarmada() {
		s.karmada.Problem = "cluster.karmada.io is not served"
		s.karmada.Next = "check that karmada names Karmada's own API and not the cluster that it runs in, and that " + aggregated + " is up"
	}
	if s.karmada.Problem != "" {
		return s
	}
	all, err := s.karmada.Client.All(ctx, s.karmada.Catalog, kube.KarmadaCluster, "")
	if err != nil {
		s.karmada.Fail("its clusters cannot be listed", err)
	}
	for _, object := range all {
		if found := kube.As[cluster](object.Object); found.Name == m.spec.Name {
			s.own = &found
		} else {
			s.others = append(s.others, found)
		}
	}
	return s
}

// Compare implements converge.System.
func (*Member) Compare(o Observed) converge.Plan { return o.Plan() }

// Prove implements converge.System. The last look has made the request through the proxy, so what is left is to claim the member.
func (*Member) Prove(ctx context.Context, last Observed, touched []string) error {
	return last.Prove(ctx, touched)
}

// Observe implements converge.System.
func (m *Member) Observe(ctx context.Context) (o Observed, err error) {
	s := m.visit(ctx)
	o.UID = s.member.UID + "/" + s.karmada.UID
	if m.site.Intent == access.Delete {
		o.Parts, err = m.leave(ctx, s)
		return o, cmp.Or(context.Cause(ctx), err)
	}
	switch o.Report(m.obstacles(s)...); {
	case !o.Settled():
	case s.own != nil && s.own.DeletionTimestamp != nil:
		var plan converge.Plan
		plan.Drift(m.spec.Name, "its Cluster is being deleted")
		// Its agent has lost its rights with the namespace, so the workloads stay, and are taken on again.
		plan.Then(
			converge.Step{
				Subject: m.spec.Name,
				Name:    "let the deletion end",
				Do:      func(ctx context.Context) error { return m.unjoin(ctx, s, true) },
			},
		)
		o.Add(plan)
	default:
		err = m.join(ctx, s, &o.Parts)
		if m.disturbed = m.disturbed || !o.Settled() ||
			m.site.Intent != access.Repair; err == nil && s.own != nil &&
			(o.Settled() || !m.spec.Applying) {
			o.Parts = append(
				o.Parts,
				converge.Part{Plan: m.comparePath(ctx, s), Prove: func(ctx context.Context, _ []string) error {
					return s.karmada.Client.Amend(
						ctx,
						s.karmada.Catalog,
						m.object(),
						fmt.Sprintf(
							`{"metadata":{"annotations":{%q:%q,%q:%q}}}`,
							ownerNote,
							m.site.Owner,
							settingsNote,
							m.spec.digest(),
						),
					)
				}},
			)
		}
	}
	return o, cmp.Or(context.Cause(ctx), err)
}

// obstacles gives every reason for which the member cannot be joined, or touched.
func (m *Member) obstacles(s sides) (found []converge.Finding) {
	stop := func(next, format string, args ...any) {
		found = append(found, m.site.Obstacle(m.spec.Name, fmt.Sprintf(format, args...), next))
	}
	if s.member.Problem != "" {
		stop(s.member.Next, "%s", s.member.Problem)
	}
	if s.karmada.Problem != "" {
		stop(s.karmada.Next, "Karmada: %s", s.karmada.Problem)
	}
	if found != nil {
		return found
	}
	wanted := m.clusterSpec(s)
	if err := objects.CheckReachable(wanted.Endpoint); err != nil {
		stop("set api_endpoint", "%v", err)
	}
	if err := objects.CheckReachable(m.karmadaURL(s)); err != nil && m.spec.Mode != Push {
		stop("set karmada_endpoint", "%v", err)
	}
	for _, other := range s.others {
		if other.Spec.ID == wanted.ID {
			stop("declare the cluster once", "this cluster is a member already, as %s", other.Name)
		} else if wanted.ProxyURL != "" && other.Spec.ProxyURL == wanted.ProxyURL && hostOf(other.Spec.Endpoint) == hostOf(wanted.Endpoint) {
			stop(
				"set api_endpoint to another name that the member's certificate covers",
				"the tunnel tells members apart by their endpoint's host, and %s has %s too",
				other.Name,
				hostOf(wanted.Endpoint),
			)
		}
	}
	if s.claim != "" && s.claim != m.membership(s) && (s.claim != unknownClaim || s.own == nil) && found == nil {
		stop(
			"unjoin it first; if that Karmada is gone, delete the member's namespace "+clusterNamespace,
			"this cluster is in another Karmada, or has another name (%s)",
			s.claim,
		)
	}
	if s.own == nil {
		return found
	}
	switch owner := s.own.Annotations[ownerNote]; {
	case s.own.Spec.ID != wanted.ID:
		stop("choose another name, or unjoin that one first", "another cluster is a member under this name")
	case owner == "" && s.own.Spec.SyncMode != wanted.SyncMode:
		stop("declare that mode, or unjoin it first", "is a member already, in %s mode", s.own.Spec.SyncMode)
	case owner == "" || owner == m.site.Owner:
	case m.site.Intent != access.Create:
		stop("take it out of this state with terraform state rm", "has been adopted by another resource")
	case s.own.Annotations[settingsNote] != m.spec.digest():
		stop(
			"if you renamed the resource, add a moved block",
			"is a member already, with other settings, and belongs to another resource",
		)
	}
	return found
}

func (m *Member) karmadaURL(s sides) string {
	return cmp.Or(m.spec.KarmadaEndpoint, m.hub.Endpoint(s.karmada))
}

// group returns one part of the member's chart, in the API that it belongs in.
func (m *Member) group(part string, s sides, secret memberSecrets) (objects.Group, error) {
	group := objects.Group{Subject: m.spec.Name, Name: "its " + part, Visit: s.member}
	if part == "registration" {
		// Taints are the operator's and Karmada's, as a Node's cordon is.
		group.Visit, group.Ignored = s.karmada, []string{"spec.taints", "spec.resourceModels", "spec.proxyHeader"}
	}
	var err error
	group.Wanted, err = m.render(part, s, secret)
	return group, err
}
