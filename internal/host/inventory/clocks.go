package inventory

import (
	"slices"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

const (
	mostClockSpread = 30 * time.Second
	// mostClockDrift is for installed hosts. It leaves room for a reading that a busy machine has delayed.
	mostClockDrift = time.Minute
	// mostClockOffset is well inside the hour by which new certificates are backdated.
	mostClockOffset = 30 * time.Minute

	setClocks = "set the clocks, with NTP"
)

// clock compares a new host with the machine that runs Terraform. CheckClocks does that for installed ones.
func (c Check) clock() []converge.Finding {
	if c.Installed || c.Facts.ClockOffset.Abs() <= mostClockOffset {
		return nil
	}
	return []converge.Finding{c.Fault("set both clocks, with NTP",
		"its clock is more than %s from that of the machine that runs Terraform", mostClockOffset)}
}

// CheckClocks compares the clock of each of the named resource's hosts with the median of all that are given.
func CheckClocks(resource string, hosts []HostState) []converge.Finding {
	hosts = answering(hosts)
	if len(hosts) == 0 {
		return nil
	}
	var offsets []time.Duration
	for _, h := range hosts {
		offsets = append(offsets, h.Facts.ClockOffset)
	}
	slices.Sort(offsets)
	// An even number of hosts has two middle clocks. The one that is nearer to Terraform's counts as right.
	low, high := offsets[(len(offsets)-1)/2], offsets[len(offsets)/2]
	median := low
	if high.Abs() < low.Abs() {
		median = high
	}
	var plan converge.Plan
	for _, h := range hosts {
		offset := h.Facts.ClockOffset
		// A new host is compared with both, so that it is never compared only with itself.
		apart := max((offset - low).Abs(), (offset - high).Abs())
		switch {
		case h.Joining && apart > mostClockSpread:
			plan.Report(h.Refuse(setClocks, "its clock is about %s from the other hosts'; at most %s is allowed",
				apart.Round(10*time.Second), mostClockSpread))
		case h.isInstalled() && (offset-median).Abs() > mostClockDrift:
			plan.Note(h.Name, converge.Unrepairable, setClocks,
				"its clock is more than %s from the other hosts'", mostClockDrift)
		}
	}
	if median.Abs() > mostClockOffset && slices.ContainsFunc(hosts, HostState.isInstalled) {
		plan.Note(resource, converge.Unrepairable, setClocks,
			"its hosts' clocks are more than %s from that of the machine that runs Terraform", mostClockOffset)
	}
	return plan.Findings
}

func (s HostState) isInstalled() bool { return s.Marker != nil && !s.Leaving }
