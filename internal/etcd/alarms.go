package etcd

import (
	"cmp"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

const (
	alarmCorrupt = "CORRUPT"
	alarmNoSpace = "NOSPACE"
)

// alarmed returns a member that reports the alarm, or nil. Any alarm binds the whole cluster.
func (d *diff) alarmed(alarm string) *member {
	return cmp.Or(d.where(func(m *member) bool { return slices.Contains(m.Alarms, alarm) })...)
}

// clearAlarms frees space after a NOSPACE alarm. A CORRUPT alarm is only reported.
func clearAlarms(d *diff) (plan converge.Plan) {
	if m := d.alarmed(alarmCorrupt); m != nil {
		const next = "find the member with etcdctl alarm list, remove it, disarm the alarm and add it again; " +
			"or restore a snapshot"
		finding := refusal(Alarm, m.Name, "etcd has a CORRUPT alarm; want none", next)
		// An apply that only removes members goes ahead, since that is the remedy.
		if !d.HostConfigChanged && len(d.Joining()) == 0 {
			finding.Severity = converge.Unrepairable
		}
		plan.Report(finding)
		return plan
	}
	alarmed, via := d.alarmed(alarmNoSpace), d.healthyMember
	if alarmed == nil {
		return plan
	}
	plan.Report(drift(Alarm, alarmed.Name, "etcd has a NOSPACE alarm, and takes no writes; want none"))
	if via == nil {
		return plan
	}
	plan.Then(newStep(StepCompact, via.Name, via.client.Compact))
	// This pauses each member in turn, even at the cost of the quorum: until it is done, etcd takes no write anyway.
	for _, m := range d.where(func(m *member) bool { return m.stays() && m.healthy() }) {
		plan.Then(disruptive(newStep(StepDefragment, m.Name, m.client.Defragment)).WithImpact(defragmentImpact(m.Name)))
	}
	disarm := newStep(StepDisarm, via.Name, via.client.DisarmAlarms)
	plan.Then(withAdvice("raise quota_backend_bytes, or delete keys", disarm))
	return plan
}
