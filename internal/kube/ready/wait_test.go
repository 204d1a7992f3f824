package ready

import (
	"context"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func TestAWaitEndsEarlyOnlyOnWhatCannotHeal(t *testing.T) {
	deployment := kubetest.Parse(t, "{apiVersion: apps/v1, kind: Deployment}")
	waiting := func(reason, message string, restarts int32) corev1.Pod {
		return corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
			{
				RestartCount: restarts,
				State: corev1.ContainerState{
					Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message},
				},
			},
		}}}
	}
	for name, c := range map[string]struct {
		pod                       corev1.Pod
		initial, otherComing, end bool
	}{
		"no such image": {
			pod: waiting("ErrImagePull", "x: not found", 0), otherComing: true, end: true,
		},
		"an image that may have been pushed":   {pod: waiting("ImagePullBackOff", "x: not found", 0), initial: true},
		"a registry that does not answer":      {pod: waiting("ErrImagePull", "i/o timeout", 0)},
		"a Secret that is yet to come":         {pod: waiting("CreateContainerConfigError", "secret not found", 0)},
		"a crash loop":                         {pod: waiting("CrashLoopBackOff", "", 3), end: true},
		"a first crash":                        {pod: waiting("CrashLoopBackOff", "", 1)},
		"a crash loop while a database starts": {pod: waiting("CrashLoopBackOff", "", 3), otherComing: true},
		"a crash loop from before this apply":  {pod: waiting("CrashLoopBackOff", "", 9), initial: true},
	} {
		waiter := Waiter{initial: map[string]string{}}
		unready := []objectState{{live: deployment, Status: Status{Reason: "unavailable"}}}
		if c.otherComing {
			unready = append(unready, unready[0])
		}
		waiter.checkContainers(&unready[0], c.pod, c.initial)
		check := func(context.Context) error { return checkAllReady(unready) }
		err := converge.Await(t.Context(), time.Nanosecond, check)
		if ended := !strings.HasPrefix(err.Error(), "gave up"); ended != c.end {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAContainerWithoutAProbeMustStayUp(t *testing.T) {
	pod := corev1.Pod{
		Status: corev1.PodStatus{
			ContainerStatuses: []corev1.ContainerStatus{
				{ContainerID: "a", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
			},
		},
	}
	for since, ready := range map[time.Time]bool{time.Now().Add(time.Hour): false, time.Now().Add(-steadyFor): true} {
		var state objectState
		(&Waiter{upSince: map[string]time.Time{"a": since}}).checkContainers(&state, pod, false)
		if (state.Reason == "") != ready {
			t.Errorf("up since %s: %q", since, state.Reason)
		}
	}
}
