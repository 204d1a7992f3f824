package cluster_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"testing"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/nodepool"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// fixRapid makes a run repeatable. To search further, give -rapid.seed and -rapid.checks.
func fixRapid(t *testing.T) {
	t.Helper()
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": "22", "rapid.nofailfile": "true"}
	flag.Visit(func(given *flag.Flag) { delete(defaults, given.Name) })
	for name, value := range defaults {
		assert.NilError(t, flag.Set(name, value))
	}
}

// settle requires an undisturbed apply to leave nothing to report.
func (m *model) settle() {
	if left, ok := m.apply(undisturbed); !ok || len(left.Lines()) > 0 {
		m.t.Fatalf("the cluster does not converge: %q", left.Lines())
	}
}

func TestAnyHistoryIsSafeAndConverges(t *testing.T) {
	fixRapid(t)
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, playHistory) })
}

func playHistory(t *rapid.T) {
	m := newModel(t, "1.32.1", rapid.IntRange(1, 3).Draw(t, "servers"), rapid.IntRange(2, 4).Draw(t, "workers"))
	m.pool.Drain.MaxUnavailable = rapid.IntRange(1, 2).Draw(t, "max_unavailable")
	m.settle()
	for range 3 {
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			m.edit(t)
		}
		for range rapid.IntRange(0, 2).Draw(t, "failures") {
			m.fail(t)
		}
		for range rapid.IntRange(1, 3).Draw(t, "applies") {
			left, _ := m.apply(faults{step: interruption(t), read: failingReads(t)})
			for _, refusal := range left.WithSeverity(converge.Refusal) {
				if refusal.Next == "" {
					t.Fatalf("a refusal does not say what to do: %s", refusal.Line())
				}
			}
		}
	}
	for _, h := range m.machines {
		h.off = false
	}
	m.pool.Kubelet.ExtraConfig = nil
	m.settle()
}

// failingReads makes a read fail in a few of an apply's looks.
func failingReads(t *rapid.T) func() node.Read {
	reads := []node.Read{node.ReadNodes, node.ReadAddons, node.ReadVolumes, node.ReadPods}
	read := rapid.SampledFrom(reads).Draw(t, "failing read")
	failing, look := rapid.SliceOfN(rapid.IntRange(1, 8), 0, 3).Draw(t, "in the looks"), 0
	return func() node.Read {
		look++
		if slices.Contains(failing, look) {
			return read
		}
		return ""
	}
}

// interruption makes one of an apply's first steps fail, or lets it finish.
func interruption(t *rapid.T) func(converge.Step) fate {
	left := rapid.IntRange(0, 12).Draw(t, "interrupted at")
	how := rapid.SampledFrom([]fate{cutShort, notStarted}).Draw(t, "how")
	return func(converge.Step) fate {
		left--
		if left == 0 {
			return how
		}
		return completed
	}
}

// edit makes only changes that the provider's plan lets through.
func (m *model) edit(t *rapid.T) {
	declared := &m.workers
	if rapid.Bool().Draw(t, "control plane") {
		declared = &m.servers
	}
	upgrading := m.plane.Cluster.Version != m.storedPlane.Cluster.Version
	kept := host.Without(declared.Hosts, declared.Joining())
	edits := lines{"bad setting", "upgrade", "replace", "remove", "add", "kubelet", "flag"}
	switch edit := rapid.SampledFrom(edits).Draw(t, "edit"); {
	case edit == "bad setting":
		m.pool.Kubelet.ExtraConfig = badKubeletConfig
	case edit == "upgrade":
		if m.pool.Version == m.storedPool.Version && len(m.servers.Joining())+len(m.servers.Leaving()) == 0 {
			m.pool.Version.Minor++
			m.plane.Cluster.Version = m.pool.Version
		}
	case edit == "kubelet" && declared == &m.servers:
		m.plane.Kubelet.MaxPods += 10
	case edit == "kubelet":
		m.pool.Kubelet.MaxPods += 10
	case edit == "flag":
		m.plane.ExtraArgs = map[kubeadm.Component]map[string]string{
			kubeadm.APIServer: {"v": fmt.Sprint(rapid.IntRange(0, 9).Draw(t, "v"))},
		}
	case upgrading && declared == &m.servers:
	case edit == "add":
		m.add(declared, "")
	case len(kept) < 2:
	case edit == "remove":
		m.drop(declared, rapid.SampledFrom(namesOf(kept)).Draw(t, "host"))
	default:
		m.add(declared, rapid.SampledFrom(namesOf(kept)).Draw(t, "host"))
	}
}

func namesOf(hosts []host.Spec) (names lines) {
	for _, spec := range hosts {
		names = append(names, spec.Name)
	}
	return names
}

func (m *model) fail(t *rapid.T) {
	installed := m.where(func(h *machine) bool { return h.Units[cluster.KubeletUnit].Up() })
	if len(installed) == 0 {
		return
	}
	h := installed[rapid.IntRange(0, len(installed)-1).Draw(t, "machine")]
	failures := lines{"kube-apiserver", cluster.KubeletUnit, "power", "kube-scheduler", cluster.ContainerdUnit}
	failure := rapid.SampledFrom(failures).Draw(t, "failure")
	t.Logf("%s at %s: %s", h.Name, h.Address, failure)
	switch {
	case failure == "power":
		h.off = !h.off
	case slices.Contains(kubeadm.Components, kubeadm.Component(failure)):
		delete(h.pods, kubeadm.Component(failure))
	default:
		stopUnit(h.Snapshot, failure)
	}
}

func TestANewerKubeletUnderAnOlderAPIServerIsNamedAndPutRight(t *testing.T) {
	m := newModel(t, "1.22.4", 1, 1)
	m.settle()
	worker := m.machines[route("h2")]
	worker.Programs[host.BinDir+"/kubelet"] = compat.MustParse("1.23.6")

	plan := nodepool.New(noConnector, m.workers, m.pool).Compare(m.observe().Observation)
	assertMatch(t, "drift", plan.Lines(), lines{"h2: kubelet is v1.23.6, newer than kube-apiserver v1.22.4; want " +
		"v1.22.4"})
	m.settle()
	assert.Equal(t, worker.kubeletVersion(), m.pool.Version)
}

var badKubeletConfig = map[string]json.RawMessage{"clusterDNS": json.RawMessage(`["` + badDNS + `"]`)}

func TestRule13ABadChangeStopsAtItsFirstNode(t *testing.T) {
	for name, upgrade := range map[string]bool{"by itself": false, "in an upgrade": true} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, "1.32.1", 1, 3)
			m.settle()
			m.pool.Kubelet.ExtraConfig = badKubeletConfig
			if upgrade {
				m.pool.Version.Minor++
				m.plane.Cluster.Version = m.pool.Version
			}
			for range 3 {
				_, succeeded := m.apply(undisturbed)
				assert.Assert(t, !succeeded)
			}
			broken := m.where((*machine).hasBadSetting)
			assert.Equal(t, len(broken), 1)
			assert.Equal(t, m.objects[broken[0].Name].Spec.Unschedulable, upgrade)
			m.pool.Kubelet.ExtraConfig = nil
			m.settle()
		})
	}
}
