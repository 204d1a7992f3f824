package host

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestAHostInMaintenanceIsDownThoughItsOtherRoleWasAsked(t *testing.T) {
	member := Spec{Name: "h2", Address: "192.0.2.2"}
	server := member
	server.Maintenance = true
	snapshots := Snapshots{member.Route(): {}}

	assert.Assert(t, snapshots.Of(member).Down == nil)
	assert.DeepEqual(t, snapshots.Of(server).Down, &Outage{Text: "in maintenance"})
}
