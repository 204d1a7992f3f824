package kuboard

import (
	"context"
	"fmt"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// The kinds of the proof that etcd is closed to other pods.
const (
	FindingOpenEtcd converge.FindingKind = "open-etcd"
	StepProbePolicy converge.StepKind    = "probe-network-policy"
)

type input struct {
	Observed
	dashboard *Dashboard
	subject   access.Subject
}

// phases is the procedure of slipway_kuboard.
var phases = []converge.Phase[input]{
	{Name: "check the storage", If: hasCandidate, Plan: checkStorage},
	{Name: "check the snapshot of a restore", Plan: checkRestore},
	{Name: "restore etcd", If: restoring, Plan: planRestore, Stop: true},
	{Name: "uninstall the backups", If: destroying, Plan: planBackups},
	{Name: "prove that a NetworkPolicy will guard etcd", If: needsPolicyProof, Plan: planPolicyProof},
	{Name: "install, repair or uninstall the release", Plan: planRelease},
	{Name: "say what a destroy has kept", If: destroying, Plan: warnOfKeptData, Stop: true},
	{Name: "check the version of Kubernetes", Plan: checkVersion},
	{Name: "reach the dashboard", Plan: planEndpoint},
	{Name: "install the backups", Gate: converge.AfterEarlierWork, Plan: planBackups},
	{Name: "run the backups that are due", Gate: converge.AfterEarlierWork, Plan: planBackupRuns},
}

func hasCandidate(in input) bool { return in.Candidate != nil }

func needsPolicyProof(in input) bool { return hasCandidate(in) && !in.dashboard.spec.AllowOpenEtcd }

func destroying(in input) bool { return in.dashboard.release.Intent == access.Delete }

// restoring is false in a create until the release has made etcd's volumes.
func restoring(in input) bool { return in.backups.IsRestoring() && in.History.Serving() }

func checkRestore(in input) converge.Plan { return in.backups.CheckRestore() }

func planRestore(in input) converge.Plan { return in.backups.PlanRestore() }

func planBackups(in input) converge.Plan { return in.backups.PlanRelease() }

func planBackupRuns(in input) converge.Plan { return in.backups.PlanRuns() }

func checkStorage(in input) converge.Plan {
	plan := in.oldData.Plan()
	plan.Report(in.dashboard.spec.Storage.Check(in.subject, in.nodes, in.keptLayout)...)
	return plan
}

// planPolicyProof takes pods, which a plan may not make. So its refusal comes from a step, ahead of the release's.
func planPolicyProof(in input) (plan converge.Plan) {
	spec := in.dashboard.spec
	probe := policyProbe{
		client: in.Client, namespace: spec.Namespace, name: spec.Name, image: spec.Storage.Image,
		makeNamespace: in.Candidate.NoNamespace, startLimit: spec.WaitLimit, enforceLimit: enforcementLimit,
	}
	const text = "a NetworkPolicy does not keep other pods out of an etcd in the namespace %s. " +
		"Kuboard's etcd has no login, so any pod could read the credentials of every imported cluster"
	const next = "use a CNI that enforces policies, and narrow any policy that admits all pods in that namespace; " +
		"or, if you trust every pod in the cluster, set allow_open_etcd = true"
	refusal := in.subject.Refusal(FindingOpenEtcd, fmt.Sprintf(text, spec.Namespace), next)
	plan.Then(in.subject.Step(StepProbePolicy, "prove that policies are enforced", func(ctx context.Context) error {
		enforced, err := probe.enforced(ctx)
		switch {
		case err != nil:
			return fmt.Errorf("%w; allow_open_etcd = true goes without this proof", err)
		case !enforced:
			return &converge.RefusedError{Findings: []converge.Finding{refusal}}
		}
		return nil
	}))
	return plan
}

func planRelease(in input) converge.Plan {
	return in.dashboard.release.Compare(in.Observed.Observed)
}

func warnOfKeptData(in input) (plan converge.Plan) {
	if in.Problem == "" && !in.History.Installed() {
		plan.Report(etcdchart.DestroyWarning(in.subject, Kind))
	}
	return plan
}

func checkVersion(in input) (plan converge.Plan) {
	if warning := VersionWarning(in.Catalog.Version()); warning != "" {
		plan.Report(in.subject.Warning(app.FindingUntestedVersion, warning, ""))
	}
	return plan
}

// planEndpoint reports a dashboard that does not answer, unless drift of the release explains that.
func planEndpoint(in input) converge.Plan {
	const next = "check that endpoint leads to the web NodePort of a node, and that no firewall is in the way"
	if in.endpoint.Err != nil && !app.Settled(planRelease(in)) {
		return converge.Plan{}
	}
	return in.endpoint.Plan(in.subject, in.dashboard.spec.URL(), next, in.dashboard.awaitAnswer)
}
