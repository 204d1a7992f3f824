package etcd

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const (
	// defragmentedPath holds the time of the member's last defragmentation, in seconds since 1970.
	defragmentedPath = "/var/lib/slipway/etcd.defragmented"
	// defragmentationPause keeps a file that grows back between two compactions from being drift in every plan.
	defragmentationPause = 7 * 24 * time.Hour

	defaultQuota = 2 * host.GiB
)

// isFragmented reports whether half of the member's file is free, and that is worth a pause:
// 100 MiB, or a quarter of a small quota.
func (d *diff) isFragmented(m *member) bool {
	quota := int64(defaultQuota)
	if set := d.spec.Tuning.QuotaBackendBytes; set != nil {
		quota = *set
	}
	free := m.FileSize - m.SizeInUse
	seconds, _ := strconv.ParseInt(strings.TrimSpace(m.Files[defragmentedPath].Content), 10, 64)
	wasJustDone := d.now.Sub(time.Unix(seconds, 0)) < defragmentationPause
	// The quota counts the free space too, so a file that is near it cannot wait.
	isNearQuota := m.FileSize > quota*4/5
	isLarge := free >= min(100*host.MiB, quota/4)
	return m.stays() && m.healthy() && isLarge && free >= m.SizeInUse && (!wasJustDone || isNearQuota)
}

// defragmentInTurn plans one member's turn, if the others can serve meanwhile. The leader goes last.
func defragmentInTurn(d *diff) (plan converge.Plan) {
	if d.alarmed(alarmCorrupt) != nil || d.alarmed(alarmNoSpace) != nil {
		return plan // clearAlarms has the say.
	}
	const text = "more than half of etcd's file is free space"
	_, safe := d.canRestartHealthyMember()
	var due []*member
	for _, m := range d.where(d.isFragmented) {
		switch {
		case !compat.IsSafeToDefragment(m.version):
			plan.Report(warning(Fragmented, m.Name, text+", and this version can be corrupted when it is defragmented",
				"upgrade etcd"))
		case m.Dirs[d.spec.DataDir].Free < 2*m.SizeInUse:
			plan.Report(warning(Fragmented, m.Name, text+", and its disk has no room for the copy that would free it",
				"free some space beside "+d.spec.DataDir))
		case !safe && !d.repairsMayAllowRestart():
			plan.Report(warning(Fragmented, m.Name, text+", and it is not paused while another member is down", ""))
		default:
			plan.Report(drift(Fragmented, m.Name, text+"; want it defragmented"))
			plan.Expect(defragmentImpact(m.Name))
			due = append(due, m)
		}
	}
	if safe && len(due) > 0 {
		follower := slices.IndexFunc(due, func(m *member) bool { return !m.Leads })
		plan.Then(defragmentStep(due[max(0, follower)]))
	}
	return plan
}

func defragmentImpact(name string) converge.Impact {
	const note = "each pauses while it is defragmented"
	return converge.Impact{Kind: converge.Interrupt, Object: store.Unit, Host: name, AtOnce: 1, Note: note}
}

func defragmentStep(m *member) converge.Step {
	step := newStep(StepDefragment, m.Name, func(ctx context.Context) error {
		if err := m.client.Defragment(ctx); err != nil {
			return err
		}
		if err := m.client.AwaitHealthy(ctx); err != nil {
			return err
		}
		now := strconv.FormatInt(time.Now().Unix(), 10)
		return m.change(ctx, host.Put(host.File{Path: defragmentedPath, Content: now + "\n", Mode: host.Private}))
	})
	return disruptive(step).WithImpact(defragmentImpact(m.Name))
}
