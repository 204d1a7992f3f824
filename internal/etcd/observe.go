package etcd

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Cluster is the converge.System of one etcd cluster.
type Cluster struct {
	connector *host.Connector
	roster    inventory.Inventory
	spec      Spec
	// freshCA and freshToken are for a bootstrap or restore that finds none to go on with.
	freshCA    pki.Pair
	freshToken string
	// snapshot is the one that a restore names, once a look has found it sound.
	snapshot snapshotFile
}

// New prepares a cluster, and touches no host.
func New(connector *host.Connector, roster inventory.Inventory, spec Spec) (*Cluster, error) {
	ca, err := pki.NewCA("etcd "+roster.Name, pki.ECDSA, time.Now())
	roster.Role, roster.Kind = host.RoleEtcd, Kind
	return &Cluster{connector: connector, roster: roster, spec: spec, freshCA: ca, freshToken: rand.Text()}, err
}

// Observed is one look at every member.
type Observed struct {
	At    time.Time
	Hosts host.Snapshots
	// Members are filed by route.
	Members map[string]Status
	// Snapshot is read only for a restore.
	Snapshot SnapshotInfo `json:"-"`
}

// Status is what a host tells about its member.
type Status struct {
	HasLog bool
	// Unmounted is a file system in fstab that should hold the data, and OtherData a data folder that /etc/etcd.env names instead.
	Unmounted, OtherData string
	// InMemory is set when the data's file system is emptied by a boot.
	InMemory bool `json:",omitempty"`
	// Unpacked is the size of what an unfinished restore has left beside the data.
	Unpacked int64 `json:",omitempty"`
	// IgnoredVariables are those of extra_env that the installed etcd does not know.
	IgnoredVariables []string `json:",omitempty"`
	store.MemberStatus
	Backup BackupStatus
}

func (s Status) healthy() bool { return s.Peers != nil }

// Observe implements converge.System.
func (c *Cluster) Observe(ctx context.Context) (Observed, error) {
	var probes host.ProbeSet
	probes.Add(c.roster.AllHosts(), c.probe())
	snapshots, err := c.connector.Observe(ctx, probes)
	observed := Observed{At: time.Now(), Hosts: snapshots, Members: map[string]Status{}}
	for route, snapshot := range snapshots {
		observed.Members[route] = parseStatus(snapshot.Answers)
	}
	if r := c.review(observed); err == nil && r.restoring() {
		observed.Snapshot = c.observeSnapshot(ctx, r)
	}
	return observed, err
}

// ID is the cluster's, which differs from the roster's when a create resumes or adopts.
func (c *Cluster) ID(o Observed) string { return c.roster.Resolve(o.Hosts).ID }

func (c *Cluster) probe() host.Probe {
	port := c.spec.ClientPort
	probe := host.ProbeFacts() + host.ProbeDir(c.spec.DataDir) + c.spec.service(host.Spec{}).Probe() + backupProbe() +
		host.ProbeFiles(host.RoleEtcd.MarkerPath(), host.RoleKubelet.MarkerPath(), store.CAPath, store.CAKeyPath, leftPath) +
		host.ProbeScript("data", host.Script(host.Render(templates, "data.sh", c.spec.DataDir))) +
		store.StatusProbe(port)
	for _, leaf := range leaves(host.Spec{}) {
		probe += leaf.Probe()
	}
	if c.spec.Restore != nil {
		probe += host.ProbeDir(restoreDir)
	}
	if c.changesEnv() {
		probe += host.ProbeScript("ignored variables", c.spec.ignoredVariables())
	}
	return probe
}

func parseStatus(answers map[string]host.Answer) Status {
	status := Status{Backup: parseBackupStatus(answers["backup"].Output)}
	status.IgnoredVariables = strings.Fields(answers["ignored variables"].Output)
	for line := range strings.Lines(answers["data"].Output) {
		switch word, rest, _ := strings.Cut(strings.TrimSpace(line), " "); word {
		case "log":
			status.HasLog = true
		case "unmounted":
			status.Unmounted = rest
		case "other":
			status.OtherData = rest
		case "memory":
			status.InMemory = true
		case "unpacked":
			kibibytes, _ := strconv.ParseInt(rest, 10, 64)
			status.Unpacked = kibibytes << 10
		}
	}
	status.MemberStatus = store.ParseStatus(answers)
	return status
}
