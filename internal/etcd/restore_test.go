package etcd

import (
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/snapshot"
)

var holdsProd = lines(`WARNING prod: the snapshot snapshot.db holds the control plane "prod", at Kubernetes 1.34.3`)

// restoreSteps are those of a restore of the named members. With a quorum, the present data is saved too.
func restoreSteps(withQuorum bool, names ...string) []string {
	steps := lines(stage(StepUnpack, names...))
	if withQuorum {
		steps = append(steps, stage(StepSnapshotBeforeRestore, "h1"))
	}
	return append(steps, stage(StepStopAPIServers, "prod"), stage(StepStop, names...),
		stage(StepReplaceData, names...))
}

func restoring(change func(*scene)) func(*scene) {
	return func(s *scene) {
		s.askRestore("first")
		change(s)
	}
}

func TestARestoreIsCheckedBeforeAnythingStops(t *testing.T) {
	refused := func(text string) []string { return lines("REFUSAL prod: the snapshot snapshot.db " + text) }
	at := func(version string) func(*scene) {
		return restoring(func(s *scene) { s.Snapshot.Record.Version = compat.MustParse(version) })
	}
	id := recorded().Members[address("h1")].Record.ID
	noControlPlane := refused(`holds no control plane, and "prod" runs on this etcd`)
	inMaintenance := func(s *scene) {
		s.everyStatus(
			func(st *Status) { st.Record.Hosts["h7"] = host.Entry{"address": address("h7"), "maintenance": "true"} },
		)
	}
	check(t, []outcome{
		{
			"a file that is missing",
			restoring(func(s *scene) { s.Snapshot = snapshot.Info{Problem: "does not exist"} }),
			refused("does not exist"),
			nil,
		},
		{"an empty snapshot", restoring(func(s *scene) { s.Snapshot = snapshot.Info{} }),
			refused("holds no data: it was taken before the cluster was in use"), nil},
		{"one without the control plane", restoring(func(s *scene) { s.Snapshot.Record = nil }), noControlPlane, nil},
		{
			"also while etcd is down",
			restoring(func(s *scene) { s.Snapshot.Record = nil; s.wipe(trio...) }),
			noControlPlane,
			nil,
		},
		{
			"one of another cluster",
			restoring(func(s *scene) { s.Snapshot.Record.ID = "other" }),
			refused(`is of another cluster: it holds "prod" with the ID other, and "prod" with the ID ` +
				id + ` runs on this etcd`),
			nil,
		},
		{
			"one of a newer Kubernetes",
			at("1.35.0"),
			refused("was written by Kubernetes 1.35.0, and the control plane is 1.34.3"),
			nil,
		},
		{
			"one that is two minors old",
			at("1.32.0"),
			refused(
				"was written by Kubernetes 1.32.0, and the control plane is 1.34.3, which would skip a minor version",
			),
			nil,
		},
		{
			"but not one from before the last upgrade",
			at("1.33.4"),
			lines(`WARNING prod: the snapshot snapshot.db holds the control plane "prod", at Kubernetes 1.33.4`),
			restoreSteps(true, trio...),
		},
		{
			"one of a newer etcd",
			restoring(func(s *scene) { s.Snapshot.Version.Minor++ }),
			refused("was written by etcd 3.7, and v3.6.17 cannot read it"),
			nil,
		},
		{"one that remembers this id", restoring(func(s *scene) { s.Snapshot.Record.Restore = "first" }),
			refused(`was taken after a restore with the id "first"; this restore needs another id`), nil},
		{
			"a data disk without room",
			restoring(func(s *scene) {
				s.on("h2").Dirs[s.spec.DataDir] = host.Dir{Size: 100 * host.MiB, Free: 21 * host.MiB}
			}),
			append(lines(
				"REFUSAL h2: needs 169 MiB free for /var/lib/etcd, to unpack the snapshot beside the present data",
			),
				holdsProd...),
			nil,
		},
		{
			"a control-plane host in maintenance",
			restoring(inMaintenance),
			append(lines("REFUSAL h7: is in maintenance, and the restore would have to stop its API server"),
				holdsProd...),
			nil,
		},
		{
			"unless it is abandoned",
			restoring(func(s *scene) { inMaintenance(s); s.inventory.Abandoned = lines(address("h7")) }),
			holdsProd,
			restoreSteps(true, trio...),
		},
	})
}

