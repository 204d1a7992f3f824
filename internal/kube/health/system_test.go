package health

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const proxyCrashes = "DaemonSet kube-proxy on h5: is crash-looping (kube-proxy exits with status 1)"

func unschedulable(pod *corev1.Pod) {
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
		Message: "0/3 nodes are available: 1 Insufficient cpu, 2 node(s) were unschedulable. preemption: 0/3 nodes.",
	}}}
}

func restartedAgo(d time.Duration) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.Conditions[0].Status = corev1.ConditionTrue
		running := &corev1.ContainerStateRunning{StartedAt: ago(d)}
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Running: running}
	}
}

func justExited(reason string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		container := &pod.Status.ContainerStatuses[0]
		container.State = container.LastTerminationState
		container.State.Terminated.Reason = reason
	}
}

func adds(objects ...any) func(*world) { return func(w *world) { w.add(objects...) } }

func TestSystemPodsInTrouble(t *testing.T) {
	checkExamples(t, []example{
		{"a crash loop that waits", adds(podOf(kubeProxy, "h5", crashLooping)), lines{proxyCrashes}},
		{
			"one that has just exited",
			adds(podOf(kubeProxy, "h5", crashLooping, justExited("Error"))), lines{proxyCrashes},
		},
		{
			"one that is ready for a moment",
			adds(podOf(kubeProxy, "h5", crashLooping, restartedAgo(-time.Minute))), lines{proxyCrashes},
		},
		{
			"one cause on two nodes is one line, and another cause another",
			adds(podOf(kubeProxy, "h4", waiting("ErrImagePull", time.Minute)),
				podOf(kubeProxy, "h1", waiting("ImagePullBackOff", time.Minute)), podOf(kubeProxy, "h5", crashLooping)),
			lines{"DaemonSet kube-proxy on h1, h4: cannot pull the image kube-proxy:1", proxyCrashes},
		},
		{
			"a pod that cannot be scheduled", adds(podOf(coreDNS, "", unschedulable)),
			lines{"Deployment coredns: cannot be scheduled: Insufficient cpu, node(s) were unschedulable"},
		},
		{
			"a pod that stays unready", adds(podOf(coreDNS, "h4", unreadyFor(time.Hour))),
			lines{"Deployment coredns on h4: is not ready"},
		},
		{
			"unless its node's network explains that",
			adds(podOf(coreDNS, "h5", unreadyFor(time.Hour)), podOf(kubeProxy, "h5", crashLooping)),
			lines{proxyCrashes},
		},
		{"a volume that cannot be mounted", func(w *world) {
			pod := podOf(coreDNS, "h4", waiting("ContainerCreating", 2*time.Minute))
			w.add(pod, eventOf(pod, "FailedMount",
				`MountVolume.SetUp failed for volume "config" : configmap "coredns" not found`))
			// The server knows no field selectors, and would give this event as a sandbox's too.
			w.Answer("/api/v1/events", metav1.TypeMeta{APIVersion: "v1", Kind: "EventList"})
		}, lines{`Deployment coredns on h4: cannot mount a volume: configmap "coredns" not found`}},
		{
			"a pod of no workload",
			adds(podOf(kube.Object{Name: "broken"}, "h4", waiting("ErrImagePull", time.Minute))),
			lines{"pod kube-system/broken-h4: cannot pull the image broken:1"},
		},
		{
			"a DNS Service with no endpoint", func(w *world) { w.setEndpoint(kube.System, "kube-dns", false) },
			lines{"Service kube-dns: has no ready endpoint, so no pod can resolve a name"},
		},
		{"unless its pods explain that", func(w *world) {
			w.setEndpoint(kube.System, "kube-dns", false)
			w.add(podOf(coreDNS, "h4", crashLooping, justExited("OOMKilled")))
		}, lines{"Deployment coredns on h4: is crash-looping (coredns runs out of memory)"}},
		{"a workload whose pods are not made", func(w *world) {
			w.Put("{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: kube-system, name: coredns}}")
		}, lines{"Deployment coredns: its pods are not being made"}},
		{"a missing add-on", func(w *world) {
			w.Answer("/apis/apps/v1/namespaces/kube-system/daemonsets",
				metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSetList"})
		}, lines{"DaemonSet kube-proxy: is missing"}},
	})
}

func TestSystemPodsThatAreNoFinding(t *testing.T) {
	joined := readyNode("h5")
	joined.Status.Conditions[0].LastTransitionTime = ago(time.Second)
	checkExamples(t, []example{
		{"one that is starting", adds(podOf(coreDNS, "h4", unreadyFor(time.Second))), nil},
		{"one that pulls a large image", adds(podOf(coreDNS, "h4", waiting("ContainerCreating", 2*time.Minute))), nil},
		{"one failed pull", adds(podOf(coreDNS, "h4", waiting("ErrImagePull", 0))), nil},
		{"one that has recovered", adds(podOf(kubeProxy, "h5", crashLooping, restartedAgo(20*time.Second))), nil},
		{"one whose host was restarted", adds(podOf(kubeProxy, "h5", crashLooping, justExited("Unknown"))), nil},
		{"one on a node that has just become Ready", adds(joined, podOf(kubeProxy, "h5", crashLooping)), nil},
		{"ones that have ended or are leaving", adds(
			podOf(kubeProxy, "h1", crashLooping, func(p *corev1.Pod) { p.DeletionTimestamp = new(ago(0)) }),
			podOf(kubeProxy, "h4", crashLooping, func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }),
			podOf(kubeProxy, "h5", crashLooping, func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }),
		), nil},
		{
			"one on a NotReady node, whose reason holds no running time",
			adds(notReadyNode("h5", "PLEG is not healthy: pleg was last seen active 3m2s ago"),
				podOf(kubeProxy, "h5", crashLooping), podOf(coreDNS, "", unschedulable)),
			lines{"h5: is NotReady: PLEG is not healthy"},
		},
		{"one whose recovery reaches the API late", func(w *world) {
			w.add(podOf(kubeProxy, "h5", crashLooping))
			looks := 0
			w.intercept = func(_ string, _ http.ResponseWriter, r *http.Request) bool {
				if strings.HasSuffix(r.URL.Path, "/services/kube-dns") {
					if looks++; looks == 1 {
						w.add(podOf(kubeProxy, "h5"))
					}
				}
				return false
			}
		}, nil},
	})
}

