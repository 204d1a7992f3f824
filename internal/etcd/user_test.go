package etcd

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// etcd reads its key at each handshake. To take it from all members at once would stop the cluster.
func TestAMemberThatRunsAsTheUserKeepsItsKeyUntilItsRestart(t *testing.T) {
	const id = 999
	s := recorded()
	hardened := s.spec
	hardened.Hardened = true
	for _, member := range hosts(trio...) {
		unit := hardened.service(member).Files[0]
		s.write(member.Name, unit)
		edit(s.on(member.Name).Units, store.Unit, func(u *host.Unit) { u.Loaded[unit.Path] = "the hardened unit's" })
		edit(s.on(member.Name).Files, memberKeyPath, func(f *host.ObservedFile) { f.UID = id })
		s.status(member.Name, func(st *Status) { st.UserID = new(id) })
	}
	plan := s.compare()
	for _, finding := range plan.Findings {
		assert.Check(t, !strings.Contains(finding.Text, memberKeyPath), finding.Line())
	}
	assert.DeepEqual(t, stagesOf(plan), lines(stage(StepRestart, "h1")))
}
