package karmada

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/objects"
)

// leave plans a member's destroy.
//
// By default it first takes away Karmada's rights in the member, so that nothing there can be deleted when the Cluster goes.
// With DeleteWorkloads the Cluster goes first, while Karmada can still remove what it has propagated.
func (m *Member) leave(ctx context.Context, s sides) (parts converge.Parts, err error) {
	if s.own != nil && !slices.Contains([]string{"", m.site.Owner}, s.own.Annotations[ownerNote]) {
		parts.Report(m.warning("is left alone, since another resource has adopted it"))
		return parts, nil
	}
	for side, visit := range map[string]access.Session{"the member": s.member, "Karmada": s.karmada} {
		if visit.Problem != "" && m.spec.Abandoned {
			parts.Report(m.warning(side + " is not cleaned: " + visit.Problem))
		} else if visit.Problem != "" {
			parts.Report(m.site.Obstacle(m.spec.Name, side+": "+visit.Problem, m.abandonAdvice()))
		}
	}
	inMember, err := m.cleanMember(ctx, s)
	if err != nil {
		return nil, err
	}
	inKarmada, err := m.cleanKarmada(ctx, s)
	if m.deletesWorkloads(s) {
		return slices.Concat(parts, inKarmada, inMember), err
	}
	return slices.Concat(parts, inMember, inKarmada), err
}

func (m *Member) warning(text string) converge.Finding {
	return converge.Finding{Subject: m.spec.Name, Severity: converge.Warning, Text: text}
}

func (m *Member) abandonAdvice() string {
	return fmt.Sprintf(
		"bring it back; or, if it is gone for good, add %q to the provider's abandon_members",
		m.spec.Name,
	)
}

// joinedElsewhere reports whether the member's accounts are those of another Karmada by now.
func (m *Member) joinedElsewhere(s sides) bool {
	return s.claim != "" && s.claim != m.spec.Name+" in "+m.hub.UID
}

// deletesWorkloads is true only if the user has asked for it, and the member is still this Karmada's to change.
func (m *Member) deletesWorkloads(s sides) bool {
	if !m.spec.DeleteWorkloads || s.own == nil || m.joinedElsewhere(s) {
		return false
	}
	working := s.member.Problem == "" && meta.IsStatusConditionTrue(s.own.Status.Conditions, "Ready")
	return working || !m.spec.Abandoned
}

// cleanKarmada plans to revoke the member's tunnel, and to delete its Cluster and its registration.
func (m *Member) cleanKarmada(ctx context.Context, s sides) (parts converge.Parts, err error) {
	// The name may have passed to another cluster.
	if s.karmada.Problem != "" || s.own != nil && s.own.Spec.ID != m.site.UID {
		return nil, nil
	}
	var plan converge.Plan
	if m.spec.Mode == Tunnel && m.hub.Karmada != nil && !m.revoked {
		plan.Then(
			converge.Step{
				Subject: m.spec.Name,
				Name:    "revoke its tunnel certificate",
				Do: func(ctx context.Context) error {
					m.revoked = true
					return m.revokeTunnel(ctx)
				},
			},
		)
	}
	if s.own != nil {
		works, err := s.karmada.Client.All(ctx, s.karmada.Catalog, workKind, m.executionSpace())
		if err != nil {
			return nil, err
		}
		keepAll := !m.deletesWorkloads(s)
		if going := deletable(works); going != nil && !keepAll {
			plan.Report(
				m.warning("unjoining deletes from the member what Karmada has put there: " + converge.ListNames(going)),
			)
		} else if going != nil {
			plan.Report(
				m.warning(
					"what Karmada has put there stays in the member, and is no longer managed: " + converge.ListNames(
						going,
					),
				),
			)
		}
		plan.Then(
			converge.Step{
				Subject: m.spec.Name,
				Name:    "delete its Cluster",
				Next:    m.abandonAdvice(),
				Do: func(ctx context.Context) error {
					return m.unjoin(ctx, s, keepAll)
				},
			},
		)
	}
	parts.Add(plan)
	registration, err := m.group("registration", s, memberSecrets{})
	if err != nil {
		return nil, err
	}
	err = objects.AddRemoval(ctx, &parts, registration)
	return parts, err
}

// cleanMember plans to remove the agents, their credentials and Karmada's accounts.
func (m *Member) cleanMember(ctx context.Context, s sides) (parts converge.Parts, err error) {
	if s.member.Problem != "" {
		return nil, nil
	}
	if m.joinedElsewhere(s) {
		parts.Report(m.warning("is in another Karmada by now (" + s.claim + "), so nothing in it is changed"))
		return parts, nil
	}
	var groups []objects.Group
	if m.spec.Mode != Push {
		agents, _, err := m.releases.Look(ctx, m.site, s.member, m.agents(nil))
		if err != nil {
			return nil, err
		}
		parts = append(parts, agents)
		credentials, err := m.group("credentials", s, memberSecrets{})
		if err != nil {
			return nil, err
		}
		groups = append(
			groups,
			secretGroup(s.member, m.spec.Name, "its tunnel certificate", systemNamespace, proxyAgent),
			credentials,
		)
	}
	accounts, err := m.accountsToRemove(ctx, s)
	if err != nil {
		return nil, err
	}
	err = objects.AddRemoval(ctx, &parts, append(groups, accounts)...)
	return parts, err
}

// accountsToRemove leaves the impersonator out while another Karmada has an account: every Karmada uses that one name.
func (m *Member) accountsToRemove(ctx context.Context, s sides) (objects.Group, error) {
	accounts, err := m.group("accounts", s, memberSecrets{})
	if err != nil {
		return accounts, err
	}
	live, err := s.member.Client.All(
		ctx,
		s.member.Catalog,
		corev1.SchemeGroupVersion.WithKind("ServiceAccount"),
		clusterNamespace,
	)
	shared := slices.ContainsFunc(live, func(account unstructured.Unstructured) bool {
		name := account.GetName()
		return strings.HasPrefix(name, "karmada-") && name != impersonator && name != "karmada-"+m.spec.Name
	})
	if shared {
		accounts.Wanted = slices.DeleteFunc(
			accounts.Wanted,
			func(o *unstructured.Unstructured) bool { return o.GetName() == impersonator },
		)
		return accounts, err
	}
	// Karmada propagates the impersonator's role itself. It goes last, when Karmada can no longer bring it back.
	for _, kind := range []string{"ClusterRole", "ClusterRoleBinding"} {
		accounts.Wanted = slices.Insert(
			accounts.Wanted,
			0,
			kube.Named(rbacv1.SchemeGroupVersion.WithKind(kind), "", impersonator),
		)
	}
	return accounts, err
}
