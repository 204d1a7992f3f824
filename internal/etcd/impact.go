package etcd

import (
	"encoding/json"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Baseline is what the impact of a change depends on, besides the settings. It is from the last observation.
type Baseline struct {
	// HoldsKeys is set when a control plane keeps its keys in the cluster, so that a leaving member's copy is deleted.
	HoldsKeys bool `json:"holds_keys,omitempty"`
	// Unreachable names the hosts that did not answer.
	Unreachable []string `json:"unreachable,omitempty"`
}

// Baseline returns a Baseline as JSON.
func (c *Cluster) Baseline(o Observed) json.RawMessage {
	d := c.diff(o)
	baseline := Baseline{HoldsKeys: d.controlPlaneRecord != nil && d.controlPlaneRecord.CA != ""}
	for _, m := range d.where(func(m *member) bool { return m.Down != nil && !m.Maintenance }) {
		baseline.Unreachable = append(baseline.Unreachable, m.Name)
	}
	encoded, _ := json.Marshal(baseline) // Strings always encode.
	return encoded
}

// ChangeImpact says what an edit of the settings or of the members disrupts. It looks at no host.
// In a create there are no stored members.
func ChangeImpact(stored, wanted Spec, from, to []host.Spec, baseline Baseline) (impacts []converge.Impact) {
	restoring, staying := wanted.Restore != nil, host.Staying(from, to)
	if restoring {
		impacts = wanted.restoreImpact(host.Names(staying))
	}
	for _, m := range staying {
		otherSecrets := stored.SecretEnvVersion != wanted.SecretEnvVersion
		if (otherSecrets || wanted.service(m).NeedsRestartAfter(stored.service(m))) && !restoring {
			impacts = append(impacts, restartImpact(m.Name, len(to))...)
		}
	}
	if len(from) > 0 && !restoring {
		impacts = append(impacts, rotationImpact(stored.Rotation, wanted.Rotation, to)...)
	}
	for _, name := range host.Names(host.Without(to, from)) {
		start := startImpact(name)
		if len(from) > 0 && !restoring {
			start.AtOnce = 1
		}
		impacts = append(impacts, start)
	}
	for _, name := range host.Names(host.Without(from, to)) {
		impacts = append(impacts, removeImpact(name))
		switch {
		case slices.Contains(baseline.Unreachable, name):
		case baseline.HoldsKeys && !restoring:
			impacts = append(impacts, wanted.deleteCopyImpact(name))
		default:
			impacts = append(impacts, wanted.moveDataImpact(name))
		}
	}
	return converge.MergeImpacts(impacts)
}

// DestroyImpact says what the end of the cluster disrupts.
func DestroyImpact(spec Spec, members []host.Spec) (impacts []converge.Impact) {
	for _, name := range host.Names(members) {
		impacts = append(impacts, spec.destroyImpact(name)...)
	}
	return impacts
}

func (s Spec) destroyImpact(name string) []converge.Impact {
	return []converge.Impact{{Kind: converge.Remove, Object: store.Unit, Host: name}, s.moveDataImpact(name)}
}

func startImpact(name string) converge.Impact {
	return converge.Impact{Kind: converge.Start, Object: store.Unit, Host: name}
}

// restartImpact is that of a healthy member's turn to restart, in a cluster of that many members.
func restartImpact(name string, members int) []converge.Impact {
	restart := converge.Impact{Kind: converge.Restart, Object: store.Unit, Host: name, AtOnce: 1}
	if quorum(members) < members {
		restart.Note = "etcd keeps its quorum"
		return []converge.Impact{restart}
	}
	const note = "with fewer than three members, it and any API on it are down while one restarts"
	return []converge.Impact{restart, {Kind: converge.Interrupt, Object: store.Unit, Note: note}}
}

func removeImpact(name string) converge.Impact {
	return converge.Impact{Kind: converge.Remove, Object: store.Unit, Host: name, AtOnce: 1}
}

func (s Spec) moveDataImpact(name string) converge.Impact {
	return converge.Impact{Kind: converge.Move, Object: s.DataDir, Host: name, Note: "the data is kept beside it"}
}

func (s Spec) deleteCopyImpact(name string) converge.Impact {
	const note = "the members that stay are first proved to have the data"
	return converge.Impact{Kind: converge.Delete, Object: s.DataDir, Host: name, AtOnce: 1, Note: note}
}

// restoreImpact is that of a restore on members that have data.
func (s Spec) restoreImpact(members []string) []converge.Impact {
	const lost = "what was written since is lost"
	impacts := []converge.Impact{{Kind: converge.Restore, Object: "etcd from " + s.Restore.String(), Note: lost}}
	if len(members) > 0 {
		const note = "it and any API on it are down during the restore"
		impacts = append(impacts, converge.Impact{Kind: converge.Interrupt, Object: store.Unit, Note: note})
	}
	for _, name := range members {
		restart := converge.Impact{Kind: converge.Restart, Object: store.Unit, Host: name}
		impacts = append(impacts, restart, s.moveDataImpact(name))
	}
	return impacts
}

// memberChangeImpact is that of all changes to the member list, of which a plan holds only the next.
func (d *diff) memberChangeImpact() (impacts []converge.Impact) {
	if d.changeBlocker != nil {
		return nil
	}
	for _, m := range d.members {
		switch {
		case m.Leaving && (m.Usable || m.peer != nil):
			impacts = append(impacts, removeImpact(m.Name))
		case !d.mustJoin(m) || d.alarmed(alarmCorrupt) != nil:
		case m.Joining:
			impacts = append(impacts, startImpact(m.Name))
		default:
			const note = "it joins again, and gets its data from the others"
			impacts = append(impacts,
				converge.Impact{Kind: converge.Replace, Object: store.Unit, Host: m.Name, AtOnce: 1, Note: note})
			if m.HasWAL && m.peer == nil {
				impacts = append(impacts, d.spec.moveDataImpact(m.Name))
			}
		}
	}
	return impacts
}

// outdatedImpact is that of restarting each member that runs with other files or another version than it should.
// That includes those whose health is not known until an earlier phase has done its work.
func (d *diff) outdatedImpact() (impacts []converge.Impact) {
	if d.alarmed(alarmCorrupt) != nil || !d.expectsQuorum() {
		return nil
	}
	for _, m := range d.members {
		if m.stays() && m.owned && m.running() && m.serviceRepair.Restart && !d.mustJoin(m) {
			impacts = append(impacts, restartImpact(m.Name, len(d.Hosts))...)
		}
	}
	return impacts
}
