package health

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

func TestNodeConditions(t *testing.T) {
	with := func(readyFor time.Duration, conditions ...string) func(*world) {
		node := readyNode("h5")
		node.Status.Conditions[0].LastTransitionTime = ago(readyFor)
		for _, condition := range conditions {
			name, status, _ := strings.Cut(condition, "=")
			node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
				Type: corev1.NodeConditionType(name), Status: corev1.ConditionStatus(status),
				Reason: "Seen", Message: "17 times",
			})
		}
		return adds(node)
	}
	checkExamples(t, []example{
		{
			"each faulty one has its line",
			with(time.Hour, "PIDPressure=True", "NetworkUnavailable=True", "KernelDeadlock=True", "StorageReady=False",
				"GPUNotReady=True"),
			lines{
				"h5: has the condition GPUNotReady=True (Seen)",
				"h5: has the condition KernelDeadlock=True (Seen)",
				"h5: has the condition NetworkUnavailable=True (Seen)",
				"h5: has the condition PIDPressure=True (Seen)",
				"h5: has the condition StorageReady=False (Seen)",
			},
		},
		{
			"good ones and notices have none",
			with(time.Hour, "KernelDeadlock=False", "KernelReady=True", "EtcdIsVoter=True", "SysctlChanged=True",
				"ReadonlyFilesystem=Unknown"),
			nil,
		},
		{
			"a node that has just joined may lack its network",
			with(time.Second, "NetworkUnavailable=True", "MemoryPressure=True"),
			lines{"h5: has the condition MemoryPressure=True (Seen)"},
		},
	})
}

func eventOf(pod corev1.Pod, reason, message string) corev1.Event {
	return corev1.Event{
		TypeMeta:       metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta:     metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name + "." + strings.ToLower(reason)},
		InvolvedObject: corev1.ObjectReference{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Reason:         reason, Message: message, LastTimestamp: ago(10 * time.Second),
	}
}

func TestSandboxes(t *testing.T) {
	const cause = `plugin type="flannel" failed (add): failed to find plugin "flannel" in path [/opt/cni/bin]`
	stuck := func(w *world, node, prefix string, edits ...func(*corev1.Pod)) corev1.Pod {
		pod := podOf(kube.Object{Name: "web"}, node, append(edits, waiting("ContainerCreating", time.Minute))...)
		pod.Namespace = "shop"
		w.add(pod, eventOf(pod, sandboxFailed, prefix+"Failed to create pod sandbox: rpc error: code = Unknown desc = "+
			`failed to setup network for sandbox "`+strings.Repeat(node[1:]+"f", 32)+`": `+cause))
		return pod
	}
	checkExamples(t, []example{
		{"a node has a line", func(w *world) { stuck(w, "h5", "") }, lines{"h5: new pods get no sandbox: " + cause}},
		{"nodes with one cause share it", func(w *world) {
			stuck(w, "h5", "")
			stuck(w, "h4", "(combined from similar events): ")
		}, lines{"h4: new pods get no sandbox, here or on h5: " + cause}},
		{"a pod that has gone on to pull its image is no finding", func(w *world) {
			pulling := eventOf(stuck(w, "h5", ""), "Pulling", "")
			pulling.LastTimestamp = ago(0)
			w.add(pulling)
		}, nil},
		{"nor is one that has an address", func(w *world) {
			stuck(w, "h5", "", func(pod *corev1.Pod) { pod.Status.PodIP = "10.244.0.9" })
		}, nil},
		{"nor one that asks for a runtime of its own", func(w *world) {
			stuck(w, "h5", "", func(pod *corev1.Pod) { pod.Spec.RuntimeClassName = new("gvisor") })
		}, nil},
	})
}

func TestKubelets(t *testing.T) {
	const fail = ", so logs and exec fail: "
	all, pool := lines{"h1", "h4", "h5"}, lines{"h4", "h5"}
	for _, c := range []struct {
		name string
		// broken holds ways such as "h1>h5", from an API server to a kubelet.
		broken       string
		code         int
		own, others  lines
		outOfService string
		want         lines
	}{
		{
			name: "one that no server reaches", broken: "h1>h5 h2>h5", own: pool, others: lines{"h1"},
			want: lines{"h5: its kubelet cannot be reached from the API" + fail + "connection refused"},
		},
		{
			name: "one that a server does not reach", broken: "h2>h5", own: pool,
			want: lines{"h5: its kubelet cannot be reached from the API server on h2" + fail + "connection refused"},
		},
		{
			name: "a server that reaches none", broken: "h2>h1 h2>h4 h2>h5", own: all,
			want: lines{"h2: its API server cannot reach the kubelets on h1, h4, h5" + fail + "connection refused"},
		},
		{name: "is the control plane's to report", broken: "h2>h1 h2>h4 h2>h5", own: pool, others: lines{"h1"}},
		{name: "one that is known to be stopped", broken: "h1>h5 h2>h5", own: pool, outOfService: "h5"},
		{name: "one that has no such page", broken: "h1>h5", code: http.StatusNotFound, own: pool},
		{
			name: "ones that refuse", broken: "h1>h4 h2>h4 h1>h5 h2>h5", code: http.StatusForbidden, own: pool,
			want: lines{"prod: the kubelet on h4, h5 does not accept the API servers' credentials"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			w.intercept = func(via string, out http.ResponseWriter, r *http.Request) bool {
				node := strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/api/v1/nodes/"), "/proxy/healthz")
				switch {
				case !slices.Contains(strings.Fields(c.broken), via+">"+node):
					return false
				case c.code != 0:
					http.Error(out, http.StatusText(c.code), c.code)
					return true
				}
				return refuse(out, http.StatusServiceUnavailable,
					"error trying to reach service: dial tcp 192.0.2."+node[1:]+":10250: connect: connection refused")
			}
			servers := map[string]*kube.Client{"h1": w.client("h1"), "h2": w.client("h2")}
			r := w.reader(c.outOfService)
			nodes := r.ReadNodes(t.Context(), NodeScope{Names: c.own, Others: c.others, Servers: servers})
			var got lines
			for _, finding := range nodes.Findings("prod") {
				assert.Check(t, finding.Symptom && finding.Severity == converge.Unrepairable)
				got = append(got, finding.Line())
			}
			assert.DeepEqual(t, got, c.want)
		})
	}
}

func TestACauseIsTheSameEachTime(t *testing.T) {
	for _, c := range []struct{ message, want string }{
		{`Post "https://x.test/s3cret": dial tcp 10.96.0.7:443: connect: no route to host`, "no route to host"},
		{`Post "https://x.test": context deadline exceeded`, noAnswer},
		{`dial tcp 10.0.0.1:10250: i/o timeout`, noAnswer},
		{`read tcp 10.0.0.1:41234->10.0.0.2:443: read: connection reset by peer`, "connection reset by peer"},
		{`expired: current time 2030-01-02T03:04:05Z is after 2029-01-02T03:04:05Z`, "expired: current time is after"},
		{`failed to connect "veth1a2b3c4d" to bridge`, "failed to connect to bridge"},
	} {
		assert.Equal(t, callCause(c.message), c.want)
	}
}
