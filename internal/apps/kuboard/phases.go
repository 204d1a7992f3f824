package kuboard

import (
	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

type input struct {
	Observed
	dashboard *Dashboard
	subject   access.Subject
}

// phases is the procedure of slipway_kuboard.
var phases = []converge.Phase[input]{
	{Name: "check the storage", If: hasCandidate, Plan: checkStorage},
	{Name: "install, repair or uninstall the release", Plan: planRelease},
	{Name: "say what a destroy has kept", If: destroying, Plan: warnOfKeptData, Stop: true},
	{Name: "check the version of Kubernetes", Plan: checkVersion},
	{Name: "reach the dashboard", Plan: planEndpoint},
}

func hasCandidate(in input) bool { return in.Candidate != nil }

func destroying(in input) bool { return in.dashboard.release.Intent == access.Delete }

func checkStorage(in input) converge.Plan {
	plan := in.oldData.Plan()
	plan.Report(in.dashboard.spec.Storage.Check(in.subject, in.nodes, in.keptLayout)...)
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
