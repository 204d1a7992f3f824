package kubecube

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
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

// registration is nil when the pivot has no Cluster of this name.
func (k *KubeCube) registration(ctx context.Context, s sides) (*cluster, error) {
	live, err := s.pivot.Client.Live(ctx, s.pivot.Catalog, k.object())
	if live == nil {
		return nil, err
	}
	return new(kube.As[cluster](live.Object)), nil
}

// heard wants a heartbeat that is fresh by this machine's clock, or else one that moves, since the clocks may differ.
func (k *KubeCube) heard(ctx context.Context, s sides, limit time.Duration) error {
	var first *time.Time
	return converge.Await(ctx, limit, func(ctx context.Context) error {
		c, err := k.registration(ctx, s)
		switch {
		case err != nil:
			return err
		case c == nil:
			return errors.New("warden has not registered it with the pivot")
		case c.Status.State != "normal":
			return fmt.Errorf("its state on the pivot is %q", c.Status.State)
		case time.Since(c.Status.Heartbeat.Time).Abs() < freshFor, first != nil && c.Status.Heartbeat.After(*first):
			return nil
		case first == nil:
			first = &c.Status.Heartbeat.Time
		}
		return errors.New("its state is normal, but warden's heartbeat has stopped")
	})
}

func (k *KubeCube) compareRegistration(ctx context.Context, s sides, kubeconfig string) (plan converge.Plan, err error) {
	c, err := k.registration(ctx, s)
	if err != nil {
		return plan, err
	}
	if endpoint, _ := k.endpoints(s); c != nil && (string(c.Spec.Kubeconfig) != kubeconfig || c.Spec.Endpoint != endpoint) {
		// Warden makes the Cluster once, and never updates it.
		plan.Drift(k.spec.Name, "its Cluster on the pivot has other credentials")
		plan.Then(converge.Step{Subject: k.spec.Name, Name: "update its Cluster", Do: func(ctx context.Context) error {
			k.disturbed = true
			return s.pivot.Client.Amend(ctx, s.pivot.Catalog, k.object(),
				fmt.Sprintf(`{"spec":{"kubeconfig":%q,"kubernetesAPIEndpoint":%q}}`, base64.StdEncoding.EncodeToString([]byte(kubeconfig)), endpoint))
		}})
		return plan, nil
	}
	silence := k.heard(ctx, s, freshFor/2)
	if silence == nil || ctx.Err() != nil {
		return plan, context.Cause(ctx)
	}
	fix := "check that the cluster reaches port 30443 of " + k.spec.Address + ", and the pivot its API"
	plan.Report(converge.Finding{Subject: k.spec.Name, Text: errors.Unwrap(silence).Error(), Next: fix})
	plan.Then(k.revival(s, fix))
	return plan, nil
}

// revival is the next thing to try for a heartbeat. Only the last fails.
func (k *KubeCube) revival(s sides, fix string) converge.Step {
	type remedy struct{ name, deployment string }
	remedies := []remedy{{"restart warden", warden}}
	if k.disturbed {
		remedies = append([]remedy{{name: "wait for a heartbeat"}}, remedies...)
	}
	if k.pivot == nil {
		// It is what hears every heartbeat.
		remedies = append(remedies, remedy{"restart kubecube", "kubecube"})
	}
	next := remedies[min(k.tried, len(remedies)-1)]
	return converge.Step{Subject: k.spec.Name, Name: next.name, Next: fix, Do: func(ctx context.Context) error {
		if k.tried++; next.deployment != "" {
			if err := s.local.Client.Restart(ctx, Namespace, next.deployment); err != nil {
				return err
			}
		}
		if err := k.heard(ctx, s, min(settleLimit, k.spec.WaitLimit)); err != nil && k.tried >= len(remedies) {
			return fmt.Errorf("%w%s", err, s.local.Client.ExplainDeployment(ctx, Namespace, warden))
		}
		return nil
	}}
}
