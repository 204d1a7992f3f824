package host

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

// observeLimit ends a look at a host that answers SSH and then hangs, for example on a dead NFS mount.
const observeLimit = 2 * time.Minute

// Probe says what to read on a host. Probes add up with +, and their sum takes one round trip.
type Probe Script

func (p Probe) script() Script {
	return observeLibrary + Script(p) + Call("read_units") + Call("read_queued")
}

// ProbeFacts reads Snapshot.Facts.
func ProbeFacts() Probe { return Probe(Call("record", "facts", "", "show_facts")) }

// ProbeFiles reads the files that exist into Snapshot.Files.
func ProbeFiles(paths ...string) Probe {
	return Probe(Call(append([]string{"queue_files"}, paths...)...))
}

// ProbeFilesIn reads a folder's files into Snapshot.Files, but for those whose names start with a dot.
func ProbeFilesIn(dir string) Probe {
	return Probe("queue_files " + shellescape.Quote(dir) + "/*\n")
}

// ProbeDirs reads an entry of Snapshot.Dirs for each path.
func ProbeDirs(paths ...string) Probe { return Probe(Call(append([]string{"read_dirs"}, paths...)...)) }

// ProbeScript runs a script that changes nothing, for an entry of Snapshot.Answers.
func ProbeScript(name string, script Script) Probe {
	return Probe(Call("record", "answer", name, "eval", "(\n"+string(script)+"\n)"))
}

// ProbeSet collects probes by host, so that a host with two roles is still asked once.
type ProbeSet struct {
	specs  map[string]Spec
	probes map[string]Probe
}

// Add adds a probe for each host that is not in maintenance.
func (s *ProbeSet) Add(specs []Spec, probe Probe) {
	if s.specs == nil {
		s.specs, s.probes = map[string]Spec{}, map[string]Probe{}
	}
	for _, spec := range specs {
		if !spec.Maintenance {
			s.specs[spec.Route()] = spec
			s.probes[spec.Route()] += probe
		}
	}
}

// Observe asks the hosts side by side. It fails only when ctx ends.
func (c *Connector) Observe(ctx context.Context, probes ProbeSet) (Snapshots, error) {
	var mutex sync.Mutex
	snapshots := Snapshots{}
	_ = converge.Each(c.Parallel, slices.Collect(maps.Values(probes.specs)), func(_ int, spec Spec) error {
		snapshot := c.Host(spec).Observe(ctx, probes.probes[spec.Route()])
		mutex.Lock()
		defer mutex.Unlock()
		snapshots[spec.Route()] = snapshot
		return nil // What goes wrong is in the snapshot.
	})
	return snapshots, context.Cause(ctx)
}

// Observe reads one host. What goes wrong is in Snapshot.Down.
func (h Host) Observe(ctx context.Context, probe Probe) Snapshot {
	ctx, cancel := context.WithTimeout(ctx, observeLimit)
	defer cancel()
	// The clock comes last, so that only half a round trip lies between its reading and ours.
	out, err := h.Run(ctx, probe.script()+Call("record", "clock", "", "date", "+%s"))
	if refused, ok := errors.AsType[*remote.ConnectError](err); ok {
		return Snapshot{Down: &Outage{Text: refused.Summary(), Next: refused.Next}}
	}
	if err == nil {
		var snapshot Snapshot
		snapshot, err = parseSnapshot(out, time.Now())
		if err == nil {
			return snapshot
		}
	}
	return Snapshot{
		Down: &Outage{
			Text: "cannot be read: " + FirstLine(err.Error()),
			Next: "log in to the host and check its health",
		},
	}
}
