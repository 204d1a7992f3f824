//go:build acceptance && full

package acceptance

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// watchedPrograms are those whose processes are compared, by the name that impact gives them.
var watchedPrograms = map[string]string{
	"etcd": "etcd", "containerd": "containerd", "kubelet": "kubelet", "slipway-haproxy": "haproxy",
	"kube-apiserver": "kube-apiserver", "kube-controller-manager": "kube-controller-manager",
	"kube-scheduler": "kube-scheduler", "kube-proxy": "kube-proxy", "kube-router": "kube-router",
}

// hostProgram is a program on a host.
type hostProgram struct{ host, program string }

// processIDs has an entry for each watched program that runs.
func processIDs(t *testing.T, names []string) map[hostProgram]string {
	t.Helper()
	var script string
	for program, process := range watchedPrograms {
		script += "echo " + program + " $(pidof " + process + " || true)\n"
	}
	ids := map[hostProgram]string{}
	for _, name := range names {
		for line := range strings.Lines(on(t, name, script)) {
			if program, id, runs := strings.Cut(strings.TrimSpace(line), " "); runs {
				ids[hostProgram{name, program}] = id
			}
		}
	}
	return ids
}

// impactPlan is a saved plan, as a reviewer and a policy see it.
type impactPlan struct {
	text    string
	impact  []string
	updated []string
}

func (w *workspace) planImpact(t *testing.T) impactPlan {
	t.Helper()
	plan := impactPlan{text: w.must(t, "plan", "-out=saved.tfplan")}
	var shown struct {
		Changes []struct {
			Address string
			Change  struct {
				Actions []string
				After   struct{ Impact []string }
			}
		} `json:"resource_changes"`
	}
	assert.NilError(t, json.Unmarshal([]byte(w.must(t, "show", "-json", "saved.tfplan")), &shown))
	for _, resource := range shown.Changes {
		if !slices.Contains(resource.Change.Actions, "no-op") {
			plan.updated = append(plan.updated, resource.Address)
		}
		plan.impact = append(plan.impact, resource.Change.After.Impact...)
	}
	for _, line := range plan.impact {
		contains(t, plan.text, `+ "`+line+`"`)
	}
	lacks(t, "the plan", plan.text, "more than impact lists")
	return plan
}

// expectShort counts the lines that list the changes.
func (p impactPlan) expectShort(t *testing.T, most int) {
	t.Helper()
	_, changes, _ := strings.Cut(p.text, "will perform the following actions:")
	changes, _, _ = strings.Cut(changes, "\nPlan: ")
	assert.Check(t, strings.Count(changes, "\n") <= most, "want at most %d lines:%s", most, changes)
	lacks(t, "the plan", changes, "ssh-ed25519")
}

var (
	onHostsLine = regexp.MustCompile(`^(?:restart|start|replace) (\S+) on (h\d+(?:, h\d+)*)`)
	removalLine = regexp.MustCompile(`^remove (h\d+(?:, h\d+)*)`)
	rollLine    = regexp.MustCompile(`^roll DaemonSet (\S+)`)
)

// named returns the running or new programs whose process the plan says will change.
func (p impactPlan) named(before map[hostProgram]string) map[hostProgram]bool {
	said := map[hostProgram]bool{}
	for _, line := range p.impact {
		if match := onHostsLine.FindStringSubmatch(line); match != nil && watchedPrograms[match[1]] != "" {
			for name := range strings.SplitSeq(match[2], ", ") {
				said[hostProgram{name, match[1]}] = true
			}
		}
		removal, roll := removalLine.FindStringSubmatch(line), rollLine.FindStringSubmatch(line)
		for running := range before {
			if removal != nil && slices.Contains(strings.Split(removal[1], ", "), running.host) ||
				roll != nil && roll[1] == running.program {
				said[running] = true
			}
		}
	}
	return said
}

// followsFrom reports whether a process may change as a result of what the plan has named.
// A leader restarts with its own API server, and a new node gets the DaemonSets' pods.
func followsFrom(p hostProgram, said map[hostProgram]bool, before map[hostProgram]string) bool {
	switch p.program {
	case "kube-controller-manager", "kube-scheduler":
		return said[hostProgram{p.host, "kube-apiserver"}]
	case "kube-proxy", "kube-router":
		return before[p] == "" && said[hostProgram{p.host, "kubelet"}]
	}
	return false
}

// applyAsPlanned plans and applies, and holds the plan's impact to the processes that have changed, and to the drains.
func (w *workspace) applyAsPlanned(t *testing.T, names []string, wanted ...string) impactPlan {
	t.Helper()
	before, plan := processIDs(t, names), w.planImpact(t)
	for _, line := range wanted {
		assert.Check(t, slices.Contains(plan.impact, line), "impact lacks %q: %q", line, plan.impact)
	}
	progress := w.repair(t)
	after, said := processIDs(t, names), plan.named(before)
	all := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
	for _, p := range slices.AppendSeq(all, maps.Keys(said)) {
		if changed := before[p] != after[p]; changed != said[p] && (said[p] || !followsFrom(p, said, before)) {
			t.Errorf("%s on %s was %q and is %q, and the plan said %q",
				p.program, p.host, before[p], after[p], plan.impact)
		}
	}
	for _, name := range names {
		planned := slices.ContainsFunc(plan.impact, regexp.MustCompile(`^drain .*\b`+name+`\b`).MatchString)
		assert.Check(t, planned == strings.Contains(progress, name+": drain"), "the drain of %s: %q", name, plan.impact)
	}
	return plan
}