func faultsOf(w *world, r *Reader, explained Explained) (found lines) {
	cluster := r.ReadCluster(w.t.Context(), Scope{Addons: []kube.Object{kubeProxy, coreDNS}})
	for _, fault := range cluster.Faults(explained) {
		found = append(found, fault.Line())
	}
	return found
}

func TestWhatAResourceKnowsIsNotRepeated(t *testing.T) {
	t.Run("a cluster with no CNI yet", func(t *testing.T) {
		w := newWorld(t)
		for _, name := range []string{"h1", "h4", "h5"} {
			w.add(notReadyNode(name, "NetworkPluginNotReady"))
		}
		w.add(podOf(coreDNS, "", unschedulable))
		w.setEndpoint(kube.System, "kube-dns", false)
		assert.DeepEqual(t, faultsOf(w, w.reader(), Explained{}), lines(nil))
	})
	t.Run("a host that is out of service, and pods that are not add-ons", func(t *testing.T) {
		w := newWorld(t)
		theirs := kube.Object{Kind: daemonSet, Name: "theirs"}
		w.add(podOf(kubeProxy, "h5", crashLooping), podOf(theirs, "h4", crashLooping))
		assert.DeepEqual(t, faultsOf(w, w.reader("h5"), Explained{}), lines(nil))
	})
	t.Run("an edited add-on, and what follows from it", func(t *testing.T) {
		w := newWorld(t)
		w.add(podOf(kubeProxy, "h5", crashLooping), podOf(coreDNS, "h4", unreadyFor(time.Hour)),
			podOf(coreDNS, "h1", waiting("ErrImagePull", time.Hour)))
		assert.DeepEqual(t, faultsOf(w, w.reader(), Explained{Workloads: []kube.Object{kubeProxy}}),
			lines{"Deployment coredns on h1: cannot pull the image coredns:1"})
	})
}

func TestReplacePod(t *testing.T) {
	old := TroubledPod{Name: "kube-proxy-h5", UID: "kube-proxy-h5"}
	successor := func(pod *corev1.Pod) { pod.Name, pod.CreationTimestamp = "next", ago(0) }
	replace := func(w *world) (string, error) { return replacePod(w.t.Context(), w.API().Client, old, time.Second) }
	t.Run("waits for a successor that works", func(t *testing.T) {
		w := newWorld(t)
		w.add(podOf(kubeProxy, "h5", successor))
		trouble, err := replace(w)
		assert.NilError(t, err)
		assert.Equal(t, trouble, "")
		left := w.Get("{apiVersion: v1, kind: Pod, metadata: {namespace: kube-system, name: " + old.Name + "}}")
		assert.Check(t, left == nil)
	})
	t.Run("explains one that does not, and does not fail", func(t *testing.T) {
		w := newWorld(t)
		w.add(podOf(kubeProxy, "h5", successor, crashLooping))
		trouble, err := replace(w)
		assert.NilError(t, err)
		assert.Check(t, strings.HasPrefix(trouble, "pod kube-system/next on h5: CrashLoopBackOff"), trouble)
	})
	t.Run("fails if the pod cannot be deleted", func(t *testing.T) {
		w := newWorld(t)
		w.Fail("DELETE /api/v1/namespaces/kube-system/pods/"+old.Name, http.StatusInternalServerError)
		_, err := replace(w)
		assert.ErrorContains(t, err, "Internal Server Error")
	})
}
