package kuboard

import (
	"cmp"
	"errors"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdbackup"
	"github.com/slipway/terraform-provider-slipway/internal/snapshot"
)

func (s Spec) backups() etcdbackup.Spec {
	return etcdbackup.Spec{
		Settings: s.Backups, Kind: Kind, Namespace: s.Namespace, Name: s.Name + "-etcd", Storage: s.Storage,
		ShellImage: cmp.Or(s.ShellImage, etcdbackup.DefaultShellImage), Clients: []string{s.Name},
		WaitLimit: s.WaitLimit,
	}
}

// checkSnapshot refuses the snapshot of a cluster or of a Karmada.
// Kuboard's own keys are not documented, so one dashboard's cannot be told from another's.
func checkSnapshot(file snapshot.File) error {
	ofAnAPIServer, err := file.Contains("/registry/namespaces/kube-system")
	if ofAnAPIServer {
		return errors.New("is of a Kubernetes or a Karmada, and not of Kuboard")
	}
	return err
}
