package node

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/network"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// This file finds out whether the network carries the packets of new nodes' pods, and chooses tunnels if it does not.

// switchTime is how long nodes get to make their routes after kube-router's restart.
const switchTime = cluster.NodeTimeout

// choosingTunnels lets one resource of an apply choose at a time, since the choice is the whole cluster's.
var choosingTunnels sync.Mutex

// fitTunnels returns nil if the new nodes' pods reach their peers, or if the network is not why they do not.
// Otherwise it returns a *droppedError, which the nodes' proofs may overrule.
func (g *Group) fitTunnels(ctx context.Context) error {
	joining := g.Where(func(n *Node) bool { return n.Stays() && !n.Verified() })
	if !g.CNI.Managed() || len(joining) == 0 || len(g.Nodes) < 2 {
		return nil
	}
	tested, err := g.undoKilledChoice(ctx)
	if err != nil {
		return err
	}
	crossing := cross(ctx, g.tester(), joining, nil, cluster.NodeTimeout)
	if len(crossing.Dropped()) == 0 {
		return nil
	}
	err = g.chooseTunnels(ctx, joining, tested, crossing)
	if dropped, isDropped := errors.AsType[*droppedError](err); isDropped {
		hadJoined := func(name string) bool {
			return !slices.ContainsFunc(joining, func(n *Node) bool { return n.Name == name })
		}
		dropped.cutOff = !slices.ContainsFunc(crossing.Reached, hadJoined)
	}
	return err
}

func (g *Group) installer() addon.Installer {
	return addon.Installer{Client: g.API.Client(), Nodes: len(g.Nodes)}
}

func (g *Group) readRouter(ctx context.Context) (addon.State, error) {
	state, err := addon.Router(g.Spec.Cluster).Read(ctx, g.API.Client())
	if err != nil {
		return state, fmt.Errorf("read %s: %w", addon.KubeRouter, err)
	}
	return state, nil
}

// undoKilledChoice returns the cluster's own tunnels, and ends the try of others that a killed apply has left.
func (g *Group) undoKilledChoice(ctx context.Context) (addon.Tunnels, error) {
	choosingTunnels.Lock()
	defer choosingTunnels.Unlock()
	state, err := g.readRouter(ctx)
	if err == nil && state.ChoosesTunnels(g.Spec.Cluster.Encapsulation) && state.LiveTunnels() != state.Tunnels() {
		err = converge.Substep(ctx, "go back to "+state.Tunnels().String(), func(ctx context.Context) error {
			return g.ResetTunnels(ctx, state)
		})
	}
	return state.Tunnels(), err
}

// ResetTunnels gives kube-router the cluster's own tunnels again, and waits for the nodes' routes.
// Until those have changed, a test of the network would still go the other way.
func (g *Group) ResetTunnels(ctx context.Context, state addon.State) error {
	if err := g.installer().TryTunnels(ctx, state, state.Tunnels()); err != nil {
		return err
	}
	cross(ctx, g.tester(), g.Staying(), new(state.Tunnels()), switchTime)
	return nil
}

// chooseTunnels is for packets that were dropped with the tested tunnels.
func (g *Group) chooseTunnels(
	ctx context.Context, joining []*Node, tested addon.Tunnels, crossing network.Crossing,
) error {
	choosingTunnels.Lock()
	defer choosingTunnels.Unlock()
	state, err := g.readRouter(ctx)
	if err != nil {
		return err
	}
	crossWith := func(ctx context.Context, with addon.Tunnels) network.Crossing {
		return cross(ctx, g.tester(), joining, &with, switchTime)
	}
	if state.Tunnels() != tested {
		// Another pool has chosen meanwhile.
		if crossing = crossWith(ctx, state.Tunnels()); len(crossing.Dropped()) == 0 {
			return nil
		}
	}
	if !state.ChoosesTunnels(g.Spec.Cluster.Encapsulation) {
		return droppedUnderFixedTunnels(state.Tunnels(), crossing)
	}
	return tunnelChoice{
		set: func(ctx context.Context, to addon.Tunnels) error { return g.installer().TryTunnels(ctx, state, to) },
		keep: func(ctx context.Context, to addon.Tunnels) error {
			return g.installer().KeepTunnels(ctx, addon.Router(g.Spec.Cluster), state, to)
		},
		cross: crossWith,
		disturbs: func(ctx context.Context, to addon.Tunnels) (bool, error) {
			return g.switchDisturbs(ctx, state.Tunnels(), to)
		},
		missingModule: func(with addon.Tunnels) string { return missingTunnelModule(joining, with) },
	}.choose(ctx, state.Tunnels(), crossing)
}

