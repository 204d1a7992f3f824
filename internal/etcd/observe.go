package etcd

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/encryption"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/backup"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/firewall"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/snapshot"
)

// Cluster is the converge.System of one etcd cluster.
type Cluster struct {
	connector *host.Connector
	inventory inventory.Inventory
	spec      Spec
	// freshCA and freshToken are for a bootstrap or a restore. They are made here, because Compare is pure.
	freshCA    pki.Pair
	freshToken string
	// snapshotFile is the one that a restore names, once Observe has found it sound.
	snapshotFile snapshot.File
}

// New prepares a cluster, and touches no host.
func New(connector *host.Connector, hosts inventory.Inventory, spec Spec) (*Cluster, error) {
	ca, err := pki.NewCA("etcd "+hosts.Name, pki.ECDSA, time.Now())
	hosts.Role, hosts.Kind = host.RoleEtcd, Kind
	connector = connector.WithPeers(hosts.CopyPeers(spec.PeerPort))
	return &Cluster{connector: connector, inventory: hosts, spec: spec, freshCA: ca, freshToken: rand.Text()}, err
}

// Observed is one observation of every member.
type Observed struct {
	At    time.Time
	Hosts host.Snapshots
	// Members are filed by route.
	Members map[string]Status
	// ClosedPorts are filed by route too.
	ClosedPorts map[string]firewall.Closure `json:",omitempty"`
	// Snapshot is read only for a restore.
	Snapshot snapshot.Info `json:"-"`
	// MissingKeys are those of its Secrets that the API servers are known to lack.
	MissingKeys []encryption.KeyID `json:"-"`
}

// Status is what a host tells about its member.
type Status struct {
	store.MemberStatus
	// HasWAL is set when the data folder holds a write-ahead log, without which a member cannot start.
	HasWAL bool
	// Unmounted is a file system in fstab that should hold the data.
	Unmounted string
	// OtherData is a data folder that /etc/etcd.env names in place of the declared one.
	OtherData string
	// InMemory is set when the data's file system is emptied by a boot.
	InMemory bool `json:",omitempty"`
	// Unpacked is the size of what an unfinished restore has left beside the data.
	Unpacked int64 `json:",omitempty"`
	// DataAccess is the data folder's mode and owner. UserID is that of the user etcd, if the host has one.
	DataAccess string `json:",omitempty"`
	UserID     *int   `json:",omitempty"`
	// ClosedFolder is one on the way to the data or to the certificates that other users than root may not enter.
	ClosedFolder string `json:",omitempty"`
	// IgnoredVariables are those of extra_env that the installed etcd does not know.
	IgnoredVariables []string `json:",omitempty"`
	Backup           backup.Status
}

// Observe implements converge.System.
func (c *Cluster) Observe(ctx context.Context) (Observed, error) {
	var probes host.ProbeSet
	probes.Add(c.inventory.AllHosts(), c.probe())
	hosts, err := c.connector.Observe(ctx, probes)
	observed := Observed{At: time.Now(), Hosts: hosts}
	if err != nil {
		return observed, err
	}
	var group sync.WaitGroup
	group.Go(func() { observed.ClosedPorts = c.findClosedPorts(ctx, hosts) })
	observed.Members = c.observeMembers(ctx, hosts)
	group.Wait()
	if c.spec.Restore != nil && c.diff(observed).restoring {
		observed.Snapshot = c.observeSnapshot(ctx, hosts)
		observed.MissingKeys = c.findMissingKeys(ctx, c.diff(observed))
	}
	return observed, context.Cause(ctx)
}

// observeMembers asks etcd itself on each host that has answered, and adds that to what the host has told.
func (c *Cluster) observeMembers(ctx context.Context, hosts host.Snapshots) map[string]Status {
	var mutex sync.Mutex
	members := map[string]Status{}
	converge.ForEach(c.connector.Parallel, c.inventory.AllHosts(), func(_ int, spec host.Spec) {
		seen := hosts.Of(spec)
		if seen.Down != nil {
			return
		}
		status := parseStatus(seen.Answers)
		status.MemberStatus = store.NewClient(c.connector.Host(spec), c.spec.ClientPort).Status(ctx, seen)
		mutex.Lock()
		defer mutex.Unlock()
		members[spec.Route()] = status
	})
	return members
}

// ID is the cluster's, which differs from the inventory's when a create resumes or adopts.
func (c *Cluster) ID(o Observed) string { return c.inventory.Resolve(o.Hosts).ID }

func (c *Cluster) probe() host.Probe {
	markers := host.ProbeFiles(host.RoleEtcd.MarkerPath(), host.RoleKubelet.MarkerPath(), leftPath, defragmentedPath)
	probe := host.ProbeFacts() + host.ProbeDirs(c.spec.DataDir) + c.spec.service(host.Spec{}).Probe() +
		backup.Probe() + firewall.StateProbe() + markers + c.spec.renewalTimer().Probe() +
		host.ProbeFiles(store.CAPath, store.CAKeyPath, authoritiesPath) +
		host.ProbeScript("data", host.Script(host.Render(templates, "data.sh", c.spec.DataDir)))
	for _, leaf := range leaves(host.Spec{}) {
		probe += leaf.Probe()
	}
	if c.spec.SecretEnvVersion != 0 || c.spec.Backup != nil && c.spec.Backup.AfterCommandVersion != 0 {
		probe += host.ProbeWritten()
	}
	if c.spec.Restore != nil {
		probe += host.ProbeDirs(restoreDir)
	}
	if c.spec.changesExtraEnv(c.inventory) {
		probe += host.ProbeScript("ignored variables", c.spec.listIgnoredVariables())
	}
	return probe
}

func parseStatus(answers map[string]host.Answer) Status {
	status := Status{
		IgnoredVariables: strings.Fields(answers["ignored variables"].Output),
		Backup:           backup.ParseStatus(answers),
	}
	for line := range strings.Lines(answers["data"].Output) {
		switch word, rest, _ := strings.Cut(strings.TrimSpace(line), " "); word {
		case "log":
			status.HasWAL = true
		case "unmounted":
			status.Unmounted = rest
		case "other":
			status.OtherData = rest
		case "access":
			status.DataAccess = rest
		case "user":
			id, _ := strconv.Atoi(rest) // It is what id has printed.
			status.UserID = &id
		case "closed":
			status.ClosedFolder = rest
		case "memory":
			status.InMemory = true
		case "unpacked":
			kibibytes, _ := strconv.ParseInt(rest, 10, 64)
			status.Unpacked = kibibytes << 10
		}
	}
	return status
}
