package controlplane

import (
	"context"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/rotation"
)

// A change of the keys is one write to etcd, of the keys and the record together.
// The usual phases then bring each host's files, certificates and programs to it, also after a kill.

// nextMove is rotation.Stay, with an error, for a phase out of order. A restore is finished first.
func (in *input) nextMove() (rotation.Move, error) {
	if in.isRestoring() {
		return rotation.Stay, nil
	}
	return rotation.Next(in.store.Record.Rotation, in.spec.Rotation)
}

// checkRotation refuses a phase out of order, or one that a host would miss or is not ready for.
func checkRotation(in *input) (plan converge.Plan) {
	move, err := in.nextMove()
	if err != nil {
		plan.Note(in.Name, in.BlockingSeverity(), "", "%v", err)
	}
	if move == rotation.Stay {
		return converge.WithKind(FindingRotation, plan)
	}
	for _, n := range in.Where(func(n *node.Node) bool { return !n.Usable && !n.Leaving }) {
		plan.Note(n.Name, in.BlockingSeverity(), "bring it back, or remove it first",
			"is down, and would miss the change of the keys")
	}
	// To go back, while both sets are trusted, asks nothing of the workers.
	if move != rotation.UseOldKeys {
		mayHaveOldOnly := move == rotation.DropNewKeys && !in.store.Record.HasSwitched
		plan.Report(node.CheckOthersFollow(in.Group, mayHaveOldOnly).Findings...)
	}
	return converge.WithKind(FindingRotation, plan)
}

// isSettled reports whether every server is up, and runs with the keys and the settings that are wanted now.
func (in *input) isSettled() bool {
	for _, pods := range in.staticPods {
		if len(pods.Down)+len(pods.Stale)+len(pods.Unproved)+len(pods.Blocked) > 0 {
			return false
		}
	}
	lags := func(n *node.Node) bool { return !n.Leaving && (!n.HasLoadedCA() || in.extras[n].Repair.Needed()) }
	return in.API.Up() && !in.Any(lags)
}

// changesKeys reports whether a step on the keys is due, which only a settled control plane may take.
func changesKeys(in *input) bool {
	move, _ := in.nextMove()
	return move != rotation.Stay || in.nextEncryption().Name != "" || in.store.Record.StaleCopies
}

// waitUntilSettled keeps an apply from ending as if the keys had been changed.
func waitUntilSettled(in *input) (plan converge.Plan) {
	if !in.isSettled() && in.BlockingSeverity() == converge.Refusal {
		plan.Wait(in.Name, "repair the servers first", "no key is changed while a server is down or has drift")
	}
	return converge.WithKind(FindingRotation, plan)
}

// changeKeys makes the rotation's next move, or renews CAs that are near their end.
func changeKeys(in *input) (plan converge.Plan) {
	move, _ := in.nextMove()
	end, isEnding := pki.IsDueForRenewal(in.API.CA, in.At)
	name := move.String()
	switch {
	case move != rotation.Stay:
		plan.Drift(in.Name, "its keys are not in the declared phase; want to %s", move)
	case isEnding && !in.isRestoring():
		plan.Drift(in.Name, "its CA ends on %s; want it renewed", end)
		name = "renew the CAs"
	default:
		return plan
	}
	plan.Expect(in.spec.keysImpact(move)...)
	checked := checkRotation(in)
	if in.isSettled() && len(checked.WithSeverity(converge.Refusal, converge.Unrepairable)) == 0 {
		write := func(ctx context.Context, db store.Store) error { return in.writeNextKeys(ctx, db, move) }
		plan.Then(in.etcdStep(StepChangeKeys, name, write))
	}
	return converge.WithKind(FindingRotation, plan)
}

