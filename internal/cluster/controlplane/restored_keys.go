package controlplane

import (
	"context"
	"path"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/rotation"
)

// keysOnHost returns the keys that sign on a host, or nil unless it has them whole.
func keysOnHost(seen host.Snapshot) keys {
	k := keys{}
	for _, name := range append([]string{chainName}, kubeadm.SharedKeyNames...) {
		if content := seen.Files[path.Join(cluster.PKIDir, name)].Reveal(); content != "" {
			k[name] = content
		}
	}
	for _, name := range caNames {
		k[name+".crt"] = pki.Signer(k[name+".crt"])
		if !pki.KeyMatches(k[name+".crt"], pki.Redact(k[name+".key"])) {
			return nil
		}
	}
	if k["sa.pub"] = pki.PublicKeyOf(k["sa.key"]); k["sa.pub"] == "" {
		return nil
	}
	return k
}

// newerKeys returns the servers' keys, if a restore has put older ones into etcd. It is nil otherwise.
func (in *input) newerKeys() keys {
	stored := in.store.Record.Rotation
	goesOn := stored.HasTwoKeys() && in.spec.Rotation.HasTwoKeys() && stored.ID == in.spec.Rotation.ID
	restored, err := pki.ParseCert(in.keys["ca.crt"])
	if !in.isRestoring() || goesOn || err != nil {
		return nil
	}
	for _, n := range in.Active() {
		own := keysOnHost(n.Snapshot)
		ca, err := pki.ParseCert(own["ca.crt"])
		if !n.Owned || err != nil {
			continue
		}
		if ca.NotAfter.After(restored.NotAfter) || ca.Equal(restored) && stored.HasTwoKeys() {
			return own
		}
	}
	return nil
}

func hasNewerKeys(in *input) bool { return in.newerKeys() != nil }

// keepNewerKeys keeps a restore from undoing a rotation, which would let in again whoever has the old keys.
func keepNewerKeys(in *input) (plan converge.Plan) {
	newer, record := in.newerKeys(), *in.store.Record
	record.CA = pki.Fingerprint(newer["ca.crt"])
	record.StaleCopies = true
	restored, _ := in.keys.split()
	trustsRestored := func(n *node.Node) bool {
		return pki.IsSignedBy(restored["ca.crt"], n.Files[cluster.CAPath].Content)
	}
	switch declared := in.spec.Rotation; {
	case declared.Phase != rotation.Switch:
		record.Rotation = rotation.OfNewKeys(declared)
	case in.Any(trustsRestored):
		// The snapshot has the old keys of the rotation that is under way, which stay trusted until its drop.
		record.Rotation, record.HasSwitched = declared, true
		newer = newer.alsoTrusting(restored)
	default:
		record.Rotation = rotation.State{ID: declared.ID, Phase: rotation.Drop} // Its old keys are gone.
	}
	for _, name := range []string{otherPrefix + "sa.pub", "sa.pub"} {
		if key := in.keys[name]; key != "" && !strings.Contains(newer.trusted("sa.pub"), key) {
			record.DroppedTokenKey = pki.TokenKeyID(key)
		}
	}
	plan.Drift(in.Name, "the snapshot has older keys than the servers; want the servers' kept")
	plan.Then(in.etcdStep(StepChangeKeys, "keep the servers' keys", func(ctx context.Context, db store.Store) error {
		return db.UpdateKeys(ctx, record, newer)
	}))
	return converge.WithKind(FindingRotation, plan)
}
