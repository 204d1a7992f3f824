package controlplane

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/virtualip"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/firewall"
)

func (s Spec) virtualIP() virtualip.Spec {
	return virtualip.Spec{Address: s.Cluster.VirtualIP, RouterID: s.RouterID, Servers: s.Cluster.Servers}
}

// virtualIPIsAccepted reports whether an apply has found the address free, and the network fit for it.
func (in *input) virtualIPIsAccepted() bool {
	return in.Any(func(n *node.Node) bool { return virtualip.Accepted(n.Snapshot) == in.spec.Cluster.VirtualIP })
}

// checkVirtualIP refuses an address that is outside a server's network, or that something else has.
func checkVirtualIP(in *input) (plan converge.Plan) {
	vip := in.spec.virtualIP()
	if vip.Address == "" {
		return plan
	}
	for _, n := range in.Staying() {
		// The preflight refuses a host that lacks its internal address.
		if network := virtualip.Link(n.Spec, n.Facts).Prefix; network.IsValid() && !vip.FitsIn(network) {
			plan.Note(
				n.Name,
				n.RestartBlockerSeverity(),
				"choose a free address in the one network of all servers",
				"cannot hold the virtual IP %s, which is no host's address in its network %s",
				vip.Address,
				network.Masked(),
			)
		}
	}
	seesIt := func(n *node.Node) bool {
		return n.Stays() && (virtualip.SeenInUse(n.Snapshot) || vip.IsHeldBy(n.Facts))
	}
	if in.spec.NewVirtualIP && !in.virtualIPIsAccepted() && in.Any(seesIt) {
		plan.Note(in.Name, converge.Refusal, "choose another address, or free that one",
			"the virtual IP %s is in use: something answers there", vip.Address)
	}
	return converge.WithKind(FindingVirtualIP, plan)
}

// testVirtualIP gives one server a new address for a moment, and tries it from another.
// Most clouds drop the packets of an address that they have not handed out.
func testVirtualIP(in *input) (plan converge.Plan) {
	vip, servers := in.spec.virtualIP(), in.Active()
	if vip.Address == "" || in.virtualIPIsAccepted() || len(servers) == 0 {
		return plan
	}
	do := func(ctx context.Context) error {
		if len(servers) > 1 {
			if err := checkCarried(ctx, vip, servers[0], servers[1]); err != nil {
				return err
			}
		}
		return converge.Each(0, servers, func(_ int, n *node.Node) error {
			// Any former address goes first, since a host records only one.
			return n.Change(ctx, virtualip.Remove()+vip.Accept())
		})
	}
	const next = "use a network on which a host may take a second address; in a cloud, use its load balancer " +
		"as control_plane_endpoint"
	plan.Then(converge.Step{Kind: StepVirtualIP, Subject: in.Name, Name: "test the virtual IP", Do: do, Next: next})
	return plan
}

func checkCarried(ctx context.Context, vip virtualip.Spec, holder, other *node.Node) error {
	address := []string{vip.Address + "/32", "dev", virtualip.Link(holder.Spec, holder.Facts).Interface}
	ip := func(verb string, more ...string) host.Script {
		return host.Call(slices.Concat([]string{"ip", "address", verb}, address, more)...)
	}
	// The kernel takes the address away by itself, should this apply be killed.
	if err := holder.Change(ctx, ip("replace", "valid_lft", "15", "preferred_lft", "15")); err != nil {
		return err
	}
	target := net.JoinHostPort(vip.Address, fmt.Sprint(cluster.APIPort))
	forget := host.Call("ip", "neighbour", "flush", "to", vip.Address)
	try := host.Call("bash", "-c", string(firewall.Library+firewall.Connect(5*time.Second, target)))
	output, err := other.Host.Change(ctx, forget+try+forget)
	if err := errors.Join(err, holder.Change(ctx, ip("del"))); err != nil {
		return err
	}
	if !firewall.ParseOutcomes(output)[target].Arrived() {
		return fmt.Errorf("the network does not carry it: %s gets no answer from %s while %s has that address",
			other.Name, vip.Address, holder.Name)
	}
	return nil
}

