package member

import (
	"context"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

// The kinds of findings and steps, besides those of the packages that plan for this one.
const (
	FindingTerminating converge.FindingKind = "cluster-terminating"
	FindingBrokenPath  converge.FindingKind = "broken-path"
	FindingWorkloads   converge.FindingKind = "workloads"

	StepRevokeTunnel      converge.StepKind = "revoke-tunnel"
	StepRestartController converge.StepKind = "restart-controller"
)

type input struct {
	m *Member
	Observed
}

// phases is the procedure of slipway_karmada_member.
var phases = []converge.Phase[input]{
	{Name: "check that it may be joined", If: blocked, Plan: reportBlockers, Stop: true},
	{Name: "let a deletion of its Cluster end", If: input.terminating, Plan: finishDeletion, Stop: true},
	{Name: "make Karmada's accounts in the member", Plan: planAccounts},
	{Name: "register the member in Karmada", Gate: converge.AfterEarlierWork, Plan: planRegistration},
	{Name: "give karmada-agent its kubeconfig", Gate: converge.AfterEarlierWork, Plan: planCredentials},
	{Name: "give proxy-agent its certificate", Gate: converge.AfterEarlierWork, Plan: planCertificate},
	{Name: "install the agents", Gate: converge.AfterEarlierWork, Plan: planAgents},
	{Name: "reach the member through the proxy", If: judgesPath, Gate: converge.AfterEarlierWork, Plan: planPath},
	{Name: "install or uninstall its estimator", Gate: converge.AfterEarlierWork, Plan: planEstimator},
	{Name: "delete what the hub's settings no longer need", Gate: converge.AfterEarlierWork, Plan: removeUnusedExtras},
}

// destroyPhases first takes away Karmada's rights in the member, so that nothing there is deleted with the Cluster.
// Prove then revokes its tunnel: see mustRevokeTunnel.
var destroyPhases = []converge.Phase[input]{
	{Name: "leave an adopted member alone", If: adopted, Plan: reportAdopted, Stop: true},
	{Name: "reach both sides, or abandon one", Plan: reportUncleaned},
	{Name: "uninstall its estimator", Gate: converge.AfterEarlierWork, Plan: planEstimator},
	{Name: "uninstall the agents", Gate: converge.AfterEarlierWork, Plan: planAgents},
	{Name: "delete the credentials and accounts in the member", Gate: converge.AfterEarlierWork, Plan: cleanMember},
	{Name: "delete the workloads", If: deletesWorkloads, Gate: converge.AfterEarlierWork, Plan: planWorkloads},
	{Name: "unjoin", Gate: converge.AfterEarlierWork, Plan: planUnjoin},
}

func blocked(in input) bool { return in.m.blockers(in.Observed) != nil }

// judgesPath is true in a refresh, which names a broken hop beside other drift. An apply first repairs that drift.
func judgesPath(in input) bool {
	return in.pathObserved && (in.m.scope.Intent == access.Refresh ||
		app.Settled(planAccounts(in), planRegistration(in), planCredentials(in), planCertificate(in), planAgents(in)))
}

func reportBlockers(in input) converge.Plan { return converge.Report(in.m.blockers(in.Observed)...) }

func planAccounts(in input) converge.Plan { return in.accounts.Plan() }

func planCredentials(in input) converge.Plan {
	if err := in.pullSecretsErr; err != nil {
		const next = "repair that in the hub's cluster, or set inherit_images = false"
		return converge.Report(in.m.subject.Blocking(access.FindingUnreachable, "Karmada: "+err.Error(), next))
	}
	return in.credentials.Plan()
}

func planEstimator(in input) converge.Plan { return in.estimator.Plan() }

func removeUnusedExtras(in input) converge.Plan {
	return app.RemoveUnused(in.m.subject, in.unusedExtras)
}

func planAgents(in input) converge.Plan { return in.agents.Plan() }

// finishDeletion keeps the workloads, since the agent has lost its rights. The next join takes them on again.
func finishDeletion(in input) converge.Plan {
	finding := in.m.subject.Drift(FindingTerminating, "its Cluster is being deleted")
	step := in.m.subject.Step(app.StepDeleteCluster, "let the deletion end", in.unjoin)
	rejoin := converge.Impact{Kind: converge.Replace, Object: kube.Title(in.m.object()), Note: "its workloads stay"}
	return app.Repair(finding, step.WithImpact(rejoin))
}

// planRegistration also writes the Cluster when an edit has taken a label away, which is no drift.
func planRegistration(in input) converge.Plan {
	plan := in.registration.Plan()
	plan.Then(in.restartForNewToken()...)
	for _, d := range in.registration.Differences {
		edited := in.m.scope.Intent == access.Edit && d.Wanted.GroupVersionKind() == kube.KarmadaCluster
		if edited && plan.Idle() && apply.DropsMetadata(d.Wanted, d.Live) {
			plan.Then(in.m.subject.Step(apply.StepWrite, "write its Cluster", func(ctx context.Context) error {
				return in.registration.Write(ctx, d.Wanted)
			}).WithImpact(converge.Impact{Kind: converge.Update, Object: kube.Title(d.Wanted)}))
		}
	}
	return plan
}

func planPath(in input) (plan converge.Plan) {
	if in.broken == nil {
		return plan
	}
	m := in.m
	step := m.ladder(in.Observed).Step(m.subject, m.scope.Intent, "reach it through the proxy", in.broken)
	return app.Repair(m.subject.Finding(converge.Repairable, FindingBrokenPath, in.broken.text, in.broken.next), step)
}
