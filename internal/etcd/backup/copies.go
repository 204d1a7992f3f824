package backup

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Copies are the snapshots and the moved-aside data on a member that hold a control plane's keys.
type Copies struct {
	// ID is that in the control plane's record, by which its copies are recognised.
	ID         string
	DataDir    string
	BackupDirs []string
}

func (c Copies) call(function string) host.Script {
	return host.Script(host.Render(templates, "copies.sh", c)) + host.Call(function)
}

// Delete is a script that deletes the copies.
func (c Copies) Delete() host.Script { return c.call("delete_copies") }

// HandOver copies to a member that stays the snapshots that only a leaving one has.
func (c Copies) HandOver(ctx context.Context, leaving, staying host.Host) error {
	offered, err := c.list(ctx, leaving)
	if err != nil || len(offered) == 0 {
		return err
	}
	kept, err := c.list(ctx, staying)
	if err != nil {
		return err
	}
	// The newest go first, so that after an interruption the older ones still count as missing.
	for _, file := range slices.Backward(missingHistory(offered, kept)) {
		content := leaving.Open(ctx, file.Path)
		_, err := staying.ChangeFrom(ctx, host.Script(host.Render(templates, "receive-snapshot.sh", file)), content)
		_ = content.Close() // It only ends the reading.
		if err != nil {
			return fmt.Errorf("copy %s to %s: %w", file.Path, staying.Name, err)
		}
	}
	return nil
}

// storedSnapshot is a snapshot's file on a member.
type storedSnapshot struct {
	Path string
	Size int64
}

// name is the same for the copies of one snapshot. Moved-aside data is always in a file called db.
func (s storedSnapshot) name() string {
	if path.Base(s.Path) == "db" {
		return s.Path
	}
	return path.Base(s.Path)
}

func (c Copies) list(ctx context.Context, member host.Host) ([]storedSnapshot, error) {
	out, err := member.Run(ctx, c.call("snapshots"))
	if err != nil {
		return nil, fmt.Errorf("list the snapshots on %s: %w", member.Name, err)
	}
	var snapshots []storedSnapshot
	for line := range strings.Lines(out) {
		sizeText, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		size, _ := strconv.ParseInt(sizeText, 10, 64)
		snapshots = append(snapshots, storedSnapshot{Path: file, Size: size})
	}
	return snapshots, nil
}

// missingHistory picks the offered snapshots that have no equal among the kept ones: those from before an upgrade or
// a restore, and the timer's from outside the time that the kept ones cover.
func missingHistory(offered, kept []storedSnapshot) []storedSnapshot {
	var names, timed []string
	for _, file := range kept {
		names = append(names, file.name())
		if strings.HasPrefix(file.name(), "etcd-") {
			timed = append(timed, file.name())
		}
	}
	return slices.DeleteFunc(slices.Clone(offered), func(file storedSnapshot) bool {
		covered := timed != nil && slices.Min(timed) <= file.name() && file.name() <= slices.Max(timed)
		return covered || slices.Contains(names, file.name())
	})
}
