package hub

import (
	"errors"
	"reflect"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdbackup"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/snapshot"
)

// dataMarker is the key of the APIService in karmada-base. An etcd without it has lost Karmada's data.
const dataMarker = "/apiservices/v1alpha1.cluster.karmada.io"

func (s Spec) backups() etcdbackup.Spec {
	clients := []string{
		apiServer.name, aggregated.name,
		"karmada-kube-controller-manager", "karmada-scheduler", "karmada-controller-manager", "karmada-webhook",
	}
	for _, st := range optionStages {
		if st.wanted(s) {
			clients = append(clients, st.name)
		}
	}
	return etcdbackup.Spec{
		Settings: s.Backups, Kind: Kind, Namespace: s.Namespace, Name: etcd.name, Storage: s.storage(),
		ShellImage: s.image("busybox"), PullSecrets: s.PullSecrets, Certificate: backupCertificate,
		Marker: dataMarker, Clients: clients, WaitLimit: s.WaitLimit,
	}
}

// snapshotCheck refuses what is not a snapshot of this Karmada, whose webhook configurations hold its CA.
func (s Spec) snapshotCheck(keys secrets) etcdbackup.CheckSnapshot {
	return func(file snapshot.File) error {
		isKarmada, err := file.Contains(dataMarker)
		if err != nil {
			return err
		}
		if !isKarmada {
			return errors.New("holds no Karmada")
		}
		cas := pki.Certs(string(keys[karmada.AuthoritiesSecret].Data[formerCAsKey]))
		for _, ca := range append(cas, keys.authority("ca").Cert) {
			if sameCA, err := file.Contains(ca); err != nil || sameCA && ca != "" {
				return err
			}
		}
		if !s.Storage.ReuseData {
			return errors.New("is of a Karmada with other CAs: restore its Secret " + karmada.AuthoritiesSecret +
				" first, or set reuse_data = true in storage, to run its data under new keys")
		}
		return nil
	}
}

// restoring is false in a create until etcd's release has made the volumes.
func restoring(in input) bool {
	return in.backups.IsRestoring() && in.releases[etcd.name].History.Serving()
}

// upgrading reports whether a server that writes to etcd is about to get another image.
// That is not yet so while etcd needs work, as when a restore has scaled it to zero: its own phase comes first.
func upgrading(in input) bool {
	getsOtherImage := func(st stage) bool {
		deployed := in.releases[st.name].History.Values()["images"]
		return deployed != nil && !reflect.DeepEqual(deployed, in.hub.spec.values(st, nil)["images"])
	}
	return in.hub.scope.Intent.IsChange() && app.Settled(etcd.plan(in)) &&
		(getsOtherImage(apiServer) || getsOtherImage(aggregated))
}

func checkRestore(in input) converge.Plan { return in.backups.CheckRestore() }

func planRestore(in input) converge.Plan { return in.backups.PlanRestore() }

func planBackupNow(in input) converge.Plan { return in.backups.PlanBackupNow() }

func planBackups(in input) converge.Plan { return in.backups.PlanRelease() }

func planBackupRuns(in input) converge.Plan { return in.backups.PlanRuns() }
