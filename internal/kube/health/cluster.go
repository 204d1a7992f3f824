package health

import (
	"context"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Scope says which of the workloads of kube-system to observe.
type Scope struct {
	// Addons are those that must exist.
	Addons []kube.Object
	// All adds every other workload and pod.
	All bool
	// AwaitStarting waits a little for pods that are just starting, to see what becomes of them.
	AwaitStarting bool
}

func (s Scope) has(owner kube.Object) bool { return s.All || slices.Contains(s.Addons, owner) }

// Cluster is what is wrong with a cluster as a whole.
type Cluster struct {
	Admission   Admission
	APIServices []UnavailableAPI `json:",omitempty"`
	// Leaderless lists the components that have no leader.
	Leaderless []string `json:",omitempty"`
	System     System
	Unknowns   Unknowns `json:",omitempty"`
}

// ReadCluster observes admission, APIServices, leaders and the workloads in the scope, all at once.
func (r *Reader) ReadCluster(ctx context.Context, scope Scope) (c Cluster) {
	var ofAdmission, ofAPIServices, ofLeaders, ofSystem Unknowns
	together(
		func() { c.Admission, ofAdmission = r.readAdmission(ctx, scope) },
		func() { c.APIServices, ofAPIServices = r.readAPIServices(ctx) },
		func() { c.Leaderless, ofLeaders = r.readLeaders(ctx) },
		func() { c.System, ofSystem = r.readSystem(ctx, scope) },
	)
	c.Unknowns = slices.Concat(ofAdmission, ofAPIServices, ofLeaders, ofSystem)
	return c
}

// Explained lists what the caller reports by itself. What follows from it gets no finding here.
type Explained struct {
	// Workloads differ from what they should be.
	Workloads []kube.Object
	// Components are those of the control plane that run nowhere.
	Components []string
}

// Fault is a finding, with the pods that it is about, if any.
type Fault struct {
	converge.Finding
	Pods []TroubledPod
}

// Faults has one for each cause. Their subjects are objects and components. It leaves out c.Unknowns.
func (c Cluster) Faults(explained Explained) (faults []Fault) {
	findings := slices.Concat(c.Admission.findings(explained), apiServiceFindings(c.APIServices))
	for _, component := range c.Leaderless {
		if !slices.Contains(explained.Components, component) {
			findings = append(findings, leaderFinding(component))
		}
	}
	for _, finding := range append(findings, c.gapFindings(explained)...) {
		faults = append(faults, Fault{Finding: finding})
	}
	return append(faults, c.podFaults(explained)...)
}

// MakesPods reports whether a system pod that is deleted is known to get a successor.
func (c Cluster) MakesPods() bool {
	return !c.Admission.blocksPods() && len(c.Leaderless) == 0 && len(c.Unknowns) == 0
}

// gapFindings names the workloads, pods and endpoints that should exist and do not.
func (c Cluster) gapFindings(explained Explained) (findings []converge.Finding) {
	for _, missing := range c.System.Missing {
		if !slices.Contains(explained.Workloads, missing) {
			findings = append(findings, fault(FindingWorkload, missing.String(), "is missing", ""))
		}
	}
	if slices.Contains(c.Leaderless, ControllerManager) {
		return findings
	}
	for _, lacking := range c.System.LackingPods {
		if !c.Admission.blocksPods() && !slices.Contains(explained.Workloads, lacking) {
			findings = append(findings, fault(FindingWorkload, lacking.String(), "its pods are not being made",
				"see its events, with kubectl -n kube-system describe "+lacking.String()))
		}
	}
	// Any Deployment may be the one that should stand behind the Service.
	noPods := slices.ContainsFunc(slices.Concat(explained.Workloads, c.System.Missing, c.System.LackingPods),
		func(workload kube.Object) bool { return workload.Kind == deployment })
	if c.System.DNSIsEmpty && !noPods {
		findings = append(findings, fault(FindingWorkload, "Service "+dnsService.Name,
			"has no ready endpoint, so no pod can resolve a name", "check its selector, and the DNS server's replicas"))
	}
	return findings
}

// podFaults gives the pods of a workload that share a cause one line.
func (c Cluster) podFaults(explained Explained) (faults []Fault) {
	type cause struct {
		owner kube.Object
		text  string
	}
	pods := slices.DeleteFunc(slices.Clone(c.System.Pods), func(pod TroubledPod) bool {
		return slices.Contains(explained.Workloads, pod.Owner) || c.followsFromOthers(pod, explained)
	})
	for _, same := range groupBy(pods, func(pod TroubledPod) cause { return cause{pod.Owner, pod.Text} }) {
		first := same.items[0]
		subject := first.Owner.String()
		if first.Owner.Kind != lonePod && first.Node != "" {
			subject += " on " + names(same.items, func(pod TroubledPod) string { return pod.Node })
		}
		next := "see kubectl -n kube-system describe pod " + first.Name
		if first.State == PodCrashLooping {
			next = "see kubectl -n kube-system logs --previous " + first.Name
		}
		faults = append(faults, Fault{Finding: fault(FindingWorkload, subject, first.Text, next), Pods: same.items})
	}
	return faults
}

// followsFromOthers reports whether a pod that shows no cause of its own lacks a scheduler, or its node's network.
// That network is taken to come from the DaemonSets that use the host's.
func (c Cluster) followsFromOthers(pod TroubledPod, explained Explained) bool {
	switch {
	case pod.State != PodNotReady:
		return false
	case pod.Node == "":
		return slices.Contains(c.Leaderless, Scheduler)
	case pod.HostNetwork:
		return false
	}
	isDaemonSet := func(workload kube.Object) bool { return workload.Kind == daemonSet }
	return slices.ContainsFunc(slices.Concat(explained.Workloads, c.System.Missing), isDaemonSet) ||
		slices.ContainsFunc(c.System.Pods, func(other TroubledPod) bool {
			return other.Node == pod.Node && other.HostNetwork && isDaemonSet(other.Owner)
		})
}
