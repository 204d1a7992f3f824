package node

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/network"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// tunnelChoice is the setting "auto": it tries tunnels until the new nodes' pods reach their peers.
type tunnelChoice struct {
	// set runs the CNI with those tunnels, and keep makes them the cluster's own.
	set, keep func(context.Context, addon.Tunnels) error
	cross     func(context.Context, addon.Tunnels) network.Crossing
	disturbs  func(context.Context, addon.Tunnels) (bool, error)
	// missingModule says why the new nodes cannot have those tunnels, or is empty.
	missingModule func(addon.Tunnels) string
}

// choose starts from tunnels with which packets are dropped. If no others help, it goes back to those.
func (c tunnelChoice) choose(ctx context.Context, first addon.Tunnels, crossing network.Crossing) error {
	failure := &droppedError{nodes: crossing.Dropped(), tried: []string{first.String()}}
	failure.next = fmt.Sprintf(
		"let the network carry %s, or %s, between all nodes",
		needsOf(addon.IPIPEverywhere),
		needsOf(addon.UDPEverywhere),
	)
	current, tried := first, []addon.Tunnels{first}
	for {
		next, found := nextTunnels(current, crossing, tried)
		if !found {
			break
		}
		if missing := c.missingModule(next); missing != "" {
			failure.tried = append(failure.tried, fmt.Sprintf("not %s, since %s", next, missing))
			break
		}
		disturbs, err := c.disturbs(ctx, next)
		if err != nil {
			return c.goBack(ctx, current, first, err)
		}
		if disturbs {
			failure.next = fmt.Sprintf("set encapsulation = %q in the control plane's pod_network block. "+
				"Slipway does not choose that by itself, since it interrupts the traffic of running pods",
				next.Setting())
			break
		}
		current, tried = next, append(tried, next)
		err = converge.Substep(ctx, "try "+next.String(), func(ctx context.Context) error {
			if err := c.set(ctx, next); err != nil {
				return err
			}
			crossing = c.cross(ctx, next)
			return ctx.Err()
		})
		if err != nil {
			return c.goBack(ctx, current, first, err)
		}
		if crossing.Complete() {
			if err := c.keep(ctx, next); err != nil {
				return c.goBack(ctx, current, first, err)
			}
			return nil
		}
		if len(crossing.Dropped()) == 0 {
			failure.tried = append(failure.tried, next.String()+", which kube-router could not make")
			failure.next = "give every node the kernel module ipip, or let the network carry " +
				needsOf(addon.TunnelsNowhere)
			break
		}
		failure.tried = append(failure.tried, next.String())
	}
	return c.goBack(ctx, current, first, failure)
}

// goBack returns the cause, once the cluster has its first tunnels again.
func (c tunnelChoice) goBack(ctx context.Context, current, first addon.Tunnels, cause error) error {
	if current == first {
		return cause
	}
	ctx, cancel := addon.UndoContext(ctx)
	defer cancel()
	err := converge.Substep(
		ctx,
		"go back to "+first.String(),
		func(ctx context.Context) error { return c.set(ctx, first) },
	)
	if err != nil {
		// The cause is only quoted: no proof may overrule this.
		return fmt.Errorf("go back to %s: %w\n%s", first, err, cause.Error())
	}
	return cause
}

// nextTunnels first changes only what has failed: bare packets get a tunnel, and a tunnel gets the other protocol.
// After that come tunnels between all nodes, since a node cannot see how its peers' answers were sent.
func nextTunnels(current addon.Tunnels, crossing network.Crossing, tried []addon.Tunnels) (addon.Tunnels, bool) {
	smallest := current
	if len(crossing.DroppedBare) > 0 {
		smallest.Scope = addon.BetweenAllNodes
	}
	if len(crossing.DroppedInTunnel) > 0 {
		smallest.UDP = !current.UDP
	}
	for _, next := range []addon.Tunnels{smallest, addon.IPIPEverywhere, addon.UDPEverywhere} {
		if !slices.Contains(tried, next) {
			return next, true
		}
	}
	return current, false
}

// droppedError says that the network between the hosts drops pods' packets.
type droppedError struct {
	nodes, tried []string
	next         string
	// cutOff is set when the new nodes reach none of those that had joined before.
	cutOff bool
}

func (e *droppedError) Error() string {
	return fmt.Sprintf("%s; %s", e.text(), e.next)
}

func (e *droppedError) text() string {
	return fmt.Sprintf("pods' packets to %s are dropped, though their routes are in place (tried: %s)",
		converge.ListNames(e.nodes), strings.Join(e.tried, "; "))
}

func droppedUnderFixedTunnels(tunnels addon.Tunnels, crossing network.Crossing) error {
	if len(crossing.DroppedBare) > 0 {
		tunnels = addon.TunnelsNowhere
	}
	return &droppedError{
		nodes: crossing.Dropped(), tried: []string{tunnels.String()},
		next: "let the network carry " + needsOf(tunnels) +
			`, or set encapsulation = "auto" in the control plane's pod_network block`,
	}
}

// needsOf says what the network between the hosts must carry.
func needsOf(tunnels addon.Tunnels) string {
	switch {
	case tunnels.Scope == addon.NoTunnels:
		return "packets from and to pods' addresses"
	case tunnels.UDP:
		return fmt.Sprint("UDP to port ", addon.TunnelPort)
	}
	return "IP protocol 4"
}
