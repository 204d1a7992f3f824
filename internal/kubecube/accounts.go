package kubecube

import (
	"fmt"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/objects"
)

const (
	localAccount = "kubecube-access"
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
func (k *KubeCube) account(visit access.Visit, name, uid string) objects.Group {
	wanted, _ := kube.Objects(fmt.Appendf(nil, accountManifest, Namespace, name, uid)) // Names have been validated.
	return objects.Group{Subject: k.spec.Name, Name: "the account " + name, Visit: visit, Wanted: wanted}
}

// pivotAccount is the one with which this cluster's warden logs in to the pivot.
func (k *KubeCube) pivotAccount() string {
	if k.pivot == nil {
		return localAccount
	}
	return warden + "-" + k.spec.Name
}
