package hub

import (
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func TestEveryPodGetsThePullSecretsAndEveryProgramItsSettings(t *testing.T) {
	spec := withEverything()
	spec.Tuning = map[string]karmada.Tuning{}
	for _, program := range Programs() {
		spec.Tuning[program] = karmada.Tuning{Limits: map[string]string{"memory": "1Gi"}}
	}
	for _, st := range spec.wantedStages() {
		for name, pod := range pods(t, spec, st) {
			assert.DeepEqual(t, pod.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "login"}})
			for _, container := range pod.Containers {
				assert.Equal(t, container.Resources.Limits.Memory().String(), "1Gi", name)
				assert.Equal(t, container.Resources.Requests.Cpu().String(), "20m", name)
			}
		}
	}
}

func TestControllersElectALeaderExactlyWhenThereAreSeveral(t *testing.T) {
	for replicas, want := range map[int]string{0: "false", 1: "false", 3: "true"} {
		spec := withEverything()
		spec.Replicas = replicas
		for _, st := range []stage{controllers, descheduler} {
			for name, pod := range pods(t, spec, st) {
				if name != "karmada-webhook" {
					assert.Check(t, is.Contains(pod.Containers[0].Command, "--leader-elect="+want), name)
				}
			}
		}
	}
}

func TestAUserCanSetOnlyTheHarmlessFlagsOfTheChart(t *testing.T) {
	harmless := []string{
		"allow-privileged", "auto-compaction-retention", "controllers", "disable-admission-plugins",
		"enable-bootstrap-token-auth", "service-cluster-ip-range",
	}
	spec := withEverything()
	for _, st := range spec.wantedStages() {
		for _, pod := range pods(t, spec, st) {
			for _, argument := range pod.Containers[0].Command {
				flag, _, _ := strings.Cut(argument, "=")
				if name, isFlag := strings.CutPrefix(flag, "--"); isFlag {
					assert.Check(
						t,
						slices.Contains(karmada.ManagedFlags, name) != slices.Contains(harmless, name),
						name,
					)
				}
			}
		}
	}
}

func TestTheVersionsOfKubernetesThatUpstreamTests(t *testing.T) {
	for pair, tested := range map[string]bool{
		"1.18.2 1.25.0": false, "1.18.2 1.26.0": true, "1.18.2 1.35.9": true, "1.18.2 1.36.0": false,
		"1.19.2 1.26.0": false, "1.19.2 1.36.0": true,
	} {
		karmada, kubernetes, _ := strings.Cut(pair, " ")
		assert.Equal(t, untestedKubernetes(compat.MustParse(karmada), compat.MustParse(kubernetes)) == "", tested, pair)
	}
}

func TestReplicasBehindOneNodesAddressGetAWarning(t *testing.T) {
	nodes := make([]corev1.Node, 3)
	nodes[1].Name, nodes[1].Status.Addresses = "h2", []corev1.NodeAddress{{Address: "192.0.2.1"}}
	warns := func(spec Spec) bool {
		plan := checkPreflight(input{New(access.Scope{Intent: access.Edit}, spec), Observed{nodes: nodes}})
		return slices.Contains(kubetest.FindingKinds(converge.Report(plan.WithSeverity(converge.Warning)...)),
			FindingOneAddress)
	}
	spec := withEverything()
	assert.Check(t, warns(spec))
	assert.Check(t, !warns(example()), "with one replica")
	spec.FallbackAddresses = []string{"192.0.2.2"}
	assert.Check(t, !warns(spec), "with a fallback")
}

func TestOverHowManyNodesEtcdCanSpread(t *testing.T) {
	nodes := make([]corev1.Node, 4)
	spec := example()
	assert.Equal(t, spec.etcdNodes(nodes), 3)
	for i := range 3 {
		nodes[i].Spec.Taints = []corev1.Taint{{Effect: corev1.TaintEffectNoSchedule}}
	}
	assert.Equal(t, spec.etcdNodes(nodes), 1, "with three servers and a worker")
	spec.Storage.Nodes = []string{"a", "b"}
	assert.Equal(t, spec.etcdNodes(nodes), 2, "with local_nodes")
}
