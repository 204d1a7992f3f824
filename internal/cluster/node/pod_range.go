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

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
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

func isWithin(inner netip.Prefix, outer cluster.Ranges) bool {
	holds := func(p netip.Prefix) bool { return p.Contains(inner.Addr()) && inner.Bits() >= p.Bits() }
	return slices.ContainsFunc(outer, holds)
}

// parseRanges sorts them, IPv4 first, and leaves out what is no range.
func parseRanges(texts []string) (ranges cluster.Ranges) {
	for _, text := range texts {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			ranges = append(ranges, prefix.Masked())
		}
	}
	slices.SortFunc(ranges, netip.Prefix.Compare)
	return slices.Compact(ranges)
}

// podRangesOf is empty for a Node that has not been given its ranges yet.
func podRangesOf(object corev1.Node) cluster.Ranges {
	further := object.Spec.PodCIDRs[min(1, len(object.Spec.PodCIDRs)):]
	return parseRanges(append([]string{object.Spec.PodCIDR}, further...))
}

// bridgeAddresses lists the addresses of the interfaces that the CNI has made for pods.
func (n *Node) bridgeAddresses() []host.Address {
	return slices.DeleteFunc(n.addresses(), func(address host.Address) bool {
		return !n.isClusterAddress(address) || address.Prefix.IsSingleIP()
	})
}

// rangesOnHost are the pod ranges that the host is set up for. There are none unless each family has one.
func (n *Node) rangesOnHost() (ranges cluster.Ranges) {
	var candidates []netip.Prefix
	for _, address := range n.bridgeAddresses() {
		candidates = append(candidates, address.Prefix.Masked())
	}
	config, _ := n.cniConfigAt(n.group.CNI.Footprint.ConfigPath)
	candidates = append(candidates, config.subnets()...)
	// The controller manager exits on finding a Node whose range is not within the cluster's.
	for _, whole := range n.group.Spec.Cluster.PodRanges() {
		i := slices.IndexFunc(candidates, func(candidate netip.Prefix) bool {
			return isWithin(candidate, cluster.Ranges{whole}) && candidate.Bits() == n.group.podRangeBits(whole)
		})
		if i < 0 {
			return nil
		}
		ranges = append(ranges, candidates[i])
	}
	return ranges
}

// podRangeBits is the length of the prefix of each Node's part of one of the cluster's pod ranges.
func (g *Group) podRangeBits(whole netip.Prefix) int {
	const defaultV4, defaultV6 = 24, 64
	for _, object := range g.Nodes {
		for _, podRange := range podRangesOf(object) {
			if podRange.Addr().Is4() == whole.Addr().Is4() {
				return podRange.Bits()
			}
		}
	}
	if whole.Addr().Is4() {
		return defaultV4
	}
	return defaultV6
}

// reusableRanges are those that a Node which is made again can keep, given the cluster's Nodes. There may be none.
// While another node waits for its ranges, the controller manager may be about to give it these.
func (n *Node) reusableRanges(nodes []corev1.Node) cluster.Ranges {
	old := n.rangesOnHost()
	overlapsOld := func(other netip.Prefix) bool { return slices.ContainsFunc(old, other.Overlaps) }
	mayClash := func(other cluster.Ranges) bool { return len(other) == 0 || slices.ContainsFunc(other, overlapsOld) }
	taken := slices.ContainsFunc(nodes, func(object corev1.Node) bool {
		return object.Name != n.Name && mayClash(podRangesOf(object))
	})
	wanted := n.group.Any(func(other *Node) bool {
		return other != n && other.Active() && other.Object == nil && mayClash(other.rangesOnHost())
	})
	if taken || wanted {
		return nil
	}
	return old
}

