package kubecube

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/objects"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

const (
	// accountPrefix starts the name of the account with which a pivot manages a cluster.
	accountPrefix = "kubecube-access"
	// clusterNote, on an account, holds the UID of the cluster that logs in with it.
	clusterNote = "slipway/cluster"
)

// KubeCube manages every kind of object, and grants its tenants' rights, so nothing less than cluster-admin will do.
// HNC's namespace is a hook in the chart, which Helm would delete at each install.
const accountManifest = `
{apiVersion: v1, kind: Namespace, metadata: {name: hnc-system}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]q}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %[1]q, name: %[2]q, annotations: {slipway/cluster: %[3]q}}}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata: {namespace: %[1]q, name: %[2]q, annotations: {kubernetes.io/service-account.name: %[2]q}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "slipway:%[2]s"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: %[1]q, name: %[2]q}]
`

// account is a login that can be revoked, in place of the administrator's kubeconfig that upstream asks for.
func (k *KubeCube) account(visit access.Session, name, uid string) objects.Group {
	wanted, _ := kube.Objects(fmt.Appendf(nil, accountManifest, Namespace, name, uid)) // Names have been validated.
	return objects.Group{Subject: k.spec.Name, Name: "the account " + name, Visit: visit, Wanted: wanted}
}

// localAccountName names the account with which the pivot manages this cluster.
// The pivot holds a certificate for that name, so each pivot gets its own: the name's rights end for good when the cluster leaves.
// An account that is bound under the bare prefix stays in use until then.
func (k *KubeCube) localAccountName(ctx context.Context, s sides) (string, error) {
	binding := kube.Named(rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), "", "slipway:"+accountPrefix)
	bound, err := s.local.Client.Live(ctx, s.local.Catalog, binding)
	if bound != nil || err != nil {
		return accountPrefix, err
	}
	return k.accountForPivot(s), nil
}

func (k *KubeCube) accountForPivot(s sides) string {
	// A pivot that has been abandoned is known only from state.
	stored := cmp.Or(k.pivot, &k.site).UID
	return accountPrefix + "-" + chart.Digest(cmp.Or(stored, s.pivot.UID))
}

// pivotAccount is the one with which this cluster's warden logs in to the pivot.
func (k *KubeCube) pivotAccount(s sides) string {
	if k.pivot == nil {
		return s.localAccount
	}
	return warden + "-" + k.spec.Name
}

// credentials are what the chart is given of the live clusters.
type credentials struct {
	local, pivot string
	// pivotKeys is nil on the pivot.
	pivotKeys *keys
}

func (k *KubeCube) readCredentials(ctx context.Context, s sides) (c credentials, err error) {
	local, localErr := objects.ReadLogin(ctx, s.local.Client, Namespace, s.localAccount)
	pivot, pivotErr := objects.ReadLogin(ctx, s.pivot.Client, Namespace, k.pivotAccount(s))
	if k.site.Ref != nil && localErr == nil {
		local.Client, localErr = k.certificate(ctx, s.localAccount)
	}
	localURL, pivotURL := k.endpoints(s)
	if c.local, c.pivot = local.Kubeconfig(localURL), pivot.Kubeconfig(pivotURL); k.pivot != nil {
		c.pivotKeys = &keys{}
		*c.pivotKeys, err = readKeys(ctx, s.pivot.Client)
	}
	return c, errors.Join(localErr, pivotErr, err)
}

// certificate is for warden's proxy, which passes its users' own Authorization header on, and so cannot log in with a token.
// It is the same each time, and has its rights only through the account's binding.
func (k *KubeCube) certificate(ctx context.Context, account string) (pki.Pair, error) {
	issuer, err := k.site.Issuer(ctx, k.site.Connector)
	if err != nil {
		return pki.Pair{}, err
	}
	return issuer.CA.Derive(pki.Request{CommonName: "system:serviceaccount:" + Namespace + ":" + account, Client: true})
}

func (k *KubeCube) accounts(s sides) []objects.Group {
	all := []objects.Group{k.account(s.local, s.localAccount, s.local.UID)}
	if k.pivot != nil {
		all = append(all, k.account(s.pivot, k.pivotAccount(s), s.local.UID))
	}
	return all
}
