package backup

import (
	"path"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"

	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
)

func TestFilesMatchTheirGoldenCopies(t *testing.T) {
	const ship = `cp "$SNAPSHOT" /mnt/backups/`
	spec := Spec{Interval: 6 * time.Hour, Directory: store.DefaultBackupDir, Keep: 7, AfterCommand: ship}
	for _, file := range spec.Files(2379, true) {
		golden.Assert(t, file.Content, path.Base(file.Path)+".golden")
	}
	golden.Assert(t, spec.Files(2379, false)[1].Content, "etcd-backup-unchecked.sh.golden")
}

func TestALeavingMemberHandsOverTheHistoryThatOnlyItHas(t *testing.T) {
	files := func(names ...string) (snapshots []storedSnapshot) {
		for _, name := range names {
			snapshots = append(snapshots, storedSnapshot{Path: "/backups/" + name})
		}
		return snapshots
	}
	const aside, otherAside = "aside-0101Z/member/snap/db", "aside-0102Z/member/snap/db"
	offered := files(aside, "etcd-0101Z.db", "etcd-0104Z.db", "etcd-0106Z.db", "before-etcd-3.6-0102Z.db",
		"before-restore-0103Z.db")
	got := missingHistory(offered, files(otherAside, "etcd-0103Z.db", "etcd-0105Z.db", "before-restore-0103Z.db"))
	assert.DeepEqual(t, got, files(aside, "etcd-0101Z.db", "etcd-0106Z.db", "before-etcd-3.6-0102Z.db"))
}