// cross tests from the nodes side by side.
func cross(
	ctx context.Context, tester network.Tester, nodes []*Node, expected *addon.Tunnels, limit time.Duration,
) (all network.Crossing) {
	crossings := make([]network.Crossing, len(nodes))
	converge.ForEach(tester.Connector.Parallel, nodes, func(i int, n *Node) {
		crossings[i] = tester.Cross(ctx, network.CrossingTest{Member: n.member(), Expected: expected, Limit: limit})
	})
	for _, crossing := range crossings {
		all.Add(crossing)
	}
	return all
}

// switchDisturbs reports whether other tunnels would move traffic that users' pods may be sending.
func (g *Group) switchDisturbs(ctx context.Context, from, to addon.Tunnels) (bool, error) {
	pods, err := g.API.Client().ActivePods(ctx)
	if err != nil {
		return true, fmt.Errorf("list the pods: %w", err)
	}
	busy := map[string]bool{}
	for _, pod := range pods {
		if isUsersPodOnThePodNetwork(pod) {
			busy[pod.Spec.NodeName] = true
		}
	}
	inUse := slices.DeleteFunc(slices.Clone(g.Nodes), func(object corev1.Node) bool {
		// A node's first proof records its way out.
		return !busy[object.Name] && network.RecordedEgress(object.Annotations) == nil
	})
	onlyBetweenSubnets := from.Scope == addon.BetweenSubnets && to.Scope == addon.BetweenSubnets
	harmless := len(busy) == 0 || len(inUse) < 2 || onlyBetweenSubnets && g.shareASubnet(inUse)
	return !harmless, nil
}

func isUsersPodOnThePodNetwork(pod corev1.Pod) bool {
	isOurs := pod.Namespace == kube.System &&
		(pod.Labels["k8s-app"] == "kube-dns" || pod.Labels["app.kubernetes.io/name"] == addon.ProbeName)
	return pod.Status.Phase == corev1.PodRunning && !pod.Spec.HostNetwork && !isOurs
}

// shareASubnet reports whether the subnet of some control-plane host holds all of the nodes.
func (g *Group) shareASubnet(nodes []corev1.Node) bool {
	for _, server := range g.Spec.Cluster.Servers {
		subnet, err := netip.ParsePrefix(g.Hosts.Of(server).Facts.Network(server.InternalAddress))
		isWithin := func(address corev1.NodeAddress) bool {
			parsed, err := netip.ParseAddr(address.Address)
			return err == nil && address.Type == corev1.NodeInternalIP && subnet.Contains(parsed)
		}
		isOutside := func(object corev1.Node) bool { return !slices.ContainsFunc(object.Status.Addresses, isWithin) }
		if err == nil && !slices.ContainsFunc(nodes, isOutside) {
			return true
		}
	}
	return false
}

// missingTunnelModule says which node's kernel cannot make those tunnels, or is empty.
func missingTunnelModule(nodes []*Node, tunnels addon.Tunnels) string {
	for _, n := range nodes {
		if missing := n.missingModules(n.group.Spec.tunnelModules(tunnels.Setting())); len(missing) > 0 {
			return n.Name + " lacks the kernel module " + strings.Join(missing, " and ")
		}
	}
	return ""
}

// TunnelProof notes which peers the group's nodes reach, with one of every pool among them.
// The function that it returns waits until the nodes have other tunnels, and fails if they have lost such a peer.
func (g *Group) TunnelProof(ctx context.Context) func(context.Context, addon.Tunnels) error {
	tester, senders := g.tester(), g.Where(func(n *Node) bool { return n.Active() && n.Verified() })
	tester.EveryPool = true
	if len(g.Nodes) < 2 {
		senders = nil
	}
	had := cross(ctx, tester, senders, nil, switchTime).Reached
	return func(ctx context.Context, tunnels addon.Tunnels) error {
		now := cross(ctx, tester, senders, &tunnels, switchTime)
		failed := slices.Concat(now.Dropped(), now.Unrouted)
		lost := slices.DeleteFunc(slices.Clone(had), func(peer string) bool {
			return slices.Contains(now.Reached, peer) && !slices.Contains(failed, peer)
		})
		if ctx.Err() != nil || len(lost) == 0 {
			return ctx.Err()
		}
		text := fmt.Sprintf("with %s, pods do not reach those on %s", tunnels, converge.ListNames(lost))
		if len(now.Unrouted) > 0 {
			return errors.New(text + ": kube-router has not made the routes; its log says why")
		}
		return fmt.Errorf("%s: the network must carry %s, and each node's kernel must have the tunnels' modules",
			text, needsOf(tunnels))
	}
}
