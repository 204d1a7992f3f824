package kubecube

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

const (
	// accountPrefix starts the name of the account with which a pivot manages a cluster.
	accountPrefix = "kubecube-access"
	// clusterAnnotation, on an account, holds the UID of the cluster that logs in with it.
	clusterAnnotation = "slipway/cluster"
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
func (k *KubeCube) account(session access.Session, name, uid string) apply.Group {
	wanted, _ := kube.Objects(fmt.Appendf(nil, accountManifest, Namespace, name, uid)) // Names have been validated.
	return apply.Group{Subject: k.spec.Name, Name: "the account " + name, API: session.API, Wanted: wanted}
}

// localAccountName names the account with which the pivot manages this cluster.
// The pivot holds a certificate for that name, so each pivot gets its own, whose rights end when the cluster leaves.
// An account that is bound under the bare prefix stays in use until then.
func (k *KubeCube) localAccountName(ctx context.Context, o Observed) (string, error) {
	binding := kube.Named(rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), "", "slipway:"+accountPrefix)
	bound, err := o.local.Get(ctx, binding)
	if bound != nil || err != nil {
		return accountPrefix, err
	}
	return k.accountForPivot(o), nil
}

func (k *KubeCube) accountForPivot(o Observed) string {
	// A pivot that has been abandoned is known only from state.
	stored := cmp.Or(k.pivot, &k.scope).UID
	return accountPrefix + "-" + chart.Digest(cmp.Or(stored, o.pivot.UID))
}

// pivotAccount is the one with which this cluster's warden logs in to the pivot.
func (k *KubeCube) pivotAccount(o Observed) string {
	if k.pivot == nil {
		return o.localAccount
	}
	return warden + "-" + k.spec.Name
}

// credentials are what the chart is given of the live clusters.
type credentials struct {
	local, pivot string
	// pivotKeys is nil on the pivot.
	pivotKeys *keys
}

func (k *KubeCube) readCredentials(ctx context.Context, o Observed) (credentials, error) {
	local, localErr := app.ReadLogin(ctx, o.local.Client, Namespace, o.localAccount)
	pivot, pivotErr := app.ReadLogin(ctx, o.pivot.Client, Namespace, k.pivotAccount(o))
	if k.scope.Ref != nil && localErr == nil {
		local.Client, localErr = k.certificate(ctx, o.localAccount)
	}
	localURL, pivotURL := k.endpoints(o)
	c := credentials{local: local.Kubeconfig(localURL), pivot: pivot.Kubeconfig(pivotURL)}
	if k.pivot == nil {
		return c, errors.Join(localErr, pivotErr)
	}
	pivotKeys, err := readKeys(ctx, o.pivot.Client)
	c.pivotKeys = &pivotKeys
	return c, errors.Join(localErr, pivotErr, err)
}

// certificate issues the account's client certificate. Warden's proxy needs one, since it passes its users' own
// Authorization header on. It is the same each time, and has its rights only through the account's binding.
func (k *KubeCube) certificate(ctx context.Context, account string) (pki.Pair, error) {
	issuer, err := k.scope.Issuer(ctx, k.scope.Connector)
	if err != nil {
		return pki.Pair{}, err
	}
	return issuer.CA.Derive(pki.Request{CommonName: "system:serviceaccount:" + Namespace + ":" + account, Client: true})
}
