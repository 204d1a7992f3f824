package controlplane

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// updateCopies ends a change of the keys, once every server has followed it.
// The cluster's objects hold copies of the CAs, and its add-ons have read them.
func updateCopies(in *input) (plan converge.Plan) {
	record := *in.store.Record
	if !record.StaleCopies {
		return plan
	}
	plan.Drift(in.Name, "its own objects may hold former keys; want them updated")
	update := func(ctx context.Context, db store.Store) error {
		if err := in.publishKeys(ctx); err != nil {
			return err
		}
		if err := in.API.Client().RenewTokensOf(ctx, record.DroppedTokenKey); err != nil {
			return err
		}
		if record.StaleAddons {
			if err := in.restartAddons(ctx); err != nil {
				return err
			}
		}
		// The newest backup must not be one that would bring former keys back.
		if err := in.spec.Etcd.BackUpNow(ctx, in.Connector, in.Hosts); err != nil {
			return err
		}
		record.StaleCopies = false
		record.StaleAddons = false
		record.DroppedTokenKey = ""
		return db.Update(ctx, record)
	}
	if in.isSettled() {
		plan.Then(in.etcdStep(StepUpdateCopies, "publish the keys in the cluster", update))
	}
	return converge.WithKind(FindingRotation, plan)
}

// publishKeys writes the copies of which Kubernetes takes no care, and waits for the one that pods read.
func (in *input) publishKeys(ctx context.Context) error {
	client, ca := in.API.Client(), in.API.CA
	// API servers add their CAs here, and never take one out. Extensions of the API trust all that they find.
	trustOnlyOurs := func(data map[string]string) error {
		maps.Copy(data, map[string]string{
			"client-ca-file":               ca,
			"requestheader-client-ca-file": in.keys.trusted("front-proxy-ca.crt"),
		})
		return nil
	}
	err := errors.Join(
		editConfigMap(ctx, client, kube.System, "extension-apiserver-authentication", trustOnlyOurs),
		editConfigMap(ctx, client, metav1.NamespacePublic, "cluster-info", setClusterInfoCA(ca)),
		client.PublishTokenKey(ctx, pki.TokenKeyID(in.keys["sa.pub"])))
	if err != nil || in.spec.ExtraArgs[kubeadm.ControllerManager]["root-ca-file"] != "" {
		return err
	}
	return converge.Await(ctx, 2*time.Minute, func(ctx context.Context) error {
		root, err := client.CoreV1().ConfigMaps(kube.System).Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
		if err == nil && !pki.HaveSameCerts(root.Data[corev1.ServiceAccountRootCAKey], ca) {
			return errors.New("the controller manager has not put the CAs into kube-root-ca.crt")
		}
		return err
	})
}

// setClusterInfoCA edits the kubeconfig from which kubeadm join takes the CA.
func setClusterInfoCA(ca string) func(map[string]string) error {
	return func(data map[string]string) error {
		config, err := clientcmd.Load([]byte(data["kubeconfig"]))
		if err != nil {
			return err
		}
		for _, target := range config.Clusters {
			target.CertificateAuthorityData = []byte(ca)
		}
		text, err := clientcmd.Write(*config)
		data["kubeconfig"] = string(text)
		return err
	}
}

// editConfigMap passes over one that is missing or empty.
func editConfigMap(
	ctx context.Context, client *kube.Client, namespace, name string, edit func(map[string]string) error,
) error {
	configMaps := client.CoreV1().ConfigMaps(namespace)
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := configMaps.Get(ctx, name, metav1.GetOptions{})
		if err != nil || live.Data == nil {
			return err
		}
		if err := edit(live.Data); err != nil {
			return err
		}
		_, err = configMaps.Update(ctx, live, metav1.UpdateOptions{})
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("update the ConfigMap %s/%s: %w", namespace, name, err)
	}
	return nil
}

// restartAddons is needed because a program reads the CA once, at its start.
func (in *input) restartAddons(ctx context.Context) error {
	for _, a := range addon.All(in.spec.Kubeadm()) {
		if err := in.installer().RestartAPIClients(ctx, a, cluster.Digest(in.API.CA)); err != nil {
			return err
		}
	}
	return nil
}
