package node

import (
	"context"
	"errors"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/network"
)

// simulatedNetwork stands for a new node's two peers: "near" in its subnet, and "far" in another.
type simulatedNetwork struct {
	peers                          []string
	dropsBare, dropsIPIP, dropsUDP bool
	cannotTunnel                   bool
}

func (n simulatedNetwork) cross(_ context.Context, with addon.Tunnels) (c network.Crossing) {
	for _, peer := range n.peers {
		inTunnel := with.Scope == addon.BetweenAllNodes || peer == "far"
		switch {
		case inTunnel && n.cannotTunnel:
			c.Unrouted = append(c.Unrouted, peer)
		case inTunnel && (with.UDP && n.dropsUDP || !with.UDP && n.dropsIPIP):
			c.DroppedInTunnel = append(c.DroppedInTunnel, peer)
		case !inTunnel && n.dropsBare:
			c.DroppedBare = append(c.DroppedBare, peer)
		default:
			c.Reached = append(c.Reached, peer)
		}
	}
	return c
}

func TestAutoChoosesTunnels(t *testing.T) {
	first := addon.Tunnels{Scope: addon.BetweenSubnets}
	udpBetweenSubnets := addon.Tunnels{Scope: addon.BetweenSubnets, UDP: true}
	near, both := []string{"near"}, []string{"near", "far"}
	unlessFirst := func(err error) func(context.Context, addon.Tunnels) error {
		return func(ctx context.Context, to addon.Tunnels) error {
			if to == first {
				return ctx.Err()
			}
			return err
		}
	}
	for _, c := range []struct {
		name    string
		network simulatedNetwork
		change  func(*tunnelChoice)
		set     []addon.Tunnels
		// failure is a part of the error. Unless it is final, the nodes' proofs may overrule it.
		failure string
		final   bool
	}{
		{
			name:    "a network that checks sources gets IP-in-IP",
			network: simulatedNetwork{peers: near, dropsBare: true},
			set:     []addon.Tunnels{addon.IPIPEverywhere},
		},
		{
			name:    "one that drops IP-in-IP too gets UDP",
			network: simulatedNetwork{peers: near, dropsBare: true, dropsIPIP: true},
			set:     []addon.Tunnels{addon.IPIPEverywhere, addon.UDPEverywhere},
		},
		{
			name:    "both faults seen at once take one try",
			network: simulatedNetwork{peers: both, dropsBare: true, dropsIPIP: true},
			set:     []addon.Tunnels{addon.UDPEverywhere},
		},
		{
			name:    "a router that drops IP-in-IP leaves the subnet's own traffic as it is",
			network: simulatedNetwork{peers: both, dropsIPIP: true},
			set:     []addon.Tunnels{udpBetweenSubnets},
		},
		{
			name:    "where nothing works, the cluster goes back",
			network: simulatedNetwork{peers: near, dropsBare: true, dropsIPIP: true, dropsUDP: true},
			set:     []addon.Tunnels{addon.IPIPEverywhere, addon.UDPEverywhere, first},
			failure: "let the network carry IP protocol 4, or UDP to port 5555",
		},
		{
			name:    "hosts that cannot make a tunnel are tried once",
			network: simulatedNetwork{peers: near, dropsBare: true, cannotTunnel: true},
			set:     []addon.Tunnels{addon.IPIPEverywhere, first},
			failure: "which kube-router could not make",
		},
		{
			name:    "tunnels that a kernel lacks are not tried",
			network: simulatedNetwork{peers: near, dropsBare: true},
			change: func(c *tunnelChoice) {
				c.missingModule = func(addon.Tunnels) string { return "h4 lacks the kernel module ipip" }
			},
			failure: "since h4 lacks the kernel module ipip",
		},
		{
			name:    "running pods' traffic is not moved unasked",
			network: simulatedNetwork{peers: near, dropsBare: true},
			change: func(c *tunnelChoice) {
				c.disturbs = func(context.Context, addon.Tunnels) (bool, error) { return true, nil }
			},
			failure: `set encapsulation = "ipip"`,
		},
		{
			name:    "nor is it when the pods are unknown",
			network: simulatedNetwork{peers: near, dropsBare: true},
			change: func(c *tunnelChoice) {
				c.disturbs = func(context.Context, addon.Tunnels) (bool, error) { return true, errors.New("no list") }
			},
			failure: "no list", final: true,
		},
		{
			name:    "a switch that fails is taken back",
			network: simulatedNetwork{peers: near, dropsBare: true},
			change:  func(c *tunnelChoice) { c.set = unlessFirst(errors.New("no rollout")) },
			set:     []addon.Tunnels{addon.IPIPEverywhere, first},
			failure: "no rollout", final: true,
		},
		{
			name:    "so is one that cannot be recorded",
			network: simulatedNetwork{peers: near, dropsBare: true},
			change:  func(c *tunnelChoice) { c.keep = unlessFirst(errors.New("no copy")) },
			set:     []addon.Tunnels{addon.IPIPEverywhere, first},
			failure: "no copy", final: true,
		},
		{
			name:    "a failure to go back is never overruled",
			network: simulatedNetwork{peers: near, dropsBare: true, cannotTunnel: true},
			change: func(c *tunnelChoice) {
				c.set = func(_ context.Context, to addon.Tunnels) error {
					if to == first {
						return errors.New("no API")
					}
					return nil
				}
			},
			set:     []addon.Tunnels{addon.IPIPEverywhere, first},
			failure: "go back to IP-in-IP tunnels between subnets", final: true,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			choice := tunnelChoice{
				set:           unlessFirst(nil),
				cross:         c.network.cross,
				disturbs:      func(context.Context, addon.Tunnels) (bool, error) { return false, nil },
				missingModule: func(addon.Tunnels) string { return "" },
			}
			var set, kept []addon.Tunnels
			choice.keep = func(_ context.Context, to addon.Tunnels) error {
				kept = append(kept, to)
				return nil
			}
			if c.change != nil {
				c.change(&choice)
			}
			do := choice.set
			choice.set = func(ctx context.Context, to addon.Tunnels) error {
				set = append(set, to)
				return do(ctx, to)
			}
			err := choice.choose(t.Context(), first, c.network.cross(t.Context(), first))
			assert.DeepEqual(t, set, c.set)
			if c.failure == "" {
				assert.NilError(t, err)
				assert.DeepEqual(t, kept, set[len(set)-1:])
				return
			}
			assert.Equal(t, len(kept), 0)
			assert.ErrorContains(t, err, c.failure)
			assert.Equal(t, errors.As(err, new(*droppedError)), !c.final)
		})
	}
}

func TestAnInterruptedChoiceStillGoesBack(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	first := addon.Tunnels{Scope: addon.BetweenSubnets}
	current := first
	err := tunnelChoice{
		set: func(ctx context.Context, to addon.Tunnels) error {
			if ctx.Err() == nil {
				current = to
			}
			return ctx.Err()
		},
		cross: func(context.Context, addon.Tunnels) network.Crossing {
			interrupt()
			return network.Crossing{}
		},
		disturbs:      func(context.Context, addon.Tunnels) (bool, error) { return false, nil },
		missingModule: func(addon.Tunnels) string { return "" },
	}.choose(ctx, first, network.Crossing{DroppedBare: []string{"h1"}})
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, current, first)
}
