package etcd

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

// seedRapid makes runs repeatable. To explore further, pass, say, -rapid.seed=2 -rapid.checks=5000.
func seedRapid(t *testing.T) {
	t.Helper()
	defaults := map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true", "rapid.shrinktime": "5s"}
	flag.Visit(func(given *flag.Flag) { delete(defaults, given.Name) })
	for name, value := range defaults {
		assert.NilError(t, flag.Set(name, value))
	}
}

func TestQuorumSurvivesEditsFailuresAndKills(t *testing.T) {
	seedRapid(t)
	like := recorded().on("h1")
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]int{3, 1, 5}).Draw(t, "size")
		o := &operator{model: newModel(t), like: like, members: slices.Clone(machineNames[:size]), spec: exampleSpec()}
		o.tryApply()
		o.settle()
		for range rapid.IntRange(1, 4).Draw(t, "rounds") {
			o.edit()
			for range rapid.IntRange(1, 3).Draw(t, "attempts") {
				for range rapid.IntRange(0, 2).Draw(t, "failures") {
					o.fail()
				}
				o.tryApply()
			}
			o.settle()
		}
	})
}

// operator edits the configuration and runs Terraform, which stores only what an apply reached.
type operator struct {
	*model
	like              host.Snapshot
	members, stored   []string
	spec              Spec
	hostConfigChanged bool
	abandon           bool
}

func (o *operator) edit() {
	spare := slices.DeleteFunc(slices.Clone(machineNames), func(name string) bool {
		return slices.Contains(o.members, name) || o.machines[name].marker != nil
	})
	o.abandon = rapid.Bool().Draw(o.t, "abandon")
	edits := rapid.SampledFrom([]string{"remove", "add", "replace", "settings", "version", "restore"})
	for _, kind := range rapid.SliceOfN(edits, 1, 2).Draw(o.t, "edits") {
		if (kind == "add" || kind == "replace") && len(spare) > 0 {
			o.members, spare = append(o.members, spare[0]), spare[1:]
		}
		switch kind {
		case "remove", "replace":
			if len(o.members) > 1 {
				i := rapid.IntRange(0, len(o.members)-1).Draw(o.t, "leaving")
				o.members = slices.Delete(o.members, i, i+1)
			}
		case "settings":
			o.spec.MetricsPort++
			o.hostConfigChanged = true
		case "version":
			o.spec.Version.Patch++
			o.hostConfigChanged = true
		case "restore":
			o.askRestore()
		}
	}
}

func (o *operator) askRestore() {
	o.spec.Restore, o.hostConfigChanged = &Restore{
		ID:       fmt.Sprint("restore-", len(o.clusterMarker.Restores)),
		Snapshot: "snapshot.db",
	}, true
}

func (o *operator) fail() {
	h := o.machines[rapid.SampledFrom(slices.Concat(o.stored, o.members)).Draw(o.t, "victim")]
	// rapid favours the first few, and only a member that cannot be started puts the gates to the test.
	failures := []string{
		"power off",
		"maintenance",
		"stop",
		"lose data",
		"lose data and run on",
		"hang",
		"remove by hand",
	}
	switch failure := rapid.SampledFrom(failures).Draw(o.t, "failure"); failure {
	case "stop":
		h.stop()
	case "power off", "maintenance":
		h.stop()
		h.off, h.maintenance = true, failure == "maintenance"
	case "lose data":
		h.stop()
		h.log = nil
	case "lose data and run on":
		h.log = nil
	case "hang":
		h.hung = h.process != nil
	case "remove by hand":
		if voters, _ := o.count(o.voting); o.hasQuorum() && voters > 1 {
			o.removePeer(h.name)
		}
	}
}

func (o *operator) tryApply() {
	actionsLeft := -1
	if rapid.Bool().Draw(o.t, "kill") {
		actionsLeft = rapid.IntRange(0, 24).Draw(o.t, "after")
	}
	_, err := o.apply(actionsLeft)
	o.t.Logf("apply: %v", err)
}

func (o *operator) apply(actionsLeft int) (converge.Plan, error) {
	declared := inventory.Inventory{
		Role:              host.RoleEtcd,
		Kind:              Kind,
		Name:              "prod",
		ID:                "id",
		Owner:             "owner",
		Hosts:             hosts(o.members...),
		Stored:            hosts(o.stored...),
		HostConfigChanged: o.hostConfigChanged,
		Declared:          func(string) inventory.Declaration { return nil },
	}
	for i, spec := range declared.Hosts {
		declared.Hosts[i].Maintenance = o.machines[spec.Name].maintenance
	}
	if o.abandon {
		for _, spec := range declared.Leaving() {
			declared.Abandoned = append(declared.Abandoned, spec.Address)
		}
	}
	token := fmt.Sprint("after ", o.clusterMarker.Token)
	system := &simulation{
		model:   o.model,
		like:    o.like,
		cluster: &Cluster{inventory: declared, spec: o.spec, freshCA: authorityOf(token).pair, freshToken: token},
	}
	o.actionsLeft = actionsLeft
	// Approval has tests of its own; here the operator agrees to everything.
	_, plan, err := converge.Run(o.t.Context(), system, converge.Options{Name: "prod", Edited: machineNames})
	// Without quorum, nothing tells that a member was removed by hand, and so starts in vain.
	if _, stuck := errors.AsType[*converge.StuckError](err); stuck && o.hasQuorum() {
		o.t.Fatalf("the apply goes round in circles: %v", err)
	}
	for _, f := range plan.WithSeverity(converge.Refusal, converge.Unrepairable) {
		if f.Next == "" {
			o.t.Fatalf("%q does not say what to do", f.Line())
		}
	}
	if err == nil {
		o.stored, o.hostConfigChanged, o.spec.Restore = slices.Clone(o.members), false, nil
	}
	return plan, err
}

// settle switches the hosts on again. The same command must then finish the job, unless most of the data is gone:
// then it must not claim success, and a restore must work.
func (o *operator) settle() {
	for _, name := range slices.Concat(o.members, o.stored) {
		if h := o.machines[name]; h.off {
			h.off, h.maintenance = false, false
			o.start(h)
		}
	}
	// Without quorum the member list is unknown, so a first apply may wait in vain for a host that is no voter.
	// It then fails before it gets to a member that hangs, which the operator restarts.
	plan, err := o.apply(-1)
	if _, refused := errors.AsType[*converge.RefusedError](err); err != nil && !refused {
		for _, name := range machineNames {
			if h := o.machines[name]; h.hung {
				o.start(h)
			}
		}
		plan, err = o.apply(-1)
	}
	if !o.recoverable() {
		if err == nil && len(plan.WithSeverity(converge.Unrepairable)) == 0 {
			o.t.Fatalf("most of the data is gone, and the apply does not say so")
		}
		o.askRestore()
		plan, err = o.apply(-1)
	}
	if err != nil || len(plan.Lines()) > 0 {
		o.t.Fatalf("does not converge: %v %q", err, plan.Lines())
	}
	if len(o.raft.peers) != len(o.members) {
		o.t.Fatalf("the member list is %+v, want %v", o.raft.peers, o.members)
	}
	for _, name := range o.members {
		h := o.machines[name]
		if !o.voting(h) || h.log == nil || h.loaded.Version != o.spec.Version ||
			h.loaded.MetricsPort != o.spec.MetricsPort {
			o.t.Fatalf("the plan is empty, and yet %s is %+v", name, h)
		}
	}
}
