package etcd

import (
	"slices"
	"testing"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// plannedImpact does as a Terraform plan does: it refreshes what is stored, and adds the impact of the edits.
func (o *operator) plannedImpact(stored Spec) []converge.Impact {
	from, to := hosts(o.stored...), hosts(o.members...)
	refreshed := &Cluster{spec: stored, inventory: inventory.Inventory{
		Role: host.RoleEtcd, Kind: Kind, Name: "prod", ID: "id", Owner: "owner", Hosts: from, Stored: from,
		Declared: func(string) inventory.Declaration { return nil },
	}}
	plan := refreshed.Compare(o.observe(o.like))
	repairs := slices.DeleteFunc(plan.Impacts(), func(impact converge.Impact) bool {
		return impact.Host != "" && !slices.Contains(o.members, impact.Host)
	})
	return converge.MergeImpacts(ChangeImpact(stored, o.spec, from, to, Baseline{}), repairs)
}

func TestImpactNamesTheMembersWhoseProcessChanges(t *testing.T) {
	seedRapid(t)
	like := recorded().on("h1")
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]int{3, 5, 1}).Draw(t, "size")
		o := &operator{model: newModel(t), like: like, members: slices.Clone(machineNames[:size]), spec: exampleSpec()}
		o.settle()
		stored := o.spec
		if rapid.Bool().Draw(t, "edit") {
			o.edit()
		}
		if size > 1 && rapid.Bool().Draw(t, "failure") {
			o.fail()
		}
		for _, h := range o.machines {
			h.off, h.maintenance, h.starts = false, false, 0
		}
		var said, done []string
		for _, impact := range o.plannedImpact(stored) {
			if impact.Object == store.Unit && impact.Host != "" {
				said = append(said, impact.Host)
			}
		}
		before := slices.Clone(o.stored)
		if _, err := o.apply(-1); err != nil {
			t.Skip("a refused apply has no impact to compare")
		}
		for _, name := range machineNames {
			left := slices.Contains(before, name) && o.machines[name].marker == nil
			if o.machines[name].starts > 0 || left {
				done = append(done, name)
			}
		}
		slices.Sort(said)
		if said = slices.Compact(said); !slices.Equal(said, done) {
			t.Fatalf("the plan named %v, and the apply changed %v", said, done)
		}
	})
}

func TestImpactOfRepairs(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scene)
		want   []string
	}{
		"a healthy cluster": {func(*scene) {}, []string{}},
		"two stopped members, which spares the third": {
			func(s *scene) { s.stop("h1", "h2") }, lines("start etcd on h1, h2, all at once"),
		},
		"a member that hangs": {func(s *scene) { s.hang("h2") }, lines("restart etcd on h2")},
		"two outdated members": {
			func(s *scene) { s.outdate("h1"); s.outdate("h3") },
			lines("restart etcd on h1, h3, one at a time; etcd keeps its quorum"),
		},
		"a restart that is held back": {func(s *scene) { s.outdate("h1"); s.cut("h3") }, []string{}},
		"lost data": {
			func(s *scene) { s.wipe("h2") },
			lines("replace etcd on h2; it joins again, and gets its data from the others"),
		},
		"a full database": {
			func(s *scene) { s.alarm(alarmNoSpace) },
			lines("interrupt etcd on h1, h2, h3, one at a time; each pauses while it is defragmented"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := recorded()
			c.change(s)
			plan := s.compare()
			assert.DeepEqual(t, converge.ImpactLines(plan.Impacts()), c.want)
		})
	}
}

func TestImpactSaysWhatBecomesOfALeavingMembersData(t *testing.T) {
	const removal = "remove etcd on h3"
	for _, c := range []struct {
		baseline Baseline
		want     []string
	}{
		{Baseline{}, lines(removal, "move /var/lib/etcd on h3; the data is kept beside it")},
		{Baseline{HoldsKeys: true, Unreachable: lines("h3")}, lines(removal)},
		{
			Baseline{HoldsKeys: true},
			lines("delete /var/lib/etcd on h3; the members that stay are first proved to have the data", removal),
		},
	} {
		impacts := ChangeImpact(exampleSpec(), exampleSpec(), hosts("h1", "h2", "h3"), hosts("h1", "h2"), c.baseline)
		assert.DeepEqual(t, converge.ImpactLines(impacts), c.want)
	}
}
