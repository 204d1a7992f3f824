package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

const (
	// steadyFor is how long a container without a readiness probe must stay up. Kubernetes calls it ready the moment it starts.
	steadyFor = 3 * time.Second
	// loopRestarts makes a crash loop. Fewer may be a program that waits for another by exiting.
	loopRestarts = 3
)

// Waiter waits for objects to work. It remembers what it has seen, so one apply should keep to one.
type Waiter struct {
	// Limit bounds each wait.
	Limit time.Duration
	// upSince is filed by container ID.
	upSince map[string]time.Time
	// inherited holds the state in which each container was at the first look. A fault from before may have been mended since.
	inherited map[string]string
}

// laggard is an object that is not ready.
type laggard struct {
	live *unstructured.Unstructured
	pods []corev1.Pod
	Readiness
	looping bool
}

// Await returns when all the objects are ready. With toEnd, a pod must have ended well, as a hook's must.
func (w *Waiter) Await(
	ctx context.Context,
	client *Client,
	catalog Catalog,
	objects []*unstructured.Unstructured,
	toEnd bool,
) error {
	if w.upSince == nil {
		w.upSince = map[string]time.Time{}
	}
	w.inherited = map[string]string{}
	var behind []laggard
	first := true
	err := converge.Await(ctx, w.Limit, func(ctx context.Context) error {
		var now []laggard
		var watched []*unstructured.Unstructured
		for _, object := range objects {
			l, err := w.look(ctx, client, catalog, object, first, toEnd)
			if err != nil {
				return err
			}
			if l.Reason != "" {
				now = append(now, l)
			}
			if l.Reason != "" || RunsPods(object) {
				watched = append(watched, object)
			}
		}
		objects, behind, first = watched, now, false
		return verdict(behind)
	})
	if err == nil {
		return nil
	}
	explaining, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestLimit)
	defer cancel()
	return fmt.Errorf("%w%s", err, client.explain(explaining, behind))
}

// verdict gives up on a crash loop only when nothing else is still coming up that might end it.
func verdict(behind []laggard) error {
	var complaints []string
	failed, coming := false, false
	for _, l := range behind {
		complaints = append(complaints, Title(l.live)+" is not ready ("+l.Reason+")")
		failed, coming = failed || l.Failed, coming || !l.looping && RunsPods(l.live)
	}
	switch err := errors.New(strings.Join(complaints, "; ")); {
	case complaints == nil:
		return nil
	case failed || !coming && slices.ContainsFunc(behind, func(l laggard) bool { return l.looping }):
		return converge.Final(err)
	default:
		return err
	}
}

func (w *Waiter) look(
	ctx context.Context,
	client *Client,
	catalog Catalog,
	object *unstructured.Unstructured,
	first, toEnd bool,
) (laggard, error) {
	live, err := client.Live(ctx, catalog, object)
	switch {
	case err != nil:
		return laggard{}, err
	case live == nil && Is(object, "batch", "Job"):
		return laggard{}, nil // It has ended, and has been cleaned up.
	case live == nil:
		return laggard{live: object, Readiness: Readiness{Reason: "it is missing"}}, nil
	}
	l := laggard{live: live, Readiness: client.Readiness(ctx, catalog, live)}
	if l.Unbound && !w.steady(fmt.Sprint(live.GetUID(), live.GetGeneration())) {
		l.Reason = "a policy may yet select it"
	}
	if toEnd && l.Reason == "" && Is(live, "", "Pod") && As[workload](live.Object).Status.Phase != corev1.PodSucceeded {
		l.Reason = "it has not ended"
	}
	var current []corev1.Pod
	if l.pods, current, err = client.Pods(ctx, live); err != nil {
		return l, err
	}
	if slices.ContainsFunc(current, func(pod corev1.Pod) bool { return PodProblem(pod) != "" }) {
		l.pods = current
	}
	for _, pod := range current {
		w.judge(&l, pod, first)
	}
	return l, nil
}

func (w *Waiter) judge(l *laggard, pod corev1.Pod, first bool) {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := container.State.Waiting
		if waiting == nil {
			if container.State.Running != nil && !probed(pod, container.Name) && !w.steady(container.ContainerID) &&
				l.Reason == "" {
				l.Reason = pod.Name + " has only just started"
			}
			continue
		}
		key, state := string(pod.UID)+container.Name, fmt.Sprint(waiting.Reason, container.RestartCount)
		if first {
			w.inherited[key] = state
		}
		switch fresh := w.inherited[key] != state; {
		case waiting.Reason == "InvalidImageName", waiting.Reason == "ErrImageNeverPull",
			fresh && strings.Contains(waiting.Reason, "ImagePull") && noSuchImage(waiting.Message):
			l.Reason, l.Failed = "the image "+container.Image+" cannot be had", true
		case fresh && waiting.Reason == "CrashLoopBackOff" && container.RestartCount >= loopRestarts && l.live.GetKind() != "Job":
			l.Reason, l.looping = container.Name+" is crash-looping", true
		}
	}
}

func noSuchImage(message string) bool {
	return strings.Contains(message, "not found") || strings.Contains(message, "manifest unknown")
}

func probed(pod corev1.Pod, name string) bool {
	return slices.ContainsFunc(
		slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers),
		func(c corev1.Container) bool {
			return c.Name == name && c.ReadinessProbe != nil
		},
	)
}

func (w *Waiter) steady(container string) bool {
	if w.upSince[container].IsZero() {
		w.upSince[container] = time.Now()
	}
	return time.Since(w.upSince[container]) >= steadyFor
}

// explain gives, for the first few objects, one pod in trouble, or else the object's own warnings.
func (c *Client) explain(ctx context.Context, behind []laggard) string {
	const mostObjects = 3
	slices.SortStableFunc(behind, func(a, b laggard) int { return b.gravity() - a.gravity() })
	var text string
	for _, l := range behind[:min(len(behind), mostObjects)] {
		i := slices.IndexFunc(l.pods, func(pod corev1.Pod) bool { return PodProblem(pod) != "" })
		if i < 0 {
			i = slices.IndexFunc(l.pods, func(pod corev1.Pod) bool { _, restarted := ailing(pod); return restarted })
		}
		if i >= 0 {
			text += "\n" + c.ExplainPod(ctx, l.pods[i])
			continue
		}
		lines := c.warnings(ctx, l.live)
		// A Deployment's pods are made by its ReplicaSet, whose failure it repeats.
		for _, condition := range As[appsv1.Deployment](l.live.Object).Status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure {
				lines = append(lines, condition.Message)
			}
		}
		if lines != nil {
			text += "\n" + Title(l.live) + "\n  " + strings.Join(lines, "\n  ")
		}
	}
	return text
}

func (l laggard) gravity() int {
	if l.Failed || l.looping {
		return 1
	}
	return 0
}
