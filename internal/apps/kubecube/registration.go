package kubecube

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

const (
	// freshFor is three of warden's heartbeats.
	freshFor = 10 * time.Second
	// settleLimit is how long a warden that runs may take to be heard.
	settleLimit = 90 * time.Second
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

// isFresh reports whether a heartbeat is recent by this machine's clock.
func isFresh(heartbeat time.Time) bool { return time.Since(heartbeat).Abs() < freshFor }

// heartbeatWatch judges a heartbeat over several polls.
type heartbeatWatch struct {
	previous *time.Time
	movedAt  time.Time
}

// alive wants a heartbeat that is fresh by this machine's clock.
// Since the clocks may differ, one that it has lately seen move will do too.
func (w *heartbeatWatch) alive(heartbeat time.Time) bool {
	if w.previous != nil && heartbeat.After(*w.previous) {
		w.movedAt = time.Now()
	}
	w.previous = &heartbeat
	return isFresh(heartbeat) || isFresh(w.movedAt)
}

// heartbeatCheck returns a check for polling.
func (k *KubeCube) heartbeatCheck(o Observed) func(context.Context) error {
	var watch heartbeatWatch
	return func(ctx context.Context) error {
		c, err := k.readRegistration(ctx, o)
		switch {
		case err != nil:
			return err
		case c == nil:
			return errors.New("warden has not registered it with the pivot")
		case c.Status.State != "normal":
			return fmt.Errorf("its state on the pivot is %q", c.Status.State)
		case !watch.alive(c.Status.Heartbeat.Time):
			return errors.New("its state is normal, but warden's heartbeat has stopped")
		}
		return nil
	}
}

func planHeartbeat(in input) (plan converge.Plan) {
	if in.noHeartbeat == nil {
		return plan
	}
	k, client := in.k, in.local.Client
	remedies := []app.Remedy{app.Restart(client, Namespace, warden)}
	if k.pivot == nil {
		// It is what hears every heartbeat.
		remedies = append(remedies, app.Restart(client, Namespace, "kubecube"))
	}
	ladder := app.Ladder{
		Check:    k.heartbeatCheck(in.Observed),
		Remedies: func(error) []app.Remedy { return remedies },
		Explain:  func(ctx context.Context) string { return client.ExplainDeployment(ctx, Namespace, warden) },
		Limit:    min(settleLimit, k.spec.WaitLimit),
	}
	step := ladder.Step(k.subject, k.scope.Intent, "wait for a heartbeat", in.noHeartbeat)
	next := "check that the cluster reaches port 30443 of " + k.spec.Address + ", and the pivot its API"
	return app.Repair(k.subject.Finding(converge.Repairable, FindingNoHeartbeat, in.noHeartbeat.Error(), next), step)
}
