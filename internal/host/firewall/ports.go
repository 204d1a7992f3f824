package firewall

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const (
	// connectLimit lets the kernel send a connection's first packet twice.
	connectLimit = 2500 * time.Millisecond
	// mostSources is how many hosts try a port. With two, one that is cut off itself cannot put the blame on others.
	mostSources = 2
)

// FindingClosedPorts is the kind of the finding that a host's ports cannot be reached.
const FindingClosedPorts converge.FindingKind = "closed ports"

// Target is a host, and those of its TCP ports that the others must reach. Nothing need listen on them.
type Target struct {
	host.Spec
	Ports []int
}

// NewTarget chooses which of a role's ports to try on a host.
// Once the role is installed, that is only those that are in use: a program that is down is a fault of its own.
// It chooses none if the host does not have its internal address, which another check reports.
func NewTarget(spec host.Spec, facts host.Facts, installed bool, ports []int) Target {
	target := Target{Spec: spec}
	isInternal := func(a host.Address) bool { return a.Prefix.Addr().String() == spec.InternalAddress }
	for _, port := range ports {
		inUse := slices.ContainsFunc(facts.Listeners, func(l host.Listener) bool { return l.Port == port })
		if (inUse || !installed) && slices.ContainsFunc(facts.Addresses, isInternal) {
			target.Ports = append(target.Ports, port)
		}
	}
	return target
}

// Closure says that no source can reach some of a host's ports.
type Closure struct {
	Ports []int
	// From names the hosts that have tried.
	From []string
	// Cause names the rules of the host's own firewall that may be the cause.
	Cause string
}

// Finding names the ports and their cause. It refuses a host that has not joined yet.
func (c Closure) Finding(subject string, joined bool) converge.Finding {
	severity := converge.Refusal
	if joined {
		severity = converge.Unrepairable
	}
	numbers := make([]string, len(c.Ports))
	for i, port := range c.Ports {
		numbers[i] = strconv.Itoa(port)
	}
	ports := "TCP port " + numbers[0]
	if len(numbers) > 1 {
		ports = "TCP ports " + strings.Join(numbers, ", ")
	}
	finding := converge.Finding{
		Kind: FindingClosedPorts, Subject: subject, Severity: severity,
		Text: fmt.Sprintf("its %s cannot be reached from %s", ports, strings.Join(c.From, " or ")),
		Next: "open " + ports + " to the cluster's hosts, in the network's firewall or security group",
	}
	if c.Cause != "" {
		finding.Text += "; its firewall drops incoming packets: " + c.Cause
		finding.Next = "open " + ports + " to the cluster's hosts there"
	}
	return finding
}

// FindClosed tries each target's ports from the first sources, and returns the closures by route.
// A port is closed only if a source has tried it, and none has reached it.
func FindClosed(
	ctx context.Context, connector *host.Connector, targets []Target, sources []host.Spec,
) map[string]Closure {
	targets = withoutOpenPorts(ctx, connector, targets, sources)
	var probes host.ProbeSet
	for _, source := range sources {
		if addresses := addressesToTry(source, targets, sources); addresses != nil {
			script := host.Call("bash", "-c", string(Library+Connect(connectLimit, addresses...)))
			probes.Add([]host.Spec{source}, host.ProbeScript("ports", script))
		}
	}
	answers, _ := connector.Observe(ctx, probes) // If ctx ends, nothing has been tried.
	closures := closuresOf(targets, sources, answers)

	var causes host.ProbeSet
	for _, target := range targets {
		if _, closed := closures[target.Route()]; closed {
			causes.Add([]host.Spec{target.Spec}, Probe())
		}
	}
	rules, _ := connector.Observe(ctx, causes) // The cause only adds to the finding.
	for route, closure := range closures {
		closure.Cause = DropsOf(rules[route]).On(Input)
		closures[route] = closure
	}
	return closures
}

// sources chooses who tries the target. A host that is alone tries itself, which passes its own firewall too.
func (t Target) sources(all []host.Spec) []host.Spec {
	others := slices.DeleteFunc(slices.Clone(all), func(s host.Spec) bool { return s.Route() == t.Route() })
	if len(others) == 0 {
		return all
	}
	return others[:min(len(others), mostSources)]
}

// withoutOpenPorts leaves out the ports that take a connection through SSH.
// On a healthy cluster that is all of them, so that no command need run.
func withoutOpenPorts(ctx context.Context, connector *host.Connector, targets []Target, all []host.Spec) []Target {
	left := make([]Target, len(targets))
	converge.ForEach(connector.Parallel, targets, func(i int, target Target) {
		left[i].Spec = target.Spec
		sources := target.sources(all)
		if len(sources) == 0 {
			return
		}
		open := make([]bool, len(target.Ports))
		var group sync.WaitGroup
		for j, port := range target.Ports {
			group.Go(func() { open[j] = accepts(ctx, connector.Host(sources[0]), target.At(port)) })
		}
		group.Wait()
		for j, port := range target.Ports {
			if !open[j] {
				left[i].Ports = append(left[i].Ports, port)
			}
		}
	})
	return left
}

func accepts(ctx context.Context, source host.Host, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	conn, err := source.Dial(ctx, "tcp", address)
	return err == nil && conn.Close() == nil
}

func addressesToTry(source host.Spec, targets []Target, sources []host.Spec) (addresses []string) {
	for _, target := range targets {
		if slices.ContainsFunc(target.sources(sources), func(s host.Spec) bool { return s.Route() == source.Route() }) {
			for _, port := range target.Ports {
				addresses = append(addresses, target.At(port))
			}
		}
	}
	return addresses
}

func closuresOf(targets []Target, sources []host.Spec, answers host.Snapshots) map[string]Closure {
	outcomes := map[string]map[string]Outcome{}
	for route, snapshot := range answers {
		outcomes[route] = ParseOutcomes(snapshot.Answers["ports"].Output)
	}
	closures := map[string]Closure{}
	for _, target := range targets {
		var closure Closure
		for _, port := range target.Ports {
			var blocked []string
			arrived := false
			for _, source := range target.sources(sources) {
				outcome := outcomes[source.Route()][target.At(port)]
				arrived = arrived || outcome.Arrived()
				if outcome.Blocked() {
					blocked = append(blocked, source.Name)
				}
			}
			if blocked != nil && !arrived {
				closure.Ports = append(closure.Ports, port)
				closure.From = blocked
			}
		}
		if closure.Ports != nil {
			closures[target.Route()] = closure
		}
	}
	return closures
}
