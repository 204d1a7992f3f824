package cluster_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/controlplane"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/nodepool"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// plannedImpact does as a Terraform plan does: it refreshes what is stored, and adds the impact of the edits.
func (m *model) plannedImpact() []converge.Impact {
	asStored := func(declared inventory.Inventory) inventory.Inventory {
		declared.Hosts, declared.HostConfigChanged = declared.Stored, false
		return declared
	}
	storedPlane, storedPool, o := m.storedPlane, m.storedPool, m.observe()
	storedPlane.Upgrading, storedPool.Upgrading = false, false
	plane := controlplane.New(noConnector, asStored(m.servers), storedPlane)
	pool := nodepool.New(noConnector, asStored(m.workers), storedPool)
	planeRepairs, poolRepairs := plane.Compare(o), pool.Compare(o.Observation)

	var planeBaseline controlplane.Baseline
	var poolBaseline node.Baseline
	if json.Unmarshal(plane.Baseline(o), &planeBaseline) != nil ||
		json.Unmarshal(pool.Baseline(o.Observation), &poolBaseline) != nil {
		m.t.Fatalf("a baseline is not JSON")
	}
	wantedPlane, wantedPool := m.plane, m.pool
	wantedPlane.Cluster.Servers = m.servers.Hosts
	wantedPool.Cluster = wantedPlane.Cluster
	leaving := namesOf(slices.Concat(m.servers.Leaving(), m.workers.Leaving()))
	repairs := slices.DeleteFunc(slices.Concat(planeRepairs.Impacts(), poolRepairs.Impacts()),
		func(impact converge.Impact) bool { return slices.Contains(leaving, impact.Host) })
	return converge.MergeImpacts(
		controlplane.ChangeImpact(storedPlane, wantedPlane, planeBaseline),
		node.ChangeImpact(storedPool, wantedPool, m.workers.Stored, m.workers.Hosts, poolBaseline),
		repairs)
}

// expectTrueImpact applies, and holds the planned impact to the processes and drains that the model has had.
func (m *model) expectTrueImpact() {
	planned := m.plannedImpact()
	var said, done lines
	for _, impact := range planned {
		switch impact.Kind {
		case converge.Start, converge.Restart:
			said = append(said, impact.Host+": "+impact.Object)
		case converge.Drain:
			said = append(said, impact.Host+": drain")
		}
	}
	for _, h := range m.machines {
		h.started = nil
	}
	m.drained = nil
	leaving := slices.Concat(m.servers.Leaving(), m.workers.Leaving())
	m.settle()
	for _, h := range m.machines {
		if len(host.Without([]host.Spec{h.Spec}, leaving)) == 0 {
			continue
		}
		for _, program := range h.started {
			done = append(done, h.Name+": "+program)
		}
	}
	for _, name := range m.drained {
		done = append(done, name+": drain")
	}
	slices.Sort(said)
	slices.Sort(done)
	if said, done = slices.Compact(said), slices.Compact(done); !slices.Equal(said, done) {
		m.t.Fatalf("the plan said\n  %q\nand the apply did\n  %q", said, done)
	}
}

func TestImpactIsWhatAnApplyDoes(t *testing.T) {
	fixRapid(t)
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			m := newModel(t, "1.32.1", rapid.IntRange(2, 3).Draw(t, "servers"), rapid.IntRange(2, 3).Draw(t, "workers"))
			m.pool.Drain.MaxUnavailable = rapid.IntRange(1, 2).Draw(t, "max_unavailable")
			m.settle()
			for range 3 {
				for range rapid.IntRange(0, 2).Draw(t, "edits") {
					m.edit(t)
				}
				m.pool.Kubelet.ExtraConfig = nil
				if rapid.Bool().Draw(t, "failure") {
					m.fail(t)
				}
				for _, h := range m.machines {
					h.off = false
				}
				m.expectTrueImpact()
			}
		})
	})
}

