package preview

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

func parse(t *testing.T, documents ...string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := kube.Objects([]byte(strings.Join(documents, "\n---\n")))
	assert.NilError(t, err)
	return objects
}

func workload(kind, cpu, more string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: a}, spec: "+
		"{template: {spec: {containers: [{name: a, resources: {requests: {cpu: %s}}}]}}, %s}}", kind, cpu, more)
}

// kinds returns the first word of each line.
func kinds(impacts []converge.Impact) string {
	var words []string
	for _, impact := range impacts {
		words = append(words, string(impact.Kind))
	}
	return strings.Join(words, " ")
}

func TestWhatANewPodTemplateDisrupts(t *testing.T) {
	const gap, rolls, stays = "interrupt roll update", "roll update", "update"
	for _, c := range []struct{ kind, spec, want string }{
		{"Deployment", "", rolls},
		{"Deployment", "replicas: 0", stays},
		{"Deployment", "paused: true", stays},
		{"Deployment", "replicas: 3, strategy: {type: Recreate}", gap},
		{"Deployment", "strategy: {rollingUpdate: {maxUnavailable: 1}}", gap},
		{"Deployment", "strategy: {rollingUpdate: {maxSurge: 0}}", gap},
		{"Deployment", "replicas: 2, strategy: {rollingUpdate: {maxUnavailable: 1}}", rolls},
		{"Deployment", "replicas: 2, strategy: {rollingUpdate: {maxUnavailable: 100%}}", gap},
		{"StatefulSet", "", gap},
		{"StatefulSet", "replicas: 3", rolls},
		{"StatefulSet", "updateStrategy: {type: OnDelete}", stays},
		{"StatefulSet", "replicas: 2, updateStrategy: {rollingUpdate: {partition: 2}}", stays},
		{"DaemonSet", "", rolls},
		{"DaemonSet", "updateStrategy: {type: OnDelete}", stays},
		{"ReplicaSet", "", stays},
	} {
		deployed := Summarize(parse(t, workload(c.kind, "1", c.spec)))
		got := kinds(Upgrade(deployed, parse(t, workload(c.kind, "2", c.spec))))
		assert.Check(t, got == c.want, "%s with %q: %s", c.kind, c.spec, got)
	}
}

func TestWhatLeavesThePodTemplateAlone(t *testing.T) {
	const autoscaler = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}, " +
		"spec: {scaleTargetRef: {kind: Deployment, name: a}}}"
	for _, c := range []struct{ cpu, spec, other, want string }{
		{"500m", "replicas: 1", "", ""},
		{"0.5", "minReadySeconds: 3", "", "update Deployment a"},
		{"0.5", "replicas: 2", "", "update Deployment a; its replicas go from 1 to 2"},
		{"0.5", "replicas: 2", autoscaler, ""},
		{"1", "replicas: 0", "",
			"interrupt Deployment a; no pod is left|update Deployment a; its replicas go from 1 to 0"},
	} {
		deployed := Summarize(parse(t, workload("Deployment", "0.5", ""), c.other))
		impacts := Upgrade(deployed, parse(t, workload("Deployment", c.cpu, c.spec), c.other))
		assert.Equal(t, strings.Join(converge.ImpactLines(impacts), "|"), c.want)
	}
}

func TestWhatIsKeptIsNotListedAsDeleted(t *testing.T) {
	deployed := Summarize(parse(t,
		"{apiVersion: v1, kind: Namespace, metadata: {name: a}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {helm.sh/resource-policy: keep}}}",
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}}",
		"{apiVersion: v1, kind: Service, metadata: {name: a}}"))
	assert.DeepEqual(t, converge.ImpactLines(Upgrade(deployed, nil)),
		[]string{"delete PersistentVolumeClaim a; only if it holds no data", "delete Service a"})
}
