package release

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

func typed[T any](t *testing.T, texts ...string) (all []T) {
	t.Helper()
	for _, text := range texts {
		all = append(all, kube.As[T](objects(t, "{kind: Any, "+text+"}")[0].Object))
	}
	return all
}

func TestChecks(t *testing.T) {
	const (
		claim   = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, spec: {%}}"
		service = "{apiVersion: v1, kind: Service, metadata: {name: s, namespace: app}, spec: {ports: [%]}}"
		class   = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: own, annotations: " +
			"{storageclass.kubernetes.io/is-default-class: 'true'}}}\n---\n"
	)
	fill := func(shape, text string) string { return strings.Replace(shape, "%", text, 1) }
	pods := func(kind, spec, port string) string {
		return "{apiVersion: apps/v1, kind: " + kind + ", metadata: {name: w}, spec: " +
			"{template: {spec: {" + spec + " containers: [{ports: [{" + port + "}]}]}}}}"
	}
	cluster := PreflightState{
		Classes: typed[storagev1.StorageClass](t, "metadata: {name: slow}"),
		Volumes: typed[corev1.PersistentVolume](t, "spec: {storageClassName: manual}",
			"spec: {storageClassName: used, claimRef: {name: other}}"),
		Services: typed[corev1.Service](t, "metadata: {namespace: app, name: s}, spec: {ports: [{nodePort: 30001}]}",
			"metadata: {namespace: x, name: z}, spec: {healthCheckNodePort: 30002}"),
		Nodes: typed[corev1.Node](t, "metadata: {name: server}, spec: {taints: [{key: server, effect: NoSchedule}]}",
			"metadata: {name: a, labels: {zone: a}}", "metadata: {name: b}"),
		Pods: typed[corev1.Pod](t,
			"metadata: {namespace: x, name: p}, spec: {nodeName: a, hostNetwork: true, containers: [{ports: "+
				"[{containerPort: 80}]}]}"),
		Listeners: map[string][]host.Listener{"server": {{Port: 2379, Process: "etcd"}}},
	}
	for name, c := range map[string]struct{ chart, previous, want string }{
		"a class that exists":           {chart: fill(claim, "storageClassName: slow")},
		"a class with a waiting volume": {chart: fill(claim, "storageClassName: manual")},
		"a class whose volume is taken": {
			chart: fill(claim, "storageClassName: used"),
			want:  `"used", which does not exist (the cluster's classes: slow)`,
		},
		"no default class":               {chart: fill(claim, ""), want: "needs a default StorageClass"},
		"a default class from the chart": {chart: class + fill(claim, "")},
		"a Service's own NodePort":       {chart: fill(service, "{nodePort: 30001}, {nodePort: 30001, protocol: UDP}")},
		"a health check's NodePort":      {chart: fill(service, "{nodePort: 30002}"), want: "which Service x/z holds"},
		"one NodePort twice in the chart": {
			chart: fill(service, "{nodePort: 30003}") + "\n---\n" +
				strings.Replace(fill(service, "{nodePort: 30003}"), "name: s", "name: t", 1),
			want: "which Service app/s holds",
		},
		"a host port with a node left": {chart: pods("Deployment", "", "hostPort: 80")},
		"a host port with none left": {
			chart: pods("Deployment", "nodeSelector: {zone: a},", "hostPort: 80"), want: "which the pod x/p holds on a",
		},
		"a host port on every node": {
			chart: pods("DaemonSet", "hostNetwork: true,", "containerPort: 80"), want: "which the pod x/p holds on a",
		},
		"the release's own host port": {
			chart: pods("DaemonSet", "", "hostPort: 80"), previous: pods("DaemonSet", "", "hostPort: 80"),
		},
		"another protocol":            {chart: pods("DaemonSet", "", "hostPort: 80, protocol: UDP")},
		"a program on a tainted node": {chart: pods("StatefulSet", "", "hostPort: 2379")},
		"a program on a tolerated node": {
			chart: pods("StatefulSet", "tolerations: [{operator: Exists}],", "hostPort: 2379"),
			want:  "which etcd holds on server",
		},
	} {
		rendered := objects(t, c.chart)
		candidate := &Candidate{
			Rendering:      chart.Rendering{Objects: rendered},
			PreflightState: cluster,
			Catalog:        serving(rendered...),
			Previous:       objects(t, c.previous),
		}
		if got := converge.FormatFindings(New(access.Scope{}, spec).check(candidate)); !strings.Contains(got, c.want) ||
			c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyItsOwnBundledCRDsAreUpdated(t *testing.T) {
	crd := func(metadata string) []*unstructured.Unstructured {
		return objects(t,
			"{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: c, "+metadata+"}}")
	}
	for live, want := range map[string]int{
		"annotations: {slipway/bundled-by: app/web}": 1, "annotations: {slipway/bundled-by: app/other}": 0,
		"managedFields: [{manager: kubectl}]":                                    0,
		"managedFields: [{manager: helm}]":                                       1,
		"annotations: {slipway/bundled-by: app/web}, labels: {slipway/owner: x}": 0,
	} {
		c := &Candidate{Rendering: chart.Rendering{Bundled: crd("")}, Previous: crd("")}
		c.Existing = map[string]*unstructured.Unstructured{"CustomResourceDefinition c": crd(live)[0]}
		if got := len(New(access.Scope{}, spec).crdsToInstall(c)); got != want {
			t.Errorf("with %s, %d CRDs are updated", live, got)
		}
	}
}
