package controlplane

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/encryption"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// The record in etcd names the keys in use. The API servers' configuration follows from it, as one of their files.
// So each step is one write to the record, after which the usual phases restart the servers in turn.

const encryptionFileName = staticpod.OwnFilePrefix + "encryption.yaml"

// encryptionState is what one observation shows of the encryption of Secrets.
type encryptionState struct {
	// inUse is from the record, and keys from the servers and the configuration.
	inUse []encryption.KeyID
	keys  encryption.Keys
	// known names the keys that the cluster had before this apply.
	known  []encryption.KeyID
	wanted encryption.KeyID
	// ofOwnFile is set while Secrets are under a file of the user's, whose keys the record does not name yet.
	ofOwnFile []encryption.KeyID
	// problem says why that file cannot be taken over.
	problem error
}

func (p *ControlPlane) readEncryption(o Observation) (e encryptionState) {
	record, declared := o.Store.Record, p.spec.EncryptionKey
	if inUse(record) {
		e.inUse = record.Encryption
	}
	var ownFiles encryption.Keys
	for _, server := range p.inventory(o).Resolve(o.Hosts).HostStates {
		held := encryption.ParseKeys(server.Files[encryption.KeysPath].Reveal())
		if server.Marker == nil {
			// The user may have put the file on a new host, for a restore. Any other key there is not this cluster's.
			isOthers := func(key encryption.Key) bool { return !slices.Contains(e.inUse, key.ID()) }
			e.keys = e.keys.With(slices.DeleteFunc(held, isOthers)...)
			continue
		}
		e.keys = e.keys.With(held...)
		if file := ownEncryptionFile(server.Snapshot); file != "" && declared.Version != 0 {
			key, err := encryption.KeyOfOwnFile(server.Files[file].Reveal())
			if err != nil {
				e.problem = fmt.Errorf("%s on %s %w", file, server.Name, err)
				continue
			}
			ownFiles = ownFiles.With(key)
		}
	}
	e.known = slices.Concat(e.inUse, e.keys.IDs())
	e.keys = e.keys.With(ownFiles...)
	switch {
	case declared.Version == 0 || encryption.IsOn(e.inUse) || !inUse(record):
	case len(ownFiles) > 0:
		e.ofOwnFile = ownFiles.IDs()
	case record.Restore != p.spec.Cluster.Restore && e.inUse == nil:
		e.ofOwnFile = e.keys.OfOwnFile() // The snapshot is from before the move to secrets_encryption.
	}
	e.wanted = encryption.KeyID{Version: declared.Version}
	// A refresh has only the version of the declared key.
	isDeclared := func(id encryption.KeyID) bool { return id.Version == declared.Version }
	if i := slices.IndexFunc(e.known, isDeclared); i >= 0 {
		e.wanted = e.known[i]
	}
	if declared.Secret != "" {
		e.wanted, e.keys = declared.ID(), e.keys.With(declared)
	}
	return e
}

// ownEncryptionFile is the path of the user's own configuration, if the host's API server runs with one.
func ownEncryptionFile(seen host.Snapshot) string {
	pod, isPod := kubeadm.ParsePod(seen.Files[kubeadm.APIServer.ManifestPath()].Content)
	if !isPod { // A restore takes the manifest away.
		pod, isPod = kubeadm.ParsePod(seen.Files[kubeadm.APIServer.ReferencePath()].Content)
	}
	if !isPod {
		return ""
	}
	for _, argument := range pod.Spec.Containers[0].Command {
		file, isFlag := strings.CutPrefix(argument, "--"+encryption.Flag+"=")
		if isFlag && path.Clean(file) != path.Join(cluster.FilesDir, encryptionFileName) {
			return path.Clean(file)
		}
	}
	return ""
}

// file is the API servers' configuration. It is nil while they need none.
func (e encryptionState) file() *staticpod.File {
	if !encryption.IsOn(e.inUse) {
		return nil
	}
	unread := len(e.keys.Missing(e.inUse)) > 0
	return &staticpod.File{Name: encryptionFileName, Content: e.keys.Configuration(e.inUse), Unread: unread}
}

func (e encryptionState) keysFile() host.File {
	return host.File{Path: encryption.KeysPath, Content: e.keys.Text(), Mode: host.Private}
}

// compareKeysFile gives each server every key, before any of them is used.
func (e encryptionState) compareKeysFile(seen host.Snapshot, repair *host.Repair) {
	if len(e.keys) == 0 {
		return
	}
	if problem := e.keysFile().Problem(seen); problem != "" {
		repair.Add(problem, host.Put(e.keysFile()))
	}
}

