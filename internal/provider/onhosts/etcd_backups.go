package onhosts

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/slipway/terraform-provider-slipway/internal/etcd"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/backup"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
	"github.com/slipway/terraform-provider-slipway/internal/snapshot"
	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

type backupModel struct {
	Interval             string   `tfsdk:"interval"`
	Directory            string   `tfsdk:"directory"`
	Keep                 int64    `tfsdk:"keep"`
	AfterCommand         string   `tfsdk:"after_command"`
	SecretCommand        string   `tfsdk:"after_command_wo"`
	SecretCommandVersion int64    `tfsdk:"after_command_wo_version"`
	EncryptTo            []string `tfsdk:"encrypt_to"`
	ShipUnsealed         bool     `tfsdk:"ship_unsealed"`
}

type restoreModel struct {
	ID           string `tfsdk:"id"`
	Snapshot     string `tfsdk:"snapshot"`
	Host         string `tfsdk:"host"`
	Identity     string `tfsdk:"identity_wo"`
	IdentityPath string `tfsdk:"identity_path"`
}

func backupBlock() schema.SingleNestedBlock {
	return schema.SingleNestedBlock{
		MarkdownDescription: "Has every member save and verify snapshots on a timer. " +
			"A failing or overdue backup is drift.",
		Attributes: map[string]schema.Attribute{
			"interval": field.String("The time between snapshots. Default: `24h`.",
				check.DurationBetween("10s", "744h")),
			"directory": field.String("Where they go. Default: `"+store.DefaultBackupDir+"`.",
				check.NotTemporary, check.Folder),
			"keep": field.IntBetween("How many each member keeps. Default: 7.", 1, 10000),
			"encrypt_to": field.ListOf("Recipients of age, as `age1...`. Every snapshot is then sealed, "+
				"and only their identities open it.",
				check.String(snapshot.CheckRecipient), listvalidator.SizeAtLeast(1)),
			"after_command": field.String("A script for `sh -e`, run as root for each snapshot, "+
				"whose path is in `$SNAPSHOT`. Use it to ship the file. It is stored in state.",
				stringvalidator.ConflictsWith(field.Sibling("after_command_wo"))),
			"after_command_wo": field.WriteOnly("The same, for a script that holds a secret.",
				check.Filled, stringvalidator.AlsoRequires(field.Sibling("after_command_wo_version"))),
			"after_command_wo_version": field.VersionOf("after_command_wo"),
			"ship_unsealed": field.Bool("Allow a command after each snapshot without `encrypt_to`. " +
				"Whoever reads such a snapshot has the cluster's keys."),
		},
	}
}

func restoreBlock() schema.SingleNestedBlock {
	return schema.SingleNestedBlock{
		MarkdownDescription: "Takes the cluster back to a snapshot, once, in the apply whose plan shows `id` changing.",
		Attributes: map[string]schema.Attribute{
			"id": field.String("Any word that has not been used for a restore of this cluster. Required.",
				check.Word),
			"snapshot": field.String("The snapshot's file, sealed or not. Required.", check.Filled),
			"host":     field.String("The member that has the file. Default: the machine that runs Terraform."),
			"identity_wo": field.WriteOnly("The age identity that opens a sealed snapshot. No host gets it.",
				check.Parses(snapshot.ParseIdentities), stringvalidator.ConflictsWith(field.Sibling("identity_path"))),
			"identity_path": field.String("A local file with that identity, as `age-keygen` writes it.", check.Filled),
		},
	}
}

func (b *backupModel) spec() *backup.Spec {
	if b == nil {
		return nil
	}
	return &backup.Spec{
		Interval:            cmp.Or(check.ParsedDuration(b.Interval), 24*time.Hour),
		Directory:           cmp.Or(b.Directory, store.DefaultBackupDir),
		Keep:                int(cmp.Or(b.Keep, 7)),
		AfterCommand:        b.AfterCommand,
		AfterCommandVersion: b.SecretCommandVersion,
		EncryptTo:           b.EncryptTo,
	}
}

func (m etcdModel) checkBackups(config adapter.Attributes, diags *diag.Diagnostics) {
	if !config["restore"].IsNull() && config.Known("restore") && (m.Restore.ID == "" || m.Restore.Snapshot == "") {
		diags.AddAttributeError(path.Root("restore"), "Incomplete restore block", "It needs both id and snapshot.")
	}
	spec := m.spec()
	if spec.Backup == nil {
		return
	}
	at, block := path.Root("backup"), adapter.AttributesOf(config["backup"])
	if check.Within(spec.Backup.Directory, spec.DataDir) && config.Known("data_dir") && block.Known("directory") {
		diags.AddAttributeError(at.AtName("directory"), "Backups inside the data",
			"They would be lost with it. Choose a folder outside data_dir.")
	}
	if spec.Backup.Ships() && block["encrypt_to"].IsNull() && block.Known("ship_unsealed") && !m.Backup.ShipUnsealed {
		diags.AddAttributeError(at, "This would ship unsealed snapshots",
			"Whoever reads one is the cluster's administrator, since it holds the key of the CA. "+
				"Set encrypt_to; or, if the command or its storage protects them, ship_unsealed = true.")
	}
}

// spec reads the identity, of which only a model from the configuration has the write-only form.
func (r restoreModel) spec() (restore *etcd.Restore, err error) {
	restore = &etcd.Restore{ID: r.ID, Snapshot: r.Snapshot, Host: r.Host}
	restore.Confirmed = os.Getenv(snapshot.ConfirmRestoreVariable) == r.ID
	if r.Host == "" {
		if restore.Snapshot, err = textfile.ExpandHome(r.Snapshot); err != nil {
			return nil, err
		}
	}
	if r.IdentityPath != "" {
		if r.Identity, err = check.ReadText(r.IdentityPath); err != nil {
			return nil, fmt.Errorf("identity_path: %w", err)
		}
	} else if r.Identity == "" {
		return restore, nil
	}
	if restore.Identities, err = snapshot.ParseIdentities(r.Identity); err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(r.IdentityPath, "identity_wo"), err)
	}
	return restore, nil
}
