package health

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

const testPatience = 400 * time.Millisecond

var (
	kubeProxy = kube.Object{Kind: daemonSet, Name: "kube-proxy"}
	coreDNS   = kube.Object{Kind: deployment, Name: "coredns"}
)

type lines = []string

func ago(d time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(-d)) }

func readyNode(name string) corev1.Node {
	return corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: ago(time.Hour)},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: ago(time.Hour)},
			{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse},
		}},
	}
}

func notReadyNode(name, message string) corev1.Node {
	node := readyNode(name)
	node.Status.Conditions[0] = corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionFalse, Message: message,
	}
	return node
}

// podOf returns a pod that has been ready for an hour, after the edits.
func podOf(owner kube.Object, node string, edits ...func(*corev1.Pod)) corev1.Pod {
	name := owner.Name + "-" + node
	pod := corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: kube.System, Name: name, UID: types.UID(name), CreationTimestamp: ago(time.Hour),
		},
		Spec: corev1.PodSpec{NodeName: node, HostNetwork: owner == kubeProxy},
		Status: corev1.PodStatus{
			Phase:             corev1.PodRunning,
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: owner.Name, Image: owner.Name + ":1", Ready: true}},
		},
	}
	switch owner.Kind {
	case daemonSet:
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: daemonSet, Name: owner.Name, Controller: new(true)}}
	case deployment:
		pod.Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "abc", "k8s-app": "kube-dns"}
		pod.OwnerReferences = []metav1.OwnerReference{
			{Kind: "ReplicaSet", Name: owner.Name + "-abc", Controller: new(true)},
		}
	}
	for _, edit := range edits {
		edit(&pod)
	}
	return pod
}

func unreadyFor(d time.Duration) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.Conditions[0].Status = corev1.ConditionFalse
		pod.Status.Conditions[0].LastTransitionTime = ago(d)
		pod.Status.ContainerStatuses[0].Ready = false
	}
}

func waiting(reason string, d time.Duration) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		unreadyFor(d)(pod)
		pod.Status.Phase = corev1.PodPending
		pod.Status.ContainerStatuses[0].State.Waiting = &corev1.ContainerStateWaiting{Reason: reason}
	}
}

func crashLooping(pod *corev1.Pod) {
	waiting("CrashLoopBackOff", time.Second)(pod)
	pod.Status.Phase = corev1.PodRunning
	container := &pod.Status.ContainerStatuses[0]
	container.RestartCount = 4
	container.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{
		ExitCode: 1, Reason: "Error", StartedAt: ago(42 * time.Second), FinishedAt: ago(41 * time.Second),
	}
}

// world is a healthy cluster of h1, h4 and h5, for a test to break.
type world struct {
	*kubetest.Server
	t *testing.T

	mutex sync.Mutex
	// intercept may answer a request in the server's place. Via names the API server that was asked.
	intercept func(via string, w http.ResponseWriter, r *http.Request) bool
	requests  []string
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	const system = "metadata: {namespace: kube-system, name: "
	w := &world{t: t, Server: kubetest.Start(t,
		"{apiVersion: v1, kind: Namespace, metadata: {name: default}}",
		"{apiVersion: apps/v1, kind: DaemonSet, "+system+"kube-proxy}, "+
			"status: {desiredNumberScheduled: 3, currentNumberScheduled: 3}}",
		"{apiVersion: apps/v1, kind: Deployment, "+system+"coredns}, status: {replicas: 1}}",
		"{apiVersion: v1, kind: Service, "+system+"kube-dns}, spec: {selector: {k8s-app: kube-dns}}}",
	)}
	w.Serve("{apiVersion: v1, kind: Event, "+system+"e}}",
		"{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration}",
		"{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration}",
		"{apiVersion: apiregistration.k8s.io/v1, kind: APIService}")
	w.setEndpoint(kube.System, "kube-dns", true)
	w.setLease(Scheduler, time.Now())
	w.setLease(ControllerManager, time.Now())
	w.add(podOf(coreDNS, "h4"))
	for _, name := range []string{"h1", "h4", "h5"} {
		w.add(readyNode(name), podOf(kubeProxy, name))
		w.Answer("/api/v1/nodes/"+name+"/proxy/healthz", "ok")
	}
	w.Answer("/readyz", "ok")
	return w
}

func (w *world) add(objects ...any) {
	for _, object := range objects {
		encoded, err := json.Marshal(object)
		assert.Check(w.t, err)
		w.Put(string(encoded))
	}
}

func (w *world) setEndpoint(namespace, service string, ready bool) {
	w.Put(fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, endpoints: [{conditions: {ready: %t}}],
metadata: {namespace: %s, name: %s, labels: {kubernetes.io/service-name: %[3]s}}}`, ready, namespace, service))
}

func (w *world) setLease(component string, renewed time.Time) {
	w.Put(fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {renewTime: %q},
metadata: {namespace: kube-system, name: %s}}`, renewed.UTC().Format(metav1.RFC3339Micro), component))
}

// client talks to the API server of the given name. It fails the test on any write that is not a dry run.
func (w *world) client(via string) *kube.Client {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.requests = append(w.requests, r.Method+" "+r.URL.Path)
		isWrite := r.Method != http.MethodGet && r.URL.Query().Get("dryRun") != metav1.DryRunAll
		assert.Check(w.t, !isWrite, "%s %s", r.Method, r.URL)
		if w.intercept == nil || !w.intercept(via, out, r) {
			w.ServeHTTP(out, r)
		}
	}))
	w.t.Cleanup(server.Close)
	client, err := kube.New(&rest.Config{Host: server.URL})
	assert.NilError(w.t, err)
	return client
}

func (w *world) reader(outOfService ...string) *Reader {
	client := w.client("")
	nodes, err := client.Nodes(w.t.Context())
	assert.NilError(w.t, err)
	skipped := map[string]bool{}
	for _, name := range outOfService {
		skipped[name] = true
	}
	r := NewReader(client, nodes, skipped)
	r.patience = testPatience
	return r
}

func refuse(out http.ResponseWriter, code int, message string) bool {
	out.Header().Set("Content-Type", "application/json")
	out.WriteHeader(code)
	return json.NewEncoder(out).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Message: message,
	}) == nil
}

// refuseAll refuses each request whose method and path begin so.
func (w *world) refuseAll(request string, code int, message string) {
	w.intercept = func(_ string, out http.ResponseWriter, r *http.Request) bool {
		return strings.HasPrefix(r.Method+" "+r.URL.Path, request) && refuse(out, code, message)
	}
}

func (w *world) check() Report {
	return check(w.t.Context(), Target{Client: w.client(""), Addons: []kube.Object{kubeProxy, coreDNS}}, testPatience)
}

// example is a change to the healthy world, and all the problems that it must give.
type example struct {
	name   string
	change func(*world)
	want   lines
}

func checkExamples(t *testing.T, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			w := newWorld(t)
			e.change(w)
			assert.DeepEqual(t, w.check().Problems, e.want)
		})
	}
}
