package member

import (
	"context"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

// leftovers is what a destroy finds, besides the agents' release.
type leftovers struct {
	inMember apply.Removal
	// workloads are in the member too. They are read only if they are to be deleted.
	workloads []ownership.Deletion
	// These are in Karmada. They are not read if the name has passed to another cluster.
	works        []unstructured.Unstructured
	registration apply.Removal
}

func (m *Member) observeLeftovers(ctx context.Context, o *Observed) (err error) {
	if adopted(input{m, *o}) {
		return nil
	}
	if o.member.Problem == "" && !m.joinedElsewhere(*o) {
		if err := m.observeLeftoversInMember(ctx, o); err != nil {
			return err
		}
	}
	if o.estimator, err = m.observeEstimator(ctx); err != nil || !m.cleansKarmada(*o) {
		return err
	}
	if o.own != nil {
		if o.leftovers.works, err = o.hub.List(ctx, workKind, m.executionSpace()); err != nil {
			return err
		}
	}
	if deletesWorkloads(input{m, *o}) {
		if o.leftovers.workloads, err = observeWorkloads(ctx, o.member.API, o.leftovers.works); err != nil {
			return err
		}
	}
	registration, err := m.group(ctx, registrationPart, *o, tokens{})
	if err != nil {
		return err
	}
	o.leftovers.registration, err = apply.ObserveRemoval(ctx, registration)
	return err
}

func (m *Member) observeLeftoversInMember(ctx context.Context, o *Observed) (err error) {
	var groups []apply.Group
	if m.spec.Mode != Push {
		if o.agents, err = m.releases.Observe(ctx, m.scope, o.member, m.agents(nil)); err != nil {
			return err
		}
		certificate := apply.Group{Subject: m.spec.Name, Name: "its tunnel certificate", API: o.member.API}
		secret := karmada.NamedSecret(karmada.SystemNamespace, karmada.ProxyAgent)
		certificate.Wanted = append(certificate.Wanted, secret)
		credentials, err := m.group(ctx, credentialsPart, *o, tokens{})
		if err != nil {
			return err
		}
		groups = append(groups, certificate, credentials)
	}
	accounts, err := m.accountsToRemove(ctx, *o)
	if err != nil {
		return err
	}
	o.leftovers.inMember, err = apply.ObserveRemoval(ctx, append(groups, accounts)...)
	return err
}

// accountsToRemove leaves the impersonator out while another Karmada has an account: every Karmada uses that one name.
func (m *Member) accountsToRemove(ctx context.Context, o Observed) (apply.Group, error) {
	accounts, err := m.group(ctx, accountsPart, o, tokens{})
	if err != nil {
		return accounts, err
	}
	live, err := o.member.List(ctx, serviceAccountKind, clusterNamespace)
	shared := slices.ContainsFunc(live, func(account unstructured.Unstructured) bool {
		name := account.GetName()
		return strings.HasPrefix(name, "karmada-") && name != impersonator && name != "karmada-"+m.spec.Name
	})
	if shared {
		isImpersonator := func(object *unstructured.Unstructured) bool { return object.GetName() == impersonator }
		accounts.Wanted = slices.DeleteFunc(accounts.Wanted, isImpersonator)
		return accounts, err
	}
	// Karmada propagates the impersonator's role itself. It goes last, when Karmada can no longer bring it back.
	for _, kind := range []string{"ClusterRole", "ClusterRoleBinding"} {
		role := kube.Named(rbacv1.SchemeGroupVersion.WithKind(kind), "", impersonator)
		accounts.Wanted = slices.Insert(accounts.Wanted, 0, role)
	}
	return accounts, err
}

// joinedElsewhere reports whether the member's accounts are those of another Karmada by now.
func (m *Member) joinedElsewhere(o Observed) bool {
	return o.membership != "" && o.membership != m.spec.Name+" in "+m.hub.UID
}

// cleansKarmada reports whether Karmada answers, and the name has not passed to another cluster.
func (m *Member) cleansKarmada(o Observed) bool {
	return o.hub.Problem == "" && (o.own == nil || o.own.Spec.ID == m.scope.UID)
}

func adopted(in input) bool {
	return in.own != nil && !slices.Contains([]string{"", in.m.scope.Owner}, in.own.Annotations[ownerAnnotation])
}

// deletesWorkloads is true only if the user has asked for it, and the member answers and is still this Karmada's.
func deletesWorkloads(in input) bool {
	return in.m.spec.DeleteWorkloads && in.own != nil && in.member.Problem == "" && !in.m.joinedElsewhere(in.Observed)
}

func reportAdopted(in input) converge.Plan {
	const text = "is left alone, since another resource has adopted it"
	return converge.Report(in.m.subject.Warning(access.FindingForeign, text, ""))
}

func reportUncleaned(in input) (plan converge.Plan) {
	m := in.m
	report := func(side, problem string) {
		if problem != "" && m.spec.Abandoned {
			plan.Report(m.subject.Warning(app.FindingNotCleaned, side+" is not cleaned: "+problem, ""))
		} else if problem != "" {
			next := app.AbandonAdvice(m.spec.Name)
			plan.Report(m.subject.Blocking(access.FindingUnreachable, side+": "+problem, next))
		}
	}
	report("the member", in.member.Problem)
	report("Karmada", in.hub.Problem)
	return plan
}

func cleanMember(in input) converge.Plan {
	if in.m.joinedElsewhere(in.Observed) {
		text := "is in another Karmada by now (" + in.membership + "), so nothing in it is changed"
		return converge.Report(in.m.subject.Warning(access.FindingForeign, text, ""))
	}
	return in.leftovers.inMember.Plan()
}

// mustRevokeTunnel reports whether a destroy ends with the revocation of the member's tunnel certificate.
// That is not a phase, because it leaves no sign that it is done. It is due even if Karmada has forgotten the member.
func mustRevokeTunnel(in input) bool {
	m := in.m
	destroysTunnel := m.scope.Intent == access.Delete && m.spec.Mode == Tunnel
	return destroysTunnel && m.hubRef != nil && m.cleansKarmada(in.Observed) && !adopted(in)
}

// planUnjoin deletes the member's Cluster, and then the rest of its registration.
func planUnjoin(in input) (plan converge.Plan) {
	m := in.m
	if !m.cleansKarmada(in.Observed) {
		return plan
	}
	removal := in.leftovers.registration.Plan()
	plan.Report(removal.Findings...)
	if in.own != nil {
		text := "unjoining deletes from the member what Karmada has put there: "
		if !deletesWorkloads(in) {
			text = "what Karmada has put there stays in the member, and is no longer managed: "
		}
		if going := deletable(in.leftovers.works); going != nil {
			plan.Report(m.subject.Warning(FindingWorkloads, text+converge.ListNames(sortedTitles(going)), ""))
		}
		step := m.subject.Step(app.StepDeleteCluster, "delete its Cluster", in.unjoin)
		step.Next = app.AbandonAdvice(m.spec.Name)
		plan.Then(step.WithImpact(converge.Impact{Kind: converge.Delete, Object: kube.Title(m.object())}))
	} else if in.leftovers.registration.HasFinalizer(unjoinFinalizer) {
		plan.Then(m.subject.Step(apply.StepWrite, "release its agent's role", func(ctx context.Context) error {
			return m.releaseAgentRole(ctx, in.hub.API)
		}))
	}
	plan.Stages = append(plan.Stages, removal.Stages...)
	return plan
}
