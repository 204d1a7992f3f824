package health

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// IsStuck reports whether a new pod may do better: it starts afresh, and without a back-off of up to five minutes.
func (p TroubledPod) IsStuck() bool {
	return p.Node != "" && (p.State == PodCrashLooping || p.State == PodLacksImage || p.State == PodNotReady)
}

// ReplacePod deletes a workload's pod, and waits for its successor. If that does not work either, trouble says why.
func ReplacePod(ctx context.Context, client *kube.Client, old TroubledPod) (trouble string, err error) {
	// A pod that does not stop by itself takes 30 seconds to go.
	return replacePod(ctx, client, old, 3*defaultPatience)
}

func replacePod(ctx context.Context, client *kube.Client, old TroubledPod, limit time.Duration) (string, error) {
	pods := client.CoreV1().Pods(kube.System)
	live, err := pods.Get(ctx, old.Name, metav1.GetOptions{})
	if err == nil {
		err = pods.Delete(ctx, old.Name, *metav1.NewPreconditionDeleteOptions(string(old.UID)))
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	var failing *corev1.Pod
	var workingSince time.Time
	unfinished := converge.Await(ctx, limit, func(ctx context.Context) error {
		successor, err := findSuccessor(ctx, client, *live)
		if err != nil {
			return err
		}
		failing = successor
		if successor == nil || !podutils.IsPodReady(successor) {
			workingSince = time.Time{}
			return errors.New("its controller has made no other")
		}
		// A pod with no readiness probe is ready until it exits.
		if workingSince.IsZero() {
			workingSince = time.Now()
		}
		if time.Since(workingSince) < limit/20 {
			return errors.New("its successor has only just started")
		}
		return nil
	})
	switch {
	case unfinished == nil || ctx.Err() != nil:
		return "", unfinished
	case failing == nil:
		return unfinished.Error(), nil
	}
	return client.ExplainPod(ctx, *failing), nil
}

// findSuccessor returns the newest pod that has taken the old one's place, or nil.
func findSuccessor(ctx context.Context, client *kube.Client, old corev1.Pod) (*corev1.Pod, error) {
	owner := ownerOf(old)
	options := metav1.ListOptions{ResourceVersion: fromCache}
	if owner.Kind == daemonSet {
		options.FieldSelector = "spec.nodeName=" + old.Spec.NodeName
	}
	pods, err := client.Pods(ctx, kube.System, options)
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		isNewer := pod.CreationTimestamp.After(old.CreationTimestamp.Time)
		return ownerOf(pod) != owner || !isNewer || pod.DeletionTimestamp != nil
	})
	if err != nil || len(pods) == 0 {
		return nil, err
	}
	return new(slices.MaxFunc(pods, func(a, b corev1.Pod) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})), nil
}
