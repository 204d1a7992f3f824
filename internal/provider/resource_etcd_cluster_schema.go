package provider

import (
	"fmt"
	"math"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/etcd"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
)

const (
	defaultDataDir     = "/var/lib/etcd"
	defaultClientPort  = 2379
	defaultPeerPort    = 2380
	defaultMetricsPort = 2381
	defaultHTTPPort    = 2382
)

func defaultedNumber(value int64, description string, least, most int64) schema.Int64Attribute {
	attribute := number(fmt.Sprintf("%s Default: %d.", description, value), least, most)
	attribute.Computed, attribute.Default = true, int64default.StaticInt64(value)
	return attribute
}

func etcdSchema() schema.Schema {
	return schema.Schema{
		MarkdownDescription: "An etcd cluster under systemd, with mutual TLS for peers and clients. " +
			"Settings that are left out keep etcd's own defaults. A changed one rolls out a member at a time.",
		Attributes: map[string]schema.Attribute{
			"version": schema.StringAttribute{
				Required:            true,
				MarkdownDescription: "The version of etcd, 3.5 or later.",
				Validators:          []validator.String{check.Version(compat.CheckEtcd)},
			},
			"members":             adapter.HostsAttribute("The members, of which there should be 1, 3 or 5", 9),
			"deletion_protection": protectionAttribute(),
			"renew_before":        renewBeforeAttribute(),
			"data_dir": defaulted(
				defaultDataDir,
				"Where the data is. It cannot change.",
				check.String(check.Folder),
			),
			"client_port": defaultedNumber(
				defaultClientPort,
				"The port for clients. It cannot change.",
				1,
				65535,
			),
			"peer_port": defaultedNumber(
				defaultPeerPort,
				"The port for other members. It cannot change.",
				1,
				65535,
			),
			"metrics_port": defaultedNumber(defaultMetricsPort,
				"The port for `/metrics` and `/health`, over plain HTTP on the loopback.", 1, 65535),
			"http_port": defaultedNumber(defaultHTTPPort,
				"The port for `/metrics`, `/health` and the JSON API, with mutual TLS. `client_port` serves only gRPC.",
				1, 65535),
			"election_timeout":   number("Milliseconds without a heartbeat before an election.", 50, 50000),
			"heartbeat_interval": number("Milliseconds between heartbeats.", 10, 10000),
			"compaction_retention": setting("How much history to keep: a number of hours, or a duration such as `30m`.",
				check.String(check.Matching(`^(\d+|(\d+[hms])+)$`, "a number of hours or a duration such as 30m"))),
			"snapshot_count":      number("Writes between two of etcd's internal snapshots.", 1, math.MaxInt32),
			"metrics":             setting("`basic` or `extensive`.", stringvalidator.OneOf("basic", "extensive")),
			"quota_backend_bytes": number("The database's largest size, in bytes.", 1<<20, 1<<40),
			"max_request_bytes":   number("A request's largest size, in bytes.", 1<<16, 1<<30),
			"max_snapshots":       number("How many internal snapshots to keep; 0 keeps all.", 0, math.MaxInt32),
			"max_wals":            number("How many log files to keep; 0 keeps all.", 0, math.MaxInt32),
			"log_level": setting("`debug`, `info`, `warn`, `error`, `panic` or `fatal`.",
				stringvalidator.OneOf("debug", "info", "warn", "error", "panic", "fatal")),
			"extra_env": stringMap("More variables for `/etc/etcd.env`, such as `ETCD_TLS_MIN_VERSION`.",
				etcd.CheckExtraEnv, check.Line),
		},
		Blocks: map[string]schema.Block{
			"backup": schema.SingleNestedBlock{
				MarkdownDescription: "Has every member save and verify snapshots on a timer. " +
					"A failing or overdue backup is drift.",
				Attributes: map[string]schema.Attribute{
					"interval": setting("The time between snapshots. Default: `24h`.",
						check.DurationBetween("10s", "744h")),
					"directory": setting("Where they go. Default: `"+store.DefaultBackupDir+"`.",
						check.String(check.NotTemporary), check.String(check.Folder)),
					"keep": number("How many each member keeps. Default: 7.", 1, 10000),
					"after_command": setting(
						"A script for `sh -e`, run as root after each snapshot, whose path is in `$SNAPSHOT`. " +
							"Use it to ship the file. " +
							"It is stored in state, so have it read credentials from the host.",
					),
				},
			},
			"restore": schema.SingleNestedBlock{
				MarkdownDescription: "Takes the cluster back to a snapshot, once, " +
					"in the apply whose plan shows `id` changing.",
				Attributes: map[string]schema.Attribute{
					"id": setting("Any word that has not been used for a restore of this cluster. Required.",
						check.String(check.Word)),
					"snapshot": setting("The snapshot's file. Required.", check.String(check.Filled)),
					"host":     setting("The member that has the file. Default: the machine that runs Terraform."),
				},
			},
		},
	}
}
