package kubecube

import (
	"context"
	"encoding/base64"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

var clusterKind = schema.GroupVersionKind{Group: "cluster.kubecube.io", Version: "v1", Kind: "Cluster"}

type cluster struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Kubeconfig []byte `json:"kubeconfig"`
		Endpoint   string `json:"kubernetesAPIEndpoint"`
		IsMember   bool   `json:"isMemberCluster"`
	} `json:"spec"`
	Status struct {
		State     string      `json:"state"`
		Heartbeat metav1.Time `json:"lastHeartbeat"`
	} `json:"status"`
}

func (k *KubeCube) object() *unstructured.Unstructured {
	return kube.Named(clusterKind, "", k.spec.Name)
}

// readRegistration reads the Cluster. It is nil when the pivot has no Cluster of this name.
func (k *KubeCube) readRegistration(ctx context.Context, o Observed) (*cluster, error) {
	live, err := o.pivot.Get(ctx, k.object())
	if live == nil {
		return nil, err
	}
	return new(kube.As[cluster](live.Object)), nil
}

// readNameHolder returns the UID of the cluster that has this name on the pivot.
// It is "unknown" for a cluster that Slipway did not register, and empty if the name is free.
func (k *KubeCube) readNameHolder(ctx context.Context, o Observed) (string, error) {
	kind := corev1.SchemeGroupVersion.WithKind("ServiceAccount")
	account, err := o.pivot.Get(ctx, kube.Named(kind, Namespace, k.pivotAccount(o)))
	if err != nil {
		return "", err
	}
	if account != nil {
		return account.GetAnnotations()[clusterAnnotation], nil
	}
	registered, err := k.readRegistration(ctx, o)
	if local, _ := k.endpoints(o); registered != nil && registered.Spec.Endpoint != local {
		return "unknown", err
	}
	return "", err
}

// planCredentials updates those in the Cluster, which warden writes only once.
// KubeCube reads them only at its start, so an annotation marks them as unread until it has restarted.
func planCredentials(in input) (plan converge.Plan) {
	const unreadAnnotation = "slipway/unread"
	k, c := in.k, in.registration
	endpoint, _ := k.endpoints(in.Observed)
	if c == nil {
		return plan
	}
	current := string(c.Spec.Kubeconfig) == in.credentials.local && c.Spec.Endpoint == endpoint
	if current && c.Annotations[unreadAnnotation] == "" {
		return plan
	}
	plan.Report(k.subject.Drift(FindingOtherCredentials, "the pivot has other credentials for it"))
	plan.Then(k.subject.Step(StepUpdateCluster, "update its Cluster", func(ctx context.Context) error {
		const shape = `{"metadata":{"annotations":{%q:"true"}},"spec":{"kubeconfig":%q,"kubernetesAPIEndpoint":%q}}`
		kubeconfig := base64.StdEncoding.EncodeToString([]byte(in.credentials.local))
		patch := fmt.Sprintf(shape, unreadAnnotation, kubeconfig, endpoint)
		if err := apply.Merge(ctx, in.pivot.API, k.object(), patch); err != nil {
			return err
		}
		if err := restartPivot(ctx, in.Observed); err != nil {
			return err
		}
		read := apply.Metadata{Annotations: map[string]*string{unreadAnnotation: nil}}
		return apply.SetMetadata(ctx, in.pivot.API, k.object(), read)
	}).WithImpact(k.credentialsImpact()...))
	return plan
}
