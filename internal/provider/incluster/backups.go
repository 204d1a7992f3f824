package incluster

import (
	"cmp"
	"os"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/slipway/terraform-provider-slipway/internal/apps"
	"github.com/slipway/terraform-provider-slipway/internal/etcd"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
	"github.com/slipway/terraform-provider-slipway/internal/snapshot"
	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

// backupsModel holds the backup and restore blocks of a resource that has an etcd in pods.
type backupsModel struct {
	Backup  *backupModel `tfsdk:"backup"`
	Restore restoreModel `tfsdk:"restore"`
}

type backupModel struct {
	Interval     string `tfsdk:"interval"`
	Keep         int64  `tfsdk:"keep"`
	AfterCommand string `tfsdk:"after_command"`
	AfterImage   string `tfsdk:"after_image"`
	AfterSecret  string `tfsdk:"after_secret"`
}

type restoreModel struct {
	ID       string `tfsdk:"id"`
	Snapshot string `tfsdk:"snapshot"`
	Claim    string `tfsdk:"claim"`
}

func backupBlock() schema.SingleNestedBlock {
	needsCommand := stringvalidator.AlsoRequires(path.MatchRelative().AtParent().AtName("after_command"))
	return schema.SingleNestedBlock{
		MarkdownDescription: "Has a CronJob for each etcd member save and verify snapshots, " +
			"in a claim that is like those of `storage`. A failing or overdue backup is drift.",
		Attributes: map[string]schema.Attribute{
			"interval": field.String(
				"The time between snapshots. Default: `24h`.",
				check.DurationBetween("1m", "744h"),
			),
			"keep": field.IntBetween("How many each member keeps. Default: 7.", 1, 10000),
			"after_command": field.String("A script for `sh -e`, run after each snapshot, whose path is in " +
				"`$SNAPSHOT`. Use it to ship the file. It is stored in state, so put credentials in `after_secret`."),
			"after_image": field.String("The image in which that runs. Default: BusyBox.", checkImage, needsCommand),
			"after_secret": field.String("A Secret in the same namespace, whose keys it gets as variables.",
				check.DNSName, needsCommand),
		},
	}
}

func restoreBlock() schema.SingleNestedBlock {
	return schema.SingleNestedBlock{
		MarkdownDescription: "Takes its etcd back to a snapshot, once, in the apply whose plan shows `id` changing.",
		Attributes: map[string]schema.Attribute{
			"id": field.String(
				required+"Any word that has not been used for a restore of this etcd.",
				check.Word,
			),
			"snapshot": field.String(required+"The snapshot's file.", check.Filled),
			"claim": field.String("The claim of the backups that has a file of that name. "+
				"Default: `snapshot` is a path on the machine that runs Terraform.", check.DNSName),
		},
	}
}

func validateBackups(config adapter.Attributes, diags *diag.Diagnostics) {
	requireIn("restore", restoreBlock(), config, diags)
}

func (m backupsModel) schedule() *apps.BackupSchedule {
	const defaultInterval, defaultKeep = "24h", 7
	b := m.Backup
	if b == nil {
		return nil
	}
	return &apps.BackupSchedule{
		Interval:     check.ParsedDuration(cmp.Or(b.Interval, defaultInterval)),
		Keep:         int(cmp.Or(b.Keep, defaultKeep)),
		AfterCommand: strings.ReplaceAll(b.AfterCommand, "\r\n", "\n"),
		AfterImage:   b.AfterImage,
		AfterSecret:  b.AfterSecret,
	}
}

// restoreAfter is nil unless the block has another ID than the stored one.
func (m backupsModel) restoreAfter(before backupsModel) *apps.Restore {
	r := m.Restore
	if !etcd.IsNewRestore(r.ID, before.Restore.ID) {
		return nil
	}
	if r.Claim == "" {
		r.Snapshot = textfile.Path(r.Snapshot)
	}
	confirmed := os.Getenv(snapshot.ConfirmRestoreVariable) == r.ID
	return &apps.Restore{ID: r.ID, Snapshot: r.Snapshot, Claim: r.Claim, Confirmed: confirmed}
}

func warnOfRestore(title string, backups apps.Backups, diags *diag.Diagnostics) {
	if backups.Restore != nil && !diags.HasError() {
		diags.AddAttributeWarning(path.Root("restore"), "This apply restores a snapshot",
			"It stops "+title+", moves the data of its etcd aside, and takes it back to "+backups.Restore.String()+
				". If the cluster records this id as done already, nothing is restored.")
	}
}
