package member

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	kubernetes "github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

func memberOf(hub karmada.Ref, spec Spec) *Member {
	hub.Namespace, hub.Address, hub.APIPort, hub.TunnelPort = "hub", "192.0.2.1", 32443, 32091
	spec.Name, spec.Mode, spec.Endpoint, spec.Version = "edge", Tunnel, pullSpec.Endpoint, pullSpec.Version
	return New(access.Scope{}, access.Scope{Target: access.Target{Nested: hub}}, spec)
}

func deployments(t *testing.T, m *Member) map[string]appsv1.DeploymentSpec {
	t.Helper()
	embedded, err := embeddedChart(t.Context())
	assert.NilError(t, err)
	objects, err := embedded.Objects(m.agentValues(Observed{}, "", ""))
	assert.NilError(t, err)
	found := map[string]appsv1.DeploymentSpec{}
	for _, object := range objects {
		if kube.RunsPods(object) {
			found[object.GetName()] = kube.As[appsv1.Deployment](object.Object).Spec
		}
	}
	assert.Assert(t, is.Len(found, 2))
	return found
}

func TestWhoseImagesTheAgentsHave(t *testing.T) {
	hub := karmada.Ref{Mirror: "hub.example.com", PullSecrets: []string{"login"}}
	for name, c := range map[string]struct {
		spec            Spec
		repository      string
		wantPullSecrets []corev1.LocalObjectReference
	}{
		"a new member": {
			Spec{InheritsImages: true}, "hub.example.com", []corev1.LocalObjectReference{{Name: inheritedPullSecret}},
		},
		"one from before inherit_images": {Spec{}, "docker.io/karmada", nil},
		"one with its own repository": {
			Spec{InheritsImages: true, Mirror: "own.example.com"}, "own.example.com", nil,
		},
	} {
		pod := deployments(t, memberOf(hub, c.spec))[karmada.Agent].Template.Spec
		assert.Equal(t, pod.Containers[0].Image, c.repository+"/karmada-agent:v1.18.2", name)
		assert.DeepEqual(t, pod.ImagePullSecrets, c.wantPullSecrets)
	}
}

func TestTheAgentsOfAHubWithReplicasHaveThemTooAndTryEachAddress(t *testing.T) {
	m := memberOf(karmada.Ref{Replicas: 2, FallbackAddresses: []string{"192.0.2.2"}}, Spec{})
	agents := deployments(t, m)
	for name, agent := range agents {
		assert.Equal(t, *agent.Replicas, int32(2), name)
		assert.Check(t, is.Len(agent.Template.Spec.HostAliases, 2), name)
	}
	assert.Check(t, is.Contains(agents[karmada.Agent].Template.Spec.Containers[0].Command, "--leader-elect=true"))
	assert.Check(t, is.Contains(agents[karmada.ProxyAgent].Template.Spec.Containers[0].Args,
		"--proxy-server-host=karmada-proxy-server"))
	assert.Equal(t, m.agentURL(m.hubRef.URL()), "https://karmada-apiserver:32443")
	assert.Equal(t, m.agentURL("https://lb.example.com"), "https://lb.example.com", "the user's own endpoint")
}

func TestTurningTheDeschedulerOffDeletesTheEstimatorAndItsRole(t *testing.T) {
	before := memberOf(karmada.Ref{Descheduler: true}, Spec{})
	impacts, known := memberOf(karmada.Ref{}, Spec{}).ChangeImpact(t.Context(), before, apptest.Baseline(t))
	assert.Check(t, known)
	assert.DeepEqual(t, converge.ImpactLines(impacts), []string{
		"delete ClusterRole slipway:karmada-estimator", "delete ClusterRoleBinding slipway:karmada-estimator",
		"delete release hub/est-edge",
	})
}

func TestOneServerOfSeveralIsNoDefaultEndpoint(t *testing.T) {
	check := func(spec Spec, servers int, endpoint string) string {
		ref := &kubernetes.Ref{Servers: make([]host.Spec, servers), Endpoint: endpoint}
		return CheckEndpoint(spec, access.Target{Ref: ref})
	}
	assert.Check(t, is.Contains(check(Spec{}, 3, ""), "has 3 control-plane hosts"))
	assert.Equal(t, check(Spec{}, 1, ""), "")
	assert.Equal(t, check(Spec{}, 3, "lb:6443"), "")
	assert.Equal(t, check(pullSpec, 3, ""), "")
	assert.Equal(t, CheckEndpoint(Spec{}, access.Target{KubeconfigPath: "file"}), "")
}
