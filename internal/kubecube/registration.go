package kubecube

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

// compareCredentials keeps the Cluster's, which warden writes only once. KubeCube reads them only at its start.
func (k *KubeCube) compareCredentials(ctx context.Context, s sides, kubeconfig string, parts *converge.Parts) error {
	const unreadNote = "slipway/unread"
	c, err := k.registration(ctx, s)
	endpoint, _ := k.endpoints(s)
	if c == nil ||
		string(c.Spec.Kubeconfig) == kubeconfig && c.Spec.Endpoint == endpoint && c.Annotations[unreadNote] == "" {
		return err
	}
	var plan converge.Plan
	plan.Drift(k.spec.Name, "the pivot has other credentials for it")
	plan.Then(converge.Step{Subject: k.spec.Name, Name: "update its Cluster", Do: func(ctx context.Context) error {
		client, catalog := s.pivot.Client, s.pivot.Catalog
		err := client.Amend(
			ctx,
			catalog,
			k.object(),
			fmt.Sprintf(`{"metadata":{"annotations":{%q:"true"}},"spec":{"kubeconfig":%q,"kubernetesAPIEndpoint":%q}}`,
				unreadNote, base64.StdEncoding.EncodeToString([]byte(kubeconfig)), endpoint),
		)
		if err == nil {
			err = restartPivot(ctx, s)
		}
		if err != nil {
			return err
		}
		return client.Amend(ctx, catalog, k.object(), fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, unreadNote))
	}})
	parts.Add(plan)
	return nil
}

func restartPivot(ctx context.Context, s sides) error {
	if err := s.pivot.Client.Restart(ctx, Namespace, "kubecube"); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (k *KubeCube) compareHeartbeat(ctx context.Context, s sides) (plan converge.Plan, err error) {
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