// keepPodRanges gives a new Node the ranges that its host has, if they are free, so that its pods go on working.
func (n *Node) keepPodRanges(ctx context.Context, object *corev1.Node) error {
	if len(n.rangesOnHost()) == 0 {
		return nil
	}
	nodes, err := n.client().Nodes(ctx)
	if err != nil {
		return err
	}
	if old := n.reusableRanges(nodes); len(old) > 0 {
		object.Spec.PodCIDR, object.Spec.PodCIDRs = old[0].String(), strings.Split(old.String(), ",")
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

var sandboxLine = regexp.MustCompile(`(?m)-([0-9a-f]+)-eth0:"address":"([0-9a-f.:]+)/$`)

// isOutside reports whether the text is an address of a family that the ranges have, and is in none of them.
func isOutside(ranges cluster.Ranges, text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && !ranges.Contains(address) && (address.Is4() || len(ranges) > 1)
}

// sandboxesOutside picks from the output of sandboxesScript the IDs of those with an address outside the ranges.
func sandboxesOutside(ranges cluster.Ranges, output string) (ids []string) {
	for _, match := range sandboxLine.FindAllStringSubmatch(output, -1) {
		if isOutside(ranges, match[2]) {
			ids = append(ids, match[1])
		}
	}
	return slices.Compact(ids)
}

// rangeMismatch is what a host has that does not fit its Node's pod range.
type rangeMismatch struct {
	// config holds the other ranges that the CNI's configuration has, if it has any.
	config cluster.Ranges
	bridge []host.Address
	pods   bool
}

// restartsCNI reports whether the CNI must set the network up again.
func (m rangeMismatch) restartsCNI() bool { return len(m.config) > 0 || len(m.bridge) > 0 }

func (n *Node) compareRange(ranges cluster.Ranges) (m rangeMismatch) {
	if config, _ := n.cniConfigAt(n.group.CNI.Footprint.ConfigPath); !slices.Equal(config.subnets(), ranges) {
		m.config = config.subnets()
	}
	fits := func(address host.Address) bool { return slices.Contains(ranges, address.Prefix.Masked()) }
	m.bridge = slices.DeleteFunc(n.bridgeAddresses(), fits)
	// Multus may put a pod on another network on purpose.
	hasMultus := slices.ContainsFunc(n.cniConfigsBeforeOurs(), n.isInstalledMultus)
	if m.restartsCNI() || !hasMultus {
		m.pods = len(sandboxesOutside(ranges, n.Answers[SandboxesAnswer].Output)) > 0
	}
	return m
}

// repairPodRange makes the host's pod network fit its Node's range, which cannot be changed.
func (n *Node) repairPodRange() (plan converge.Plan) {
	if !n.group.CNI.Managed() || n.Object != nil && len(podRangesOf(*n.Object)) == 0 {
		return plan
	}
	if n.Object == nil {
		// The Node is made first. The next observation shows which range it got.
		plan.Expect(n.resetImpacts(n.compareRange(n.reusableRanges(n.group.Nodes)))...)
		return plan
	}
	ranges := podRangesOf(*n.Object)
	mismatch := n.compareRange(ranges)
	const text = "its Node has the pod range %s, but %s has %s; want the pod network set up again"
	switch {
	case len(mismatch.bridge) > 0:
		plan.Drift(n.Name, text, ranges, mismatch.bridge[0].Interface, mismatch.bridge[0].Prefix.Masked())
	case len(mismatch.config) > 0:
		plan.Drift(n.Name, text, ranges, n.group.CNI.Footprint.ConfigPath, mismatch.config)
	case !mismatch.pods:
		return plan
	case len(n.strayCNIConfigs()) == 0: // Otherwise those have given out the addresses, and have their own line.
		plan.Drift(n.Name, "has pods with addresses outside its pod range %s; want them restarted", ranges)
	}
	reset := func(ctx context.Context) error { return n.resetPodNetwork(ctx, ranges, mismatch) }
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
func (n *Node) resetPodNetwork(ctx context.Context, ranges cluster.Ranges, mismatch rangeMismatch) error {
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
	script := releaseScript(ranges, snapshot.Answers[SandboxesAnswer].Output, snapshot.Answers[reservations].Output)
	if err := n.Change(ctx, script); err != nil {
		return err
	}
	return n.awaitReady(ctx)
}

// releaseScript stops the sandboxes that are outside the range, and deletes the reservations that are.
func releaseScript(ranges cluster.Ranges, sandboxes, reservations string) host.Script {
	data := struct{ Sandboxes, Reservations []string }{Sandboxes: sandboxesOutside(ranges, sandboxes)}
	for name := range strings.FieldsSeq(reservations) {
		if isOutside(ranges, name) {
			data.Reservations = append(data.Reservations, path.Join(reservationDir, name))
		}
	}
	return host.Script(host.Render(templates, "release-addresses.sh", data))
}