// removeVirtualIP stops keepalived where it is not wanted, or has another address.
func removeVirtualIP(in *input) (plan converge.Plan) {
	vip := in.spec.virtualIP()
	var steps []converge.Step
	for _, n := range in.Active() {
		// testVirtualIP does this for a new address, once that has passed.
		if !vip.HasFormer(n.Snapshot) || vip.Address != "" && !in.virtualIPIsAccepted() {
			continue
		}
		plan.Drift(n.Name, "has a virtual IP that is not declared; want it given up")
		step := n.ScriptStep(StepVirtualIP, "give up the virtual IP", virtualip.Remove())
		steps = append(steps, step.WithImpact(virtualip.EndImpact(virtualip.Accepted(n.Snapshot))))
	}
	plan.Then(steps...)
	return converge.WithKind(FindingVirtualIP, plan)
}

// runKeepalived starts it together where it is down, and restarts it on one host at a time.
// It comes after the API servers' restarts, so the address never leads to a certificate that lacks it.
func runKeepalived(in *input) (plan converge.Plan) {
	vip := in.spec.virtualIP()
	if vip.Address == "" {
		return plan
	}
	var revivals, restarts, starts []converge.Step
	anyRuns := false
	for _, n := range in.Active() {
		repair, packages := vip.Service(n.Spec, n.Facts).Compare(n.Snapshot), virtualip.MissingPackages(n.Snapshot)
		anyRuns = anyRuns || !repair.Start
		if len(packages) > 0 {
			install := n.InstallScript(packages...)
			repair.Add("lacks the packages "+strings.Join(packages, ", ")+"; want them installed", install)
		}
		if !repair.Needed() {
			continue
		}
		plan.Report(repair.Findings(n.Name)...)
		step := n.Step(StepVirtualIP, "run keepalived", func(ctx context.Context) error {
			if err := n.Host.Configure(ctx, repair); err != nil || !repair.Start && !repair.Restart {
				return err
			}
			return vip.StartAndAwait(ctx, n.Host)
		})
		start := converge.Impact{Kind: converge.Start, Object: virtualip.Unit, Host: n.Name}
		switch {
		case repair.Restart:
			restarts = append(restarts, step.WithImpact(virtualip.RestartImpact(n.Name)))
			plan.Expect(virtualip.RestartImpact(n.Name))
		case virtualip.IsInstalled(n.Snapshot):
			revivals = append(revivals, step.WithImpact(start))
		default:
			starts = append(starts, step.WithImpact(start))
		}
	}
	// A leaving server that the others no longer talk to would become a second holder. So it stops first,
	// unless there is none to take the address from it.
	departures := stopOnLeavingServers(in)
	if anyRuns && departures != nil {
		plan.Then(departures...)
		return converge.WithKind(FindingVirtualIP, plan)
	}
	// One that is down may be so from the last change, which must not spread.
	// A running keepalived ignores a host that is not among its peers, so the running ones learn of new hosts first.
	plan.Then(converge.FirstStage(revivals, restarts[:min(len(restarts), 1)], starts)...)
	return converge.WithKind(FindingVirtualIP, plan)
}

func stopOnLeavingServers(in *input) (steps []converge.Step) {
	for _, n := range in.Members {
		if n.Leaving && n.Usable && n.Owned && virtualip.IsInstalled(n.Snapshot) {
			steps = append(steps, n.ScriptStep(StepVirtualIP, "give up the virtual IP", virtualip.Remove()))
		}
	}
	return steps
}