// writeNextKeys takes rotation.Stay for a renewal.
func (in *input) writeNextKeys(ctx context.Context, db store.Store, move rotation.Move) (err error) {
	record, now := *in.store.Record, time.Now()
	var next keys
	if move == rotation.Stay {
		next, err = in.keys.renewed(now)
	} else {
		next, err = in.keys.after(move, now)
		record.Rotation = in.spec.Rotation
	}
	if err != nil {
		return err
	}
	switch move {
	case rotation.AddKeys:
		record.HasSwitched = false
		if err := db.Snapshot(ctx, "before-rotation"); err != nil {
			return err
		}
	case rotation.UseNewKeys:
		record.HasSwitched = true
	case rotation.UseOldKeys:
		if err := node.ForgetTrust(ctx, in.Group); err != nil {
			return err
		}
	default:
		record.StaleAddons = true
		record.DroppedTokenKey = pki.TokenKeyID(in.keys[otherPrefix+"sa.pub"])
	}
	record.CA = pki.Fingerprint(next["ca.crt"])
	record.StaleCopies = true
	return db.UpdateKeys(ctx, record, next)
}

// awaitEtcdRenewal has this resource applied after etcd's, in the apply that renews etcd's CA.
func awaitEtcdRenewal(in *input) (plan converge.Plan) {
	if end, isEnding := pki.IsDueForRenewal(in.store.CA, in.At); isEnding {
		plan.Drift(in.Name, "etcd's CA ends on %s; want the renewed one on the API servers", end)
		plan.Expect(in.spec.restartsOf(kubeadm.APIServer)...)
	}
	return converge.WithKind(FindingRotation, plan)
}

// adviseOnRotation says what comes next, for as long as two sets of keys are trusted.
func adviseOnRotation(in *input) (plan converge.Plan) {
	state := in.store.Record.Rotation
	if state.HasTwoKeys() && state == in.spec.Rotation {
		plan.Note(in.Name, converge.Warning, RotationAdvice(state.Phase),
			"trusts old and new keys, in the rotation %s", state.ID)
	}
	if in.spec.Rotation.Phase != rotation.Trust {
		plan.Report(in.dependents.findings(in.Name)...)
	}
	return converge.WithKind(FindingRotation, plan)
}

// RotationAdvice says what the user must do after a phase.
func RotationAdvice(phase rotation.Phase) string {
	return map[rotation.Phase]string{
		rotation.Trust: "apply every pool, release and fleet member of this cluster, " +
			`and then declare the phase "switch"`,
		rotation.Switch: "apply every pool, release and fleet member of this cluster, hand out new kubeconfigs " +
			`and tokens, and then declare the phase "drop", which rejects the old ones and cannot be taken back`,
		rotation.Drop: "restart your own pods that use the API, since they trust the old CA until then. " +
			"The block may stay, or be taken out",
	}[phase]
}

// restartsOf is the impact of restarting components on every server.
func (s Spec) restartsOf(components ...kubeadm.Component) (impacts []converge.Impact) {
	servers := s.Cluster.Servers
	for _, server := range servers {
		impacts = append(impacts, node.ComponentRestarts(server.Name, components, len(servers) == 1)...)
	}
	return impacts
}

// keysImpact is that of a move. It takes rotation.Stay for a renewal.
func (s Spec) keysImpact(move rotation.Move) []converge.Impact {
	impacts := s.restartsOf(kubeadm.APIServer, kubeadm.ControllerManager)
	impacts = append(impacts, s.Nodes().NewCAImpact(s.Cluster.Servers)...)
	if move == rotation.Stay || move.Exchanges() {
		impacts = append(impacts, s.restartsOf(kubeadm.Scheduler)...)
	}
	if move == rotation.Stay || move.Drops() {
		for _, name := range addon.NetworkPrograms(s.Cluster) {
			impacts = append(impacts, converge.Impact{Kind: converge.Roll, Object: "DaemonSet " + name})
		}
		impacts = append(impacts, converge.Impact{Kind: converge.Roll, Object: "Deployment coredns"})
	}
	return impacts
}
