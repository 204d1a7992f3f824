package cluster_test

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/controlplane"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/health"
)

func (s *scene) crashKubeProxy(age time.Duration) {
	s.ClusterHealth.System.Pods = []health.TroubledPod{{
		Owner: kube.Object{Kind: "DaemonSet", Name: "kube-proxy"}, Name: "kube-proxy-x", Node: "h5", Age: age,
		State: health.PodCrashLooping, Text: "is crash-looping",
	}}
}

func TestTheHealthOfTheCluster(t *testing.T) {
	const crashes = "prod: DaemonSet kube-proxy on h5: is crash-looping"
	checkPlane(t, []example{
		{
			name:   "a stuck pod of ours is replaced",
			change: func(s *scene) { s.crashKubeProxy(time.Hour) },
			drift:  lines{crashes},
			steps:  lines{stage(controlplane.StepReplacePod, "DaemonSet kube-proxy")},
		},
		{
			name:    "its replacement is only named, so that the apply ends",
			change:  func(s *scene) { s.crashKubeProxy(time.Minute) },
			lasting: lines{crashes},
		},
		{
			name: "a webhook is left alone, and so is a pod that it would keep from coming back",
			change: func(s *scene) {
				s.crashKubeProxy(time.Hour)
				s.ClusterHealth.Admission.Webhooks = []health.BrokenWebhook{{Name: "a", Cause: "b", GuardsPods: true}}
			},
			lasting: lines{crashes, "prod: webhook a: rejects all that it guards: b"},
		},
		{
			name: "an add-on's drift explains its pods",
			change: func(s *scene) {
				s.crashKubeProxy(time.Hour)
				s.Addons["kube-proxy"].Live["ConfigMap kube-proxy"] = ""
			},
			drift: lines{"prod: ConfigMap kube-proxy is missing"},
			steps: lines{stage(of(controlplane.StepInstallAddon, "kube-proxy"), "prod")},
		},
		{
			name:    "a scheduler that runs and does not lead",
			change:  func(s *scene) { s.ClusterHealth.Leaderless = []string{health.Scheduler} },
			lasting: lines{"prod: kube-scheduler: has no leader, *"},
		},
		{
			name:    "a check that could not be made",
			change:  func(s *scene) { s.ClusterHealth.Unknowns = health.Unknowns{{What: "webhooks", Cause: "slow"}} },
			lasting: lines{"prod: cannot check webhooks: slow"},
		},
	})
}

func TestAReplacedPodIsInTheImpact(t *testing.T) {
	s := recorded(t)
	s.crashKubeProxy(time.Hour)
	plan := s.comparePlane()
	assert.DeepEqual(t, converge.ImpactLines(plan.Impacts()), lines{"replace the failing pod of kube-proxy on h5"})
}

func TestTheHealthOfNodes(t *testing.T) {
	breakH5 := func(s *scene) {
		s.Health.Conditions = []health.Condition{{Node: "h5", Type: "DiskPressure", Status: "True"}}
		s.Health.Sandboxes = []health.SandboxFailure{{Node: "h5", Cause: "no plugin"}}
	}
	const pressure = "h5: has the condition DiskPressure=True"
	t.Run("each cause has its line", func(t *testing.T) {
		s := recorded(t)
		breakH5(s)
		plan := s.comparePool()
		assert.DeepEqual(t, plan.Lines(), lines{pressure, "h5: new pods get no sandbox: no plugin"})
		assert.Check(t, plan.Idle())
	})
	t.Run("drift of another kind hides nothing", func(t *testing.T) {
		s := recorded(t)
		breakH5(s)
		s.editUnit("h5", "kubelet", func(unit *host.Unit) { unit.FileState = "disabled" })
		plan := s.comparePool()
		assert.DeepEqual(t, plan.Lines(),
			lines{pressure, "h5: kubelet is disabled; want it enabled", "h5: new pods get no sandbox: no plugin"})
	})
	t.Run("drift on the host explains its sandboxes, and hides no condition", func(t *testing.T) {
		s := recorded(t)
		breakH5(s)
		delete(s.host("h5").Files, networkPath)
		plan := s.comparePool()
		assert.DeepEqual(t, plan.Lines(), lines{"h5: " + networkPath + " is missing", pressure})
	})
}
