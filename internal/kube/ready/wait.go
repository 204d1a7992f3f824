package ready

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
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const (
	// steadyFor is how long a container without a readiness probe must stay up.
	// Kubernetes calls it ready the moment it starts.
	steadyFor = 3 * time.Second
	// loopRestarts makes a crash loop. Fewer may be a program that waits for another by exiting.
	loopRestarts = 3
	// explainLimit bounds the reading of events and logs after a wait has failed.
	explainLimit = 20 * time.Second
)

// Waiter waits for objects to work. It remembers what it has seen, so one apply should keep to one.
type Waiter struct {
	// Limit bounds each wait.
	Limit time.Duration
	// upSince says when each container, or each generation of a template in Karmada, was first seen.
	upSince map[string]time.Time
	// initial holds the state in which each container was at the first look.
	// A fault from before may have been mended since.
	initial map[string]string
}

// objectState is what one look shows of an object.
type objectState struct {
	live *unstructured.Unstructured
	pods []corev1.Pod
	Status
	looping bool
}

// Await returns when all the objects are ready. With toEnd, a pod must have ended well, as a hook's must.
func (w *Waiter) Await(ctx context.Context, api kube.API, objects []*unstructured.Unstructured, toEnd bool) error {
	if w.upSince == nil {
		w.upSince = map[string]time.Time{}
	}
	w.initial = map[string]string{}
	var unready []objectState
	first := true
	err := converge.Await(ctx, w.Limit, func(ctx context.Context) error {
		var now []objectState
		var watched []*unstructured.Unstructured
		for _, object := range objects {
			state, err := w.observe(ctx, api, object, first, toEnd)
			if err != nil {
				return err
			}
			if state.Reason != "" {
				now = append(now, state)
			}
			if state.Reason != "" || kube.RunsPods(object) {
				watched = append(watched, object)
			}
		}
		objects, unready = watched, now
		first = false
		return checkAllReady(unready)
	})
	if err == nil {
		return nil
	}
	explaining, cancel := context.WithTimeout(context.WithoutCancel(ctx), explainLimit)
	defer cancel()
	return fmt.Errorf("%w%s", err, explain(explaining, api.Client, unready))
}

// checkAllReady says what is not ready. It ends the wait at a failure, and at a crash loop
// once nothing else is still starting that might end the loop.
func checkAllReady(unready []objectState) error {
	if len(unready) == 0 {
		return nil
	}
	var complaints []string
	var failed, looping, starting bool
	for _, state := range unready {
		complaints = append(complaints, kube.Title(state.live)+" is not ready ("+state.Reason+")")
		failed = failed || state.Failed
		looping = looping || state.looping
		starting = starting || !state.looping && kube.RunsPods(state.live)
	}
	err := errors.New(strings.Join(complaints, "; "))
	if failed || looping && !starting {
		return converge.Final(err)
	}
	return err
}

func (w *Waiter) observe(
	ctx context.Context, api kube.API, object *unstructured.Unstructured, first, toEnd bool,
) (objectState, error) {
	live, err := api.Get(ctx, object)
	switch {
	case err != nil:
		return objectState{}, err
	case live == nil && kube.Is(object, "batch", "Job"):
		return objectState{}, nil // It has ended, and has been cleaned up.
	case live == nil:
		return objectState{live: object, Status: Status{Reason: "it is missing"}}, nil
	}
	state := objectState{live: live, Status: Check(ctx, api, live)}
	if state.Unbound && !w.steady(fmt.Sprint(live.GetUID(), live.GetGeneration())) {
		state.Reason = "a policy may yet select it"
	}
	mustEnd := toEnd && kube.Is(live, "", "Pod")
	if mustEnd && state.Reason == "" && kube.As[workload](live.Object).Status.Phase != corev1.PodSucceeded {
		state.Reason = "it has not ended"
	}
	var current []corev1.Pod
	if state.pods, current, err = Pods(ctx, api.Client, live); err != nil {
		return state, err
	}
	if slices.ContainsFunc(current, func(pod corev1.Pod) bool { return kube.PodProblem(pod) != "" }) {
		state.pods = current
	}
	for _, pod := range current {
		w.checkContainers(&state, pod, first)
	}
	return state, nil
}

// checkContainers adds to the state what a pod's containers show: a recent start, a missing image or a crash loop.
func (w *Waiter) checkContainers(state *objectState, pod corev1.Pod, first bool) {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := container.State.Waiting
		if waiting == nil {
			if container.State.Running != nil && !hasReadinessProbe(pod, container.Name) &&
				!w.steady(container.ContainerID) && state.Reason == "" {
				state.Reason = pod.Name + " has only just started"
			}
			continue
		}
		key := string(pod.UID) + container.Name
		now := fmt.Sprint(waiting.Reason, container.RestartCount)
		if first {
			w.initial[key] = now
		}
		switch fresh := w.initial[key] != now; {
		case waiting.Reason == "InvalidImageName", waiting.Reason == "ErrImageNeverPull",
			fresh && strings.Contains(waiting.Reason, "ImagePull") && noSuchImage(waiting.Message):
			state.Reason, state.Failed = "the image "+container.Image+" cannot be had", true
		case fresh && waiting.Reason == "CrashLoopBackOff" && container.RestartCount >= loopRestarts &&
			state.live.GetKind() != "Job":
			state.Reason, state.looping = container.Name+" is crash-looping", true
		}
	}
}

func noSuchImage(message string) bool {
	return strings.Contains(message, "not found") || strings.Contains(message, "manifest unknown")
}

func hasReadinessProbe(pod corev1.Pod, name string) bool {
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	return slices.ContainsFunc(containers, func(c corev1.Container) bool {
		return c.Name == name && c.ReadinessProbe != nil
	})
}

// steady reports whether something was first seen at least steadyFor ago.
func (w *Waiter) steady(id string) bool {
	if w.upSince[id].IsZero() {
		w.upSince[id] = time.Now()
	}
	return time.Since(w.upSince[id]) >= steadyFor
}

// explain describes the first few objects, each by one pod in trouble, or else by its own warnings.
func explain(ctx context.Context, client *kube.Client, unready []objectState) string {
	const mostObjects = 3
	slices.SortStableFunc(unready, func(a, b objectState) int { return b.urgency() - a.urgency() })
	var text string
	for _, state := range unready[:min(len(unready), mostObjects)] {
		i := slices.IndexFunc(state.pods, func(pod corev1.Pod) bool { return kube.PodProblem(pod) != "" })
		if i < 0 {
			i = slices.IndexFunc(state.pods, func(pod corev1.Pod) bool {
				_, restarted := kube.TroubledContainer(pod)
				return restarted
			})
		}
		if i >= 0 {
			text += "\n" + client.ExplainPod(ctx, state.pods[i])
			continue
		}
		lines := client.WarningEvents(ctx, state.live)
		// A Deployment's pods are made by its ReplicaSet, whose failure it repeats.
		for _, condition := range kube.As[appsv1.Deployment](state.live.Object).Status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure {
				lines = append(lines, condition.Message)
			}
		}
		if lines != nil {
			text += "\n" + kube.Title(state.live) + "\n  " + strings.Join(lines, "\n  ")
		}
	}
	return text
}

func (state objectState) urgency() int {
	if state.Failed || state.looping {
		return 1
	}
	return 0
}
