// Package etcdbackup backs up and restores the etcd that Kuboard or Karmada has in pods.
// A backup is a release with a CronJob for each member: see runs.go. A restore starts at restore.go.
package etcdbackup

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
)

// DefaultShellImage runs the scripts, since etcd's own image has no shell. It is part of stored settings.
const DefaultShellImage = "docker.io/library/busybox:1.37"

// chartRevision counts the changes to chartFiles.
const chartRevision = 1

//go:embed all:chart
var chartFiles embed.FS

// The kinds of findings and steps.
const (
	FindingBackup            converge.FindingKind = "backup"
	FindingCannotRestore     converge.FindingKind = "cannot-restore"
	FindingUnfinishedRestore converge.FindingKind = "unfinished-restore"

	StepBackUp  converge.StepKind = "back-up"
	StepRestore converge.StepKind = "restore"
)

// Schedule is a backup block.
type Schedule struct {
	Interval time.Duration
	Keep     int
	// AfterCommand runs in AfterImage, with the keys of the Secret AfterSecret as its variables.
	AfterCommand, AfterImage, AfterSecret string
}

// Restore is a restore block whose ID is new to the state.
type Restore struct {
	ID string
	// Snapshot is a file's name in Claim. Without a Claim, it is a path on the machine that runs Terraform.
	Snapshot, Claim string
	// Confirmed lets it run in a create.
	Confirmed bool
}

func (r Restore) String() string {
	if r.Claim == "" {
		return "the snapshot " + r.Snapshot
	}
	return "the snapshot " + r.Snapshot + " in the claim " + r.Claim
}

// Settings are what the user has asked for. Each is nil if there is none.
type Settings struct {
	Schedule *Schedule
	Restore  *Restore
}

// Spec is an etcd in pods, and what is wanted of its backups.
type Spec struct {
	Settings
	// Kind is the type of the resource, and Name that of etcd's StatefulSet.
	Kind, Namespace, Name string
	Storage               etcdchart.Spec
	ShellImage            string
	PullSecrets           []string
	// Certificate names the Secret with which a backup logs in. It is empty for an etcd without TLS.
	Certificate string
	// Marker, if set, is a text that etcd holds unless it has lost its data.
	Marker string
	// Clients are the Deployments that use the data, which a restore stops.
	Clients   []string
	WaitLimit time.Duration
}

// ReleaseName is that of the release with the CronJobs.
func (s Spec) ReleaseName() string { return s.Name + "-backup" }

// backupNames has an entry for each member: the name of its CronJob, and of the claim with its snapshots.
func (s Spec) backupNames() []string {
	names := make([]string, s.Storage.Members)
	for i := range names {
		names[i] = etcdchart.MemberName(s.ReleaseName(), i)
	}
	return names
}

// values include a digest of the others, by which a run shows that it was made with these settings.
func (s Spec) values() chart.Values {
	if s.Schedule == nil {
		return nil
	}
	values := chart.ValuesOf(chart.Merge(s.Storage.Values(s.Name), chart.Values{
		"pullSecrets": append([]string{}, s.PullSecrets...),
		"backup": chart.Values{
			"interval": s.Schedule.Interval.String(), "keep": s.Schedule.Keep,
			"afterCommand": s.Schedule.AfterCommand, "afterImage": s.Schedule.AfterImage,
			"afterSecret": s.Schedule.AfterSecret,
			"shellImage":  s.ShellImage, "certificate": s.Certificate, "marker": s.Marker,
		},
	}))
	encoded, _ := json.Marshal(values) // Plain data.
	values[digestValue] = chart.Digest(string(encoded))
	return values
}

// release does not wait: a claim may be bound only by the first run.
func (s Spec) release() release.Optional {
	return release.Optional{Wanted: s.Schedule != nil, Spec: release.Spec{
		Name: s.ReleaseName(), Namespace: s.Namespace, Origin: s.Kind, Values: s.values(),
		Chart: func(context.Context) (*chart.Chart, error) {
			return chart.Embedded("chart/", chartFiles, etcdchart.Templates)
		},
		ChartRevision: chartRevision, CreateNamespace: true, WaitLimit: s.WaitLimit, MaxHistory: 5,
	}}
}

// Check returns what is refused of the settings.
func (s Spec) Check() (refusals []app.Refusal) {
	refuse := func(attribute, summary, detail string) {
		block, _, _ := strings.Cut(attribute, ".")
		restsOn := []string{block, "name", "storage", "etcd_members"}
		refusals = append(refusals,
			app.Refusal{Attribute: attribute, RestsOn: restsOn, Summary: summary, Detail: detail})
	}
	const longestCronJobName = 52
	if name := s.backupNames()[0]; s.Schedule != nil && len(name) > longestCronJobName {
		const detail = "Its CronJob would be called %s, and Kubernetes allows %d characters."
		refuse("backup", "The name is too long for backups", fmt.Sprintf(detail, name, longestCronJobName))
	}
	if s.Restore == nil || s.Restore.Claim == "" {
		return refusals
	}
	if !slices.Contains(s.backupNames(), s.Restore.Claim) {
		refuse("restore.claim", "No such claim", "The backups are in "+strings.Join(s.backupNames(), ", ")+".")
	}
	if strings.Contains(s.Restore.Snapshot, "/") {
		refuse("restore.snapshot", "A path in place of a name",
			"With claim, give only the file's name, such as etcd-20270101T000000Z.db.")
	}
	return refusals
}

// ImpactSince says what it disrupts to come to these settings from the earlier ones. It looks at no cluster.
func (s Spec) ImpactSince(
	ctx context.Context, before Spec, baseline json.RawMessage,
) (impacts []converge.Impact, known bool) {
	impacts, known = s.release().ImpactSince(ctx, before.release(), baseline)
	if s.Restore != nil {
		impacts = append(impacts, s.restoreImpact()...)
	}
	return impacts, known
}

func (s Spec) restoreImpact() []converge.Impact {
	statefulSet := "StatefulSet " + s.Namespace + "/" + s.Name
	impacts := []converge.Impact{
		{Kind: converge.Restore, Object: statefulSet, Note: "all that was written after the snapshot is set aside"},
		{Kind: converge.Interrupt, Object: statefulSet, Note: "for the restore"},
	}
	for _, name := range s.Clients {
		deployment := "Deployment " + s.Namespace + "/" + name
		impacts = append(
			impacts,
			converge.Impact{Kind: converge.Interrupt, Object: deployment, Note: "for the restore"},
		)
	}
	return impacts
}
