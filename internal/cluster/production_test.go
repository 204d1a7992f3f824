package cluster_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/controlplane"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/custom"
)

func TestKubeletsAreNotVerifiedWhileAWorkerCannotGetItsCertificate(t *testing.T) {
	checkPlane(t, []example{{
		name: "a worker is down",
		change: func(s *scene) {
			s.plane.Cluster.VerifyKubelets, s.servers.HostConfigChanged = true, true
			s.switchOff("h5")
		},
		refusals: lines{"h5: is down, so its pool could not give its kubelets the certificates*"},
	}})
}

func TestAKubeletThatHasItsOwnWayToACertificateGetsNone(t *testing.T) {
	checkPool(t, []example{
		{
			name:   "without one, each kubelet restarts in turn",
			change: func(s *scene) { s.plane.Cluster.VerifyKubelets = true },
			drift: lines{
				"h4: *tlsCertFile*", "h4: " + node.ServingCertPath + " is missing",
				"h5: *tlsCertFile*", "h5: " + node.ServingCertPath + " is missing",
			},
			steps: lines{stage(restartKubelet, "h4")},
		},
		{
			name: "with one, only the user's flag differs",
			change: func(s *scene) {
				s.plane.Cluster.VerifyKubelets = true
				s.pool.Kubelet.ExtraArgs = map[string]string{"rotate-server-certificates": "true"}
			},
			drift: lines{"h4: *rotate-server-certificates*", "h5: *rotate-server-certificates*"},
			steps: lines{stage(restartKubelet, "h4")},
		},
	})
}

func TestAFileGoesOnlyToTheComponentsThatReadIt(t *testing.T) {
	stored := examplePlane("etcd", "plane")
	stored.ExtraArgs = kubeadm.Args{kubeadm.Scheduler: {"config": "/etc/kubernetes/files/scheduler.yaml"}}
	stored.Files = staticpod.Files{{Name: "encryption.yaml", Content: "a key"}, {Name: "scheduler.yaml", Content: "1"}}
	assert.DeepEqual(t, stored.StaticPods().Files, map[kubeadm.Component]staticpod.Files{
		kubeadm.APIServer: stored.Files[:1], kubeadm.Scheduler: stored.Files[1:],
	})
	wanted := stored
	wanted.Files = staticpod.Files{stored.Files[0], {Name: "scheduler.yaml", Content: "2"}}
	for _, impact := range controlplane.ChangeImpact(stored, wanted, controlplane.Baseline{}) {
		assert.Equal(t, impact.Object, string(kubeadm.Scheduler))
	}
}

func TestTheLastNodesOfAPoolLeaveInTurn(t *testing.T) {
	s := recorded(t)
	s.workers.Hosts, s.workers.DeclaredEmpty = nil, true
	assert.DeepEqual(t, stagesOf(s.comparePool()), lines{stage(node.StepDrain, "h4"), stage(node.StepRemove, "h4")})
}

func dualStackPlane() controlplane.Spec {
	plane := examplePlane("etcd", "plane")
	plane.Cluster.PodCIDRv6 = netip.MustParsePrefix("fd00:10:244::/56")
	plane.Cluster.ServiceCIDRv6 = netip.MustParsePrefix("fd00:10:96::/112")
	return plane
}

func TestAnIPv6NetworkOfTheHostMustNotOverlapThePods(t *testing.T) {
	s := recorded(t)
	s.plane.Cluster.PodCIDRv6 = dualStackPlane().Cluster.PodCIDRv6
	s.answer("h4", node.IPv6Answer, "address eth0 fd00:10:244:7::14/64\naddress kube-bridge fd00:10:244:3::1/64\n")
	overlaps := slices.DeleteFunc(linesOf(s.comparePool(), converge.Unrepairable),
		func(line string) bool { return !strings.Contains(line, "overlaps") })
	assertMatch(t, "overlaps", overlaps, lines{"h4: its network fd00:10:244:7::/64 on eth0 overlaps pod_cidr_v6 *"})
}

func TestADualStackNodeKeepsTheRouteThatARouterHasAdvertised(t *testing.T) {
	snapshot := host.Snapshot{Answers: map[string]host.Answer{
		node.IPv6Answer: {Output: "advertised eth0.100 1\nadvertised eth1 0\n"},
	}}
	var sysctls string
	for _, file := range dualStackPlane().Nodes().Services(host.Spec{}, snapshot)[0].Files {
		if strings.Contains(file.Path, "ipv6") {
			sysctls = file.Content
		}
	}
	assert.Check(t, is.Contains(sysctls, "\nnet/ipv6/conf/eth0.100/accept_ra = 2\nnet.ipv6.conf.all.forwarding = 1\n"))
	assert.Check(t, !strings.Contains(sysctls, "eth1"), "networkd listens there")
}

// The host block knows Slipway's paths from a list of its own, since its package is below those that write them.
func TestTheHostBlockCannotNameAFileThatSlipwayManages(t *testing.T) {
	plane := dualStackPlane()
	plane.Sources.Proxy = "http://proxy.example"
	facts := host.Facts{NetworkManager: true, Networkd: true}
	paths := []string{node.ServingKeyPath, node.UnprovedPath}
	for _, service := range append(plane.Nodes().Services(host.Spec{}, host.Snapshot{Facts: facts}), plane.Tools()) {
		for _, file := range service.Files {
			paths = append(paths, file.Path)
		}
		for _, release := range service.Releases {
			paths = append(paths, release.Path())
		}
	}
	for _, path := range paths {
		if path != "/opt/cni/bin/bridge" { // The user's own CNI may bring that.
			assert.Check(t, custom.CheckPath(path) != nil, path)
		}
	}
}