// checkEncryption finds a wrong or missing key. Nothing is planned after that, so nothing restarts.
func checkEncryption(in *input) (plan converge.Plan) {
	e, declared := in.encryption, in.spec.EncryptionKey
	refuse := func(next, format string, args ...any) { plan.Note(in.Name, converge.Refusal, next, format, args...) }
	if err := encryption.CheckKey(e.wanted, e.known); err != nil && declared.Secret != "" {
		refuse("", "%v", err)
		return converge.WithKind(FindingEncryption, plan)
	}
	if e.problem != nil {
		refuse("keep your own file, or first have it encrypt only Secrets", "%v", e.problem)
	}
	if encryption.IsOn(e.inUse) && in.spec.ExtraArgs[kubeadm.APIServer][encryption.Flag] != "" {
		refuse("first take secrets_encryption out, and apply", "Secrets are under keys that your own file would lack")
	}
	for _, id := range e.keys.Missing(e.inUse) {
		if id == e.wanted {
			plan.Drift(in.Name, "no server has %s in %s; want it written again", id, encryption.KeysPath)
			continue
		}
		refuse("declare that key and its version; or put "+encryption.KeysPath+" back on a server",
			"etcd has Secrets under %s, which no server has", id)
	}
	return converge.WithKind(FindingEncryption, plan)
}

func leavesOwnFile(in *input) bool { return len(in.encryption.ofOwnFile) > 0 }

// takeOverOwnFile keeps the keys of the user's own file, before the restart that takes that file away.
func takeOverOwnFile(in *input) (plan converge.Plan) {
	e, record := in.encryption, *in.store.Record
	record.Encryption = append(slices.Clone(e.ofOwnFile), encryption.KeyID{}, e.wanted)
	plan.Drift(in.Name, "Secrets are under your own file; want them under %s", e.wanted)
	if in.spec.EncryptionKey.Secret == "" {
		return converge.WithKind(FindingEncryption, plan)
	}
	owned := in.Where(func(n *node.Node) bool { return n.Stays() && n.Owned })
	plan.Then(converge.StepsFor(owned, func(n *node.Node) converge.Step {
		return n.ScriptStep(StepEncrypt, "keep the keys of your own file", host.Put(e.keysFile()))
	})...)
	plan.Then(in.writeRecordStep(StepEncrypt, "take over your own file", record))
	return converge.WithKind(FindingEncryption, plan)
}

func (in *input) nextEncryption() encryption.Step {
	return encryption.Next(in.encryption.inUse, in.encryption.wanted)
}

// changeEncryption takes the next step toward the declared key, once every server has restarted with the last.
func changeEncryption(in *input) (plan converge.Plan) {
	next, record := in.nextEncryption(), *in.store.Record
	if next.Name == "" {
		return plan
	}
	record.Encryption = next.InUse
	plan.Drift(in.Name, "Secrets are not under %s alone; want to %s", in.encryption.wanted, next.Name)
	plan.Expect(in.spec.encryptionImpact()...)
	if in.isSettled() && len(in.encryption.keys.Missing(next.InUse)) == 0 {
		plan.Then(in.etcdStep(StepEncrypt, next.Name, func(ctx context.Context, db store.Store) error {
			if !next.Rewrites {
				return db.Update(ctx, record)
			}
			if err := in.rewriteSecrets(ctx, db); err != nil {
				return err
			}
			if err := db.Update(ctx, record); err != nil {
				return err
			}
			// The newest backup must need no key but the declared one.
			return in.spec.Etcd.BackUpNow(ctx, in.Connector, in.Hosts)
		}))
	}
	return converge.WithKind(FindingEncryption, plan)
}

// rewriteSecrets ends by reading etcd itself, which alone shows under which key a value is.
func (in *input) rewriteSecrets(ctx context.Context, db store.Store) error {
	wanted := in.encryption.wanted
	if err := in.API.Client().RewriteSecrets(ctx); err != nil {
		return err
	}
	left, err := db.SecretsWithout(ctx, wanted.Prefix())
	if err != nil {
		return err
	}
	if len(left) > 0 {
		return fmt.Errorf("in etcd, these Secrets are still not under %s: %s", wanted, converge.ListNames(left))
	}
	if err := in.spec.Etcd.PurgeHistory(ctx, in.Connector); err != nil {
		converge.Warn(ctx, converge.Finding{
			Kind: FindingEncryption, Severity: converge.Warning, Subject: in.Name,
			Text: "etcd's files and new snapshots may still hold the former values: " + host.FirstLine(err.Error()),
			Next: "compact etcd, and defragment each member",
		})
	}
	return nil
}

// encryptionImpact is that of any change of the key.
func (s Spec) encryptionImpact() []converge.Impact {
	const note = "etcd is compacted, and each member pauses while it is defragmented"
	rewrite := converge.Impact{Kind: converge.Update, Object: "every Secret", Note: note}
	return append(s.restartsOf(kubeadm.APIServer), rewrite)
}
