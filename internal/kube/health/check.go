package health

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const whatNodes = "nodes"

// Target is a cluster to check, whoever made it.
type Target struct {
	Client *kube.Client
	// Servers is as in NodeScope. Without any, the kubelets are called through Client.
	Servers map[string]*kube.Client
	// Addons are the workloads that must exist, if that is known.
	Addons []kube.Object
	// Horizon is the time before which no certificate may end.
	Horizon time.Time
}

// Report is all that the API shows of a cluster's health. Its lines are sorted.
type Report struct {
	Version  compat.Version
	Problems []string
	// Skipped has a line for the checks that the user lacks a right for, or the cluster an API.
	Skipped []string
}

// Check judges the whole cluster. It changes nothing and cannot fail: what it cannot read is a problem.
func Check(ctx context.Context, target Target) Report { return check(ctx, target, defaultPatience) }

func check(ctx context.Context, target Target, patience time.Duration) (report Report) {
	client := target.Client
	var err error
	if report.Version, err = client.Version(ctx); err != nil {
		report.Problems = []string{"API: does not answer: " + kube.Cause(err)}
		return report
	}
	all, nodesErr := client.Nodes(ctx)
	r := NewReader(client, all, nil)
	r.patience = patience
	scope := NodeScope{Names: slices.Collect(maps.Keys(r.ready)), Servers: target.Servers}
	if len(scope.Servers) == 0 {
		scope.Servers = map[string]*kube.Client{"": client}
	}
	var cluster Cluster
	var nodes Nodes
	var pods []corev1.Pod
	var unready string
	var certificates []string
	together(
		func() { cluster = r.ReadCluster(ctx, Scope{Addons: target.Addons, All: true, AwaitStarting: true}) },
		func() { nodes = r.ReadNodes(ctx, scope) },
		// ReadCluster reports a failure of this list.
		func() { pods, _ = client.Pods(ctx, kube.System, metav1.ListOptions{ResourceVersion: fromCache}) },
		func() { unready = client.Unready(ctx) },
		func() { certificates = checkCertificates(ctx, client, target.Horizon) },
	)

	report.Problems = slices.Concat(notReadyNodes(all), skewProblems(report.Version, all, pods), certificates)
	if unready != "" {
		report.Problems = append(report.Problems, "API: is not ready: "+unready)
	}
	nodes.Unknowns = requireBasics(slices.Concat(unknown(whatNodes, nodesErr), cluster.Unknowns, nodes.Unknowns))
	plan := converge.Report(nodes.Findings("API")...)
	for _, fault := range cluster.Faults(Explained{}) {
		plan.Report(fault.Finding)
	}
	report.Problems = append(report.Problems, plan.Lines()...)
	slices.Sort(report.Problems)
	for _, skipped := range plan.WithSeverity(converge.Warning) {
		report.Skipped = append(report.Skipped, skipped.Text)
	}
	return report
}

// requireBasics makes a problem of any failure to list nodes, system pods or APIServices.
// Without those, a report with no problem would mean nothing.
func requireBasics(unknowns Unknowns) Unknowns {
	for i, one := range unknowns {
		if one.What == whatNodes || one.What == whatSystemPods || one.What == whatAPIServices {
			unknowns[i].Unsupported = false
		}
	}
	return unknowns
}

func notReadyNodes(nodes []corev1.Node) (problems []string) {
	for _, node := range nodes {
		if reason := kube.NotReady(node); reason != "" {
			problems = append(problems, node.Name+": is NotReady: "+reason)
		}
	}
	return problems
}