// TestFullImpact holds what plans say to what their applies do, in both directions.
func TestFullImpact(t *testing.T) {
	all := useHosts(t, "h1", "h2", "h3", "h4", "h5")
	const (
		apiRestarts = "restart kube-apiserver on h1, h2, h3, one at a time; the API stays up"
		files       = "files {\nname = \"notes\"\nsource = \"notes.txt\"\n}\n"
		plane       = "slipway_control_plane.main"
	)
	config := fiveHosts()
	config.workers, config.kubernetes, config.plane = hosts("h4"), "1.33.4", files
	config.more = "locals { cluster = slipway_node_pool.workers.ref }\n" + helmRelease("web", "impact", "")
	w := newWorkspace(t, config)
	w.copyCharts(t)
	w.put(t, "notes.txt", "one\n")
	w.change(t, config)
	change := func(t *testing.T, wanted ...string) impactPlan {
		t.Helper()
		w.write(t, config)
		return w.applyAsPlanned(t, all, wanted...)
	}

	step(t, "a label disrupts nothing", func(t *testing.T) {
		config.pool = `labels = { tier = "web" }` + "\n"
		plan := change(t)
		assert.Check(t, len(plan.impact) == 0, "%q", plan.impact)
		plan.expectShort(t, 20)
	})
	step(t, "an API flag restarts the API servers, in a short plan", func(t *testing.T) {
		config.plane = files + `extra_args { api_server = { event-ttl = "2h" } }`
		const leader = "kubectl -n kube-system get lease kube-controller-manager -o jsonpath='{.spec.holderIdentity}'"
		name, _, _ := strings.Cut(on(t, "h1", leader), "_")
		before := on(t, name, "pidof kube-controller-manager")
		plan := change(t, apiRestarts)
		assert.Check(
			t,
			on(t, name, "pidof kube-controller-manager") != before,
			"the leader has outlived its API server",
		)
		assert.Check(t, slices.Equal(plan.updated, []string{plane}), "%q", plan.updated)
		plan.expectShort(t, 25)
	})
	step(t, "an edited source is a change, and no drift", func(t *testing.T) {
		w.put(t, "notes.txt", "two\n")
		plan := change(t, apiRestarts)
		contains(t, plan.text, "~ source_digests")
		lacks(t, "the plan", plan.text, "differs from what is declared")
	})
	step(t, "maintenance updates only its own resource", func(t *testing.T) {
		away := func(text string) hcl {
			head, tail, _ := strings.Cut(text, `resource "slipway_control_plane"`)
			entry := `h2 = { address = "` + address("h2") + `", `
			return hcl(head + `resource "slipway_control_plane"` +
				strings.Replace(tail, entry, entry+"maintenance = true", 1))
		}
		w.write(t, away(config.String()))
		plan := w.applyAsPlanned(t, all)
		assert.Check(t, slices.Equal(plan.updated, []string{plane}), "%q", plan.updated)
		assert.Check(t, len(plan.impact) == 0, "%q", plan.impact)
		plan.expectShort(t, 35)
		plan = change(t)
		assert.Check(t, slices.Equal(plan.updated, []string{plane}), "%q", plan.updated)
	})
	step(t, "a worker joins, and one in maintenance gets what it has missed afterwards", func(t *testing.T) {
		config.host, config.workers = map[string]string{"h4": "maintenance = true"}, hosts("h4 h5")
		config.pool += "kubelet { max_pods = 50 }\n"
		change(t, "start kubelet on h5")
		config.host = nil
		change(t, "restart kubelet on h4")
	})
	step(t, "a setting restarts only its program", func(t *testing.T) {
		config.etcd = `log_level = "warn"`
		config.pool = strings.Replace(config.pool, "max_pods = 50", "max_pods = 60", 1)
		change(t, "restart etcd on h1, h2, h3, one at a time; etcd keeps its quorum",
			"restart kubelet on h4, h5, one at a time")
	})
	step(t, "repairs say what they start and restart", func(t *testing.T) {
		on(t, "h1", "rm /etc/kubernetes/admin.conf")
		on(t, "h2", "rm /etc/kubernetes/scheduler.conf")
		on(t, "h3", "systemctl stop etcd")
		on(t, "h4", "echo '# mine' >>/etc/containerd/config.toml; systemctl restart containerd")
		on(t, "h5", "echo '# mine' >>/var/lib/kubelet/config.yaml")
		change(t, "restart kube-scheduler on h2", "start etcd on h3", "restart containerd on h4")
	})
	step(t, "an upgrade drains and restarts", func(t *testing.T) {
		config.kubernetes = "1.34.3"
		change(t, apiRestarts, "drain h4, h5, one at a time", "roll DaemonSet kube-proxy", "roll Deployment coredns")
	})
	step(t, "a worker leaves", func(t *testing.T) {
		config.workers = hosts("h4")
		change(t, "drain h5", "remove h5")
	})
	contains(t, w.must(t, "plan", "-destroy"), "Impact of destroying", "remove etcd on h1, h2, h3, all at once")
}
