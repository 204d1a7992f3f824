package node

import (
	"context"
	"errors"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const (
	// SandboxesAnswer is the entry of Snapshot.Answers that has the addresses of the node's running pods.
	SandboxesAnswer = "sandboxes"

	// cniResultDir holds what the CNI has answered for each sandbox.
	cniResultDir = cniStateDir + "/results"
	// reservationDir holds a file for each address that the host-local plugin has given out.
	reservationDir = cniStateDir + "/networks/pods"
	// taskDir holds a folder for each container and sandbox that runs.
	taskDir = "/run/containerd/io.containerd.runtime.v2.task/k8s.io"
)

func isWithin(inner, outer netip.Prefix) bool {
	return outer.Contains(inner.Addr()) && inner.Bits() >= outer.Bits()
}

// podRangeOf is invalid for a Node that has not been given a range yet.
func podRangeOf(object corev1.Node) netip.Prefix {
	podRange, _ := netip.ParsePrefix(object.Spec.PodCIDR)
	return podRange
}

// bridgeAddresses lists the addresses of the interfaces that the CNI has made for pods.
func (n *Node) bridgeAddresses() []host.Address {
	return slices.DeleteFunc(slices.Clone(n.Facts.Addresses), func(address host.Address) bool {
		return !n.isClusterAddress(address) || address.Prefix.IsSingleIP()
	})
}

// rangeOnHost is the pod range that the host is set up for. It is invalid if there is none.
func (n *Node) rangeOnHost() netip.Prefix {
	var candidates []netip.Prefix
	for _, address := range n.bridgeAddresses() {
		candidates = append(candidates, address.Prefix.Masked())
	}
	config, _ := n.cniConfigAt(n.group.CNI.Footprint.ConfigPath)
	// The controller manager exits on finding a Node whose range is not within the cluster's.
	for _, candidate := range append(candidates, config.subnet()) {
		if isWithin(candidate, n.group.Spec.Cluster.PodCIDR) && candidate.Bits() == n.group.podRangeBits() {
			return candidate
		}
	}
	return netip.Prefix{}
}

// podRangeBits is the length of the prefix of each Node's range.
func (g *Group) podRangeBits() int {
	const kubernetesDefault = 24
	for _, object := range g.Nodes {
		if podRange := podRangeOf(object); podRange.IsValid() {
			return podRange.Bits()
		}
	}
	return kubernetesDefault
}

// reusableRange is the range that a Node which is made again can keep, given the cluster's Nodes. It may be invalid.
// While another node waits for a range, the controller manager may be about to give it this one.
func (n *Node) reusableRange(nodes []corev1.Node) netip.Prefix {
	old := n.rangeOnHost()
	mayClash := func(other netip.Prefix) bool { return !other.IsValid() || other.Overlaps(old) }
	taken := slices.ContainsFunc(nodes, func(object corev1.Node) bool {
		return object.Name != n.Name && mayClash(podRangeOf(object))
	})
	wanted := n.group.Any(func(other *Node) bool {
		return other != n && other.Active() && other.Object == nil && mayClash(other.rangeOnHost())
	})
	if taken || wanted {
		return netip.Prefix{}
	}
	return old
}

// keepPodRange gives a new Node the range that its host has, if that is free, so that the pods there go on working.
func (n *Node) keepPodRange(ctx context.Context, object *corev1.Node) error {
	if !n.rangeOnHost().IsValid() {
		return nil
	}
	nodes, err := n.client().Nodes(ctx)
	if err != nil {
		return err
	}
	if old := n.reusableRange(nodes); old.IsValid() {
		object.Spec.PodCIDR, object.Spec.PodCIDRs = old.String(), []string{old.String()}
	}
	return nil
}

func sandboxesProbe() host.Probe {
	return host.ProbeScript(SandboxesAnswer, sandboxesScript(cniResultDir, taskDir))
}

// sandboxesScript reads files, since to ask containerd would take a call for each pod.
func sandboxesScript(results, tasks string) host.Script {
	return host.Script(host.Render(templates, "sandboxes.sh", struct{ Results, Tasks string }{results, tasks}))
}

var sandboxLine = regexp.MustCompile(`(?m)-([0-9a-f]+)-eth0:"address":"([0-9.]+)/$`)

// sandboxesOutside picks from the output of sandboxesScript the IDs of those whose address is not in the range.
func sandboxesOutside(podRange netip.Prefix, output string) (ids []string) {
	for _, match := range sandboxLine.FindAllStringSubmatch(output, -1) {
		if address, err := netip.ParseAddr(match[2]); err == nil && !podRange.Contains(address) {
			ids = append(ids, match[1])
		}
	}
	return ids
}

// rangeMismatch is what a host has that does not fit its Node's pod range.
type rangeMismatch struct {
	// config is the other range that the CNI's configuration has, or invalid.
	config netip.Prefix
	bridge []host.Address
	pods   bool
}

// restartsCNI reports whether the CNI must set the network up again.
func (m rangeMismatch) restartsCNI() bool { return m.config.IsValid() || len(m.bridge) > 0 }

func (n *Node) compareRange(podRange netip.Prefix) (m rangeMismatch) {
	if config, _ := n.cniConfigAt(n.group.CNI.Footprint.ConfigPath); config.subnet() != podRange {
		m.config = config.subnet()
	}
	fits := func(address host.Address) bool { return address.Prefix.Masked() == podRange }
	m.bridge = slices.DeleteFunc(n.bridgeAddresses(), fits)
	// Multus may put a pod on another network on purpose.
	hasMultus := slices.ContainsFunc(n.cniConfigsBeforeOurs(), n.isInstalledMultus)
	if m.restartsCNI() || !hasMultus {
		m.pods = len(sandboxesOutside(podRange, n.Answers[SandboxesAnswer].Output)) > 0
	}
	return m
}

// repairPodRange makes the host's pod network fit its Node's range, which cannot be changed.
func (n *Node) repairPodRange() (plan converge.Plan) {
	if !n.group.CNI.Managed() || n.Object != nil && !podRangeOf(*n.Object).IsValid() {
		return plan
	}
	if n.Object == nil {
		// The Node is made first. The next observation shows which range it got.
		plan.Expect(n.resetImpacts(n.compareRange(n.reusableRange(n.group.Nodes)))...)
		return plan
	}
	podRange := podRangeOf(*n.Object)
	mismatch := n.compareRange(podRange)
	const text = "its Node has the pod range %s, but %s has %s; want the pod network set up again"
	switch {
	case len(mismatch.bridge) > 0:
		plan.Drift(n.Name, text, podRange, mismatch.bridge[0].Interface, mismatch.bridge[0].Prefix.Masked())
	case mismatch.config.IsValid():
		plan.Drift(n.Name, text, podRange, n.group.CNI.Footprint.ConfigPath, mismatch.config)
	case !mismatch.pods:
		return plan
	case len(n.strayCNIConfigs()) == 0: // Otherwise those have given out the addresses, and have their own line.
		plan.Drift(n.Name, "has pods with addresses outside its pod range %s; want them restarted", podRange)
	}
	reset := func(ctx context.Context) error { return n.resetPodNetwork(ctx, podRange, mismatch) }
	plan.Then(n.Step(StepResetPodNetwork, "set the pod network up again", reset).
		WithImpact(n.resetImpacts(mismatch)...))
	return converge.WithKind(FindingPodRange, plan)
}

func (n *Node) resetImpacts(mismatch rangeMismatch) (impacts []converge.Impact) {
	if mismatch.restartsCNI() {
		impacts = append(impacts, n.cniRestartImpact())
	}
	if mismatch.pods {
		impacts = append(impacts, converge.Impact{
			Kind: converge.Restart, Object: "pods", Host: n.Name, Note: "they get addresses in the Node's pod range",
		})
	}
	return impacts
}

// resetPodNetwork stops the sandboxes last: that needs a CNI configuration, and the kubelet makes new ones at once.
func (n *Node) resetPodNetwork(ctx context.Context, podRange netip.Prefix, mismatch rangeMismatch) error {
	if mismatch.restartsCNI() {
		// Without the configuration, no new pod can put an old address back on the bridge.
		script := host.Call("discard", n.group.CNI.Footprint.ConfigPath)
		for _, address := range mismatch.bridge {
			script += host.Call("ip", "address", "flush", "dev", address.Interface,
				"to", address.Prefix.Addr().String())
		}
		if err := n.Change(ctx, script); err != nil {
			return err
		}
		if err := n.restartCNI(ctx); err != nil {
			return err
		}
	}
	const reservations = "reservations"
	snapshot := n.Host.Observe(ctx, sandboxesProbe()+host.ProbeScript(reservations, host.Call("ls", reservationDir)))
	if snapshot.Down != nil {
		return errors.New(snapshot.Down.Text)
	}
	script := releaseScript(podRange, snapshot.Answers[SandboxesAnswer].Output, snapshot.Answers[reservations].Output)
	if err := n.Change(ctx, script); err != nil {
		return err
	}
	return n.awaitReady(ctx)
}

// releaseScript stops the sandboxes that are outside the range, and deletes the reservations that are.
func releaseScript(podRange netip.Prefix, sandboxes, reservations string) host.Script {
	data := struct{ Sandboxes, Reservations []string }{Sandboxes: sandboxesOutside(podRange, sandboxes)}
	for name := range strings.FieldsSeq(reservations) {
		if address, err := netip.ParseAddr(name); err == nil && !podRange.Contains(address) {
			data.Reservations = append(data.Reservations, path.Join(reservationDir, name))
		}
	}
	return host.Script(host.Render(templates, "release-addresses.sh", data))
}