// checkHolders reports an address that no server has, or several. A server that cannot be read may be the holder.
func checkHolders(in *input) (plan converge.Plan) {
	vip := in.spec.virtualIP()
	if vip.Address == "" || len(runKeepalived(in).Findings) > 0 {
		return plan
	}
	holders := in.Where(func(n *node.Node) bool { return n.Usable && vip.IsHeldBy(n.Facts) })
	unread := in.Any(func(n *node.Node) bool { return !n.Usable && !n.Leaving })
	if len(holders) == 1 || len(holders) == 0 && unread {
		return plan
	}
	plan.Drift(in.Name, "%s", describeHolders(vip, holders))
	step := converge.Step{
		Kind:    StepVirtualIP,
		Subject: in.Name,
		Name:    "elect the virtual IP's holder",
		Do:      in.electHolder,
	}
	step.Next = "check that IP protocol 112 (VRRP) passes between the servers, and see journalctl -u " + virtualip.Unit
	for _, n := range in.Active() {
		step = step.WithImpact(virtualip.RestartImpact(n.Name))
	}
	plan.Then(step)
	return converge.WithKind(FindingVirtualIP, plan)
}

func describeHolders(vip virtualip.Spec, holders []*node.Node) string {
	names := make([]string, len(holders))
	for i, n := range holders {
		names[i] = n.Name
	}
	heldBy := cmp.Or(strings.Join(names, ", "), "no host")
	return fmt.Sprintf("the virtual IP %s is held by %s; want one holder", vip.Address, heldBy)
}

// electHolder waits for an election that is under way.
// If that gives no single holder, it restarts keepalived everywhere.
func (in *input) electHolder(ctx context.Context) error {
	const electionTime = 15 * time.Second
	if converge.Await(ctx, electionTime, in.checkOneHolder) == nil {
		return nil
	}
	restart := func(_ int, n *node.Node) error { return in.spec.virtualIP().StartAndAwait(ctx, n.Host) }
	if err := converge.Each(0, in.Active(), restart); err != nil {
		return err
	}
	return converge.Await(ctx, electionTime, in.checkOneHolder)
}

func (in *input) checkOneHolder(ctx context.Context) error {
	var probes host.ProbeSet
	for _, n := range in.Active() {
		probes.Add([]host.Spec{n.Spec}, host.ProbeFacts())
	}
	snapshots, err := in.Connector.Observe(ctx, probes)
	if err != nil {
		return err
	}
	return expectOneHolder(in.spec.virtualIP(), in.Active(), snapshots)
}

// expectOneHolder fails if a server could not be read, because that server may be a second holder.
func expectOneHolder(vip virtualip.Spec, servers []*node.Node, snapshots host.Snapshots) error {
	var holders []*node.Node
	for _, n := range servers {
		snapshot := snapshots.Of(n.Spec)
		if snapshot.Down != nil {
			return fmt.Errorf("%s: %s", n.Name, snapshot.Down.Text)
		}
		if vip.IsHeldBy(snapshot.Facts) {
			holders = append(holders, n)
		}
	}
	if len(holders) != 1 {
		return errors.New(describeHolders(vip, holders))
	}
	return nil
}

// proveVirtualIP has each server open a TLS connection to the address, and check the certificate as kubectl does.
func proveVirtualIP(ctx context.Context, g *node.Group) error {
	ref := g.Spec.Cluster
	if ref.VirtualIP == "" {
		return nil
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(g.API.CA))
	config := &tls.Config{RootCAs: roots, ServerName: ref.VirtualIP, MinVersion: tls.VersionTLS12}
	return converge.Each(0, g.Staying(), func(_ int, n *node.Node) error {
		err := converge.Await(ctx, time.Minute, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, cluster.HealthTimeout)
			defer cancel()
			conn, err := n.Host.Dial(ctx, "tcp", ref.SharedEndpoint())
			if err != nil {
				return err
			}
			defer conn.Close()
			return tls.Client(conn, config).HandshakeContext(ctx)
		})
		if err != nil {
			return fmt.Errorf("reach the API at the virtual IP %s from %s: %w", ref.VirtualIP, n.Name, err)
		}
		return nil
	})
}