func TestImpactOfChangesAndRepairsOnTheModel(t *testing.T) {
	flag := map[kubeadm.Component]map[string]string{kubeadm.Scheduler: {"v": "3"}}
	interruptedFlag := func(m *model, restarts int) {
		m.plane.ExtraArgs = flag
		m.apply(faults{read: undisturbed.read, step: func(step converge.Step) fate {
			if step.Kind == staticpod.StepRestart {
				restarts--
			}
			if restarts < 0 {
				return notStarted
			}
			return completed
		}})
		m.plane.ExtraArgs = nil
	}
	for name, c := range map[string]struct {
		change func(*model)
		want   lines
	}{
		"nothing": {func(*model) {}, lines{}},
		"a flag": {
			func(m *model) { m.plane.ExtraArgs = flag }, lines{"restart kube-scheduler on h1, h2, one at a time"},
		},
		"containerd": {
			func(m *model) { m.pool.Components.Containerd = compat.MustParse("1.7.32") },
			lines{"restart containerd on h3"},
		},
		"a new server": {func(m *model) { m.add(&m.servers, "") }, lines{
			"restart slipway-haproxy on h1, h2, h3, one at a time", "start containerd on h4",
			"start kube-apiserver on h4", "start kube-controller-manager on h4", "start kube-scheduler on h4",
			"start kubelet on h4", "start slipway-haproxy on h4",
		}},
		"a stopped containerd": {
			func(m *model) { stopUnit(m.machines[route("h2")].Snapshot, cluster.ContainerdUnit) },
			lines{"start containerd on h2"},
		},
		"a flag that reached no host, and is taken out": {func(m *model) { interruptedFlag(m, 0) }, lines{}},
		"a flag that reached one host, and is taken out": {
			func(m *model) { interruptedFlag(m, 1) }, lines{"restart kube-scheduler on h1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, "1.32.1", 2, 1)
			m.settle()
			c.change(m)
			assert.DeepEqual(t, converge.ImpactLines(m.plannedImpact()), c.want)
			m.expectTrueImpact()
		})
	}
}

func TestImpactNamesAHostThatMayBeBackByTheApply(t *testing.T) {
	m := newModel(t, "1.32.1", 1, 3)
	m.settle()
	m.machines[route("h3")].off, m.machines[route("h4")].off = true, true
	m.pool.Kubelet.MaxPods += 10
	m.drop(&m.workers, "h4")
	assert.DeepEqual(t, converge.ImpactLines(m.plannedImpact()),
		[]string{"remove h4", "restart kubelet on h2, h3, one at a time"})
}

func TestImpactOfALongerRenewBefore(t *testing.T) {
	m := newModel(t, "1.32.1", 1, 1)
	m.settle()
	m.plane.RenewBefore = host.LeafLifetime - 24*time.Hour
	assert.DeepEqual(t, converge.ImpactLines(m.plannedImpact()), []string{})
	m.plane.RenewBefore = host.LeafLifetime + time.Hour
	assert.DeepEqual(t, converge.ImpactLines(m.plannedImpact()), []string{
		"interrupt the API; its only server restarts, and pods keep running",
		"restart kube-apiserver on h1", "restart kube-controller-manager on h1", "restart kube-scheduler on h1",
	})
}

func TestImpactOfRepairsOnTheRecordedCluster(t *testing.T) {
	const apiRestart = "restart kube-apiserver on h2; the API stays up"
	remove := func(file string) func(*scene) { return func(s *scene) { delete(s.host("h2").Files, file) } }
	for name, c := range map[string]struct {
		change func(*scene)
		want   []string
	}{
		"a healthy cluster":       {func(*scene) {}, []string{}},
		"admin.conf":              {remove(kubeadm.AdminKubeconfigPath), []string{}},
		"kubeadm's configuration": {remove(kubeadm.RenderedPath), []string{}},
		"the serving certificate": {remove(kubeadm.ServingCert.KeyPath), []string{apiRestart}},
		"the scheduler's identity": {
			remove(kubeadm.KubeconfigPath("scheduler")), []string{"restart kube-scheduler on h2"},
		},
		"the cluster's CA": {
			remove(cluster.CAPath),
			[]string{apiRestart, "restart kube-controller-manager on h2", "restart kubelet on h2"},
		},
		"the Corefile": {
			func(s *scene) { s.editAddon("CoreDNS", "ConfigMap coredns", "errors", "log") },
			[]string{"roll Deployment coredns", "update ConfigMap coredns"},
		},
		"kube-proxy's image": {
			func(s *scene) { s.editAddon("kube-proxy", "DaemonSet kube-proxy", "kube-proxy:v", "other:v") },
			[]string{"roll DaemonSet kube-proxy", "update DaemonSet kube-proxy"},
		},
		"CoreDNS at no replicas": {
			func(s *scene) { s.editAddon("CoreDNS", "Deployment coredns", `"replicas":2`, `"replicas":0`) },
			[]string{"update Deployment coredns"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := recorded(t)
			c.change(s)
			plan := s.comparePlane()
			assert.DeepEqual(t, converge.ImpactLines(plan.Impacts()), c.want)
		})
	}
}