func TestACreateRestoresOnlyWhereTheUserMeansIt(t *testing.T) {
	onNewHosts := func(s *scene) {
		s.bare(trio...)
		s.forget()
		s.askRestore("first")
	}
	steps := lines(stage(StepUnpack, trio...), stage(StepStop, trio...),
		stage(StepReplaceData, trio...))
	check(t, []outcome{
		{
			"a block that was left in is refused",
			onNewHosts,
			append(lines(`REFUSAL prod: is a new resource with a restore block, `+
				`and these hosts know nothing of the restore "first"`),
				holdsProd...),
			nil,
		},
		{"a confirmed one runs", func(s *scene) { onNewHosts(s); s.spec.Restore.Confirmed = true }, holdsProd, steps},
	})
}

func TestAHalfMadeRestoreIsFinishedOrUndone(t *testing.T) {
	reached := func(s *scene, replacing bool, names ...string) {
		s.mark(func(m *inventory.Marker) { m.Restoring = &inventory.Restoring{ID: "first", Replacing: replacing} },
			names...)
	}
	stopped := func(s *scene) { reached(s, false, trio...); s.stop(trio...) }
	onlyFinished := lines(`REFUSAL prod: the restore "first" has begun to replace the data, so it can only be finished`)
	check(t, []outcome{
		{
			"with its block it is finished",
			func(s *scene) { stopped(s); s.askRestore("first") },
			holdsProd,
			restoreSteps(false, trio...),
		},
		{
			"without it, it is undone while no data is replaced",
			stopped,
			lines(`prod: the restore "first" stopped before it replaced any data; ` +
				`apply finishes it if its block is there, and undoes it if not`),
			lines(stage(StepUndoRestore, trio...)),
		},
		{"and refused once any is", func(s *scene) { stopped(s); reached(s, true, "h2") }, onlyFinished, nil},
		{"also when all is, and the apply failed later", func(s *scene) {
			reached(s, true, trio...)
			s.mark(func(m *inventory.Marker) { m.Restores = lines("first") }, trio...)
		}, onlyFinished, nil},
		{"a member that missed only the proof does not hold it open", func(s *scene) {
			reached(s, true, "h3")
			s.mark(func(m *inventory.Marker) { m.Restores = lines("first") }, trio...)
		}, nil, nil},
	})
}

// The state has only h1, and an interrupted apply was replacing it with h2.
func TestAdviceThatCanLoseDataRestsOnWhatTheMembersSay(t *testing.T) {
	for name, given := range map[string]func(*scene){
		"once the new member has joined": func(s *scene) {
			s.status("h1", func(st *Status) {
				st.Peers = slices.DeleteFunc(st.Peers, func(p store.Peer) bool { return p.Name == "h3" })
			})
		},
		"once the old one is cleaned": func(s *scene) {
			s.bare("h1")
			s.write("h1", host.File{Path: leftPath, Content: s.inventory.ID + "\n"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := recorded()
			s.inventory.Hosts, s.inventory.Stored = hosts("h1"), hosts("h1")
			given(s)
			plan := s.compare()
			advice := converge.FormatFindings(plan.Findings)
			assert.Equal(t, len(plan.Findings), 1, advice)
			assert.Assert(t, plan.Idle(), stagesOf(plan))
			assert.Assert(t, strings.Contains(advice, "apply"), advice)
			for _, harmful := range lines("no quorum", "restore", "member remove") {
				assert.Check(t, !strings.Contains(advice, harmful), "the plan says %q:\n%s", harmful, advice)
			}
		})
	}
}
