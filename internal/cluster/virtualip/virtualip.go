// Package virtualip knows the keepalived that keeps one address on whichever control-plane host has a ready API server.
// The phases that use it are in the control plane's virtual_ip.go.
package virtualip

import (
	"context"
	"embed"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const (
	// Unit is Slipway's own, so that the distribution's keepalived stays the operator's.
	Unit       = "slipway-keepalived"
	configPath = "/etc/slipway/keepalived.conf"
	checkPath  = "/etc/slipway/keepalived-check.sh"
	// acceptedPath holds the address, from when the network has been seen to carry it.
	acceptedPath = "/var/lib/slipway/virtual-ip"

	commandsAnswer = "virtual IP commands"
	inUseAnswer    = "virtual IP in use"
)

var (
	//go:embed templates
	templateFiles embed.FS
	templates     = host.NewTemplates(templateFiles)
)

// Spec is a virtual IP. Its Address is empty if none is wanted.
type Spec struct {
	Address string
	// RouterID is zero for the default, which is the address's last number.
	RouterID int
	Servers  []host.Spec
}

// Probe reads what the other functions need. With isNew, it also asks whether anything answers at the address.
func (s Spec) Probe(isNew bool) host.Probe {
	probe := host.ProbeFiles(acceptedPath, host.UnitPath(Unit))
	if s.Address == "" {
		return probe
	}
	probe += s.Service(host.Spec{}, host.Facts{}).Probe() + host.ProbeScript(commandsAnswer,
		`for name in keepalived curl; do command -v "$name" >/dev/null || echo "$name"; done`)
	if isNew {
		probe += host.ProbeScript(inUseAnswer, host.Script(host.Render(templates, "in-use.sh", s.Address)))
	}
	return probe
}

// MissingPackages names those that the host needs for keepalived and its check.
func MissingPackages(snapshot host.Snapshot) []string {
	return strings.Fields(snapshot.Answers[commandsAnswer].Output)
}

// SeenInUse reports whether something has answered the host at the address.
func SeenInUse(snapshot host.Snapshot) bool {
	return strings.Contains(snapshot.Answers[inUseAnswer].Output, "answers")
}

// Accepted is the address that the host may hold, or empty.
func Accepted(snapshot host.Snapshot) string {
	return strings.TrimSpace(snapshot.Files[acceptedPath].Content)
}

// Accept is the script that records the address on a host.
func (s Spec) Accept() host.Script {
	return host.Put(host.File{Path: acceptedPath, Content: s.Address + "\n", Mode: host.Private})
}

// IsInstalled reports whether the host has the unit, running or not.
func IsInstalled(snapshot host.Snapshot) bool {
	_, hasUnit := snapshot.Files[host.UnitPath(Unit)]
	return hasUnit
}

// HasFormer reports whether the host has, or may have, another virtual IP than the wanted one.
func (s Spec) HasFormer(snapshot host.Snapshot) bool {
	accepted := Accepted(snapshot)
	return accepted != "" && accepted != s.Address || s.Address == "" && IsInstalled(snapshot)
}

// IsHeldBy reports whether the address is on one of the host's interfaces.
func (s Spec) IsHeldBy(facts host.Facts) bool {
	isIt := func(a host.Address) bool { return a.Prefix.Addr().String() == s.Address }
	return slices.ContainsFunc(facts.Addresses, isIt)
}

// Link is the interface and the network of a server's internal address. It is zero if the host lacks that address.
func Link(server host.Spec, facts host.Facts) host.Address {
	for _, address := range facts.Addresses {
		if address.Prefix.Addr().String() == server.InternalAddress {
			return address
		}
	}
	return host.Address{}
}

// FitsIn reports whether the address can be a host's in the network, which excludes its first and its last.
func (s Spec) FitsIn(network netip.Prefix) bool {
	address, _ := netip.ParseAddr(s.Address) // The schema has checked it.
	return network.Contains(address) && network.Contains(address.Prev()) && network.Contains(address.Next())
}

// Service is keepalived as one server runs it.
func (s Spec) Service(server host.Spec, facts host.Facts) host.Service {
	values := struct {
		Address, Own, Interface, CheckPath, ConfigPath string
		RouterID, Priority, Port                       int
		Peers                                          []string
	}{
		Address: s.Address, Own: server.InternalAddress, Interface: Link(server, facts).Interface,
		CheckPath: checkPath, ConfigPath: configPath, RouterID: s.routerID(), Port: cluster.APIPort,
	}
	for i, peer := range s.Servers {
		if peer.Name != server.Name {
			values.Peers = append(values.Peers, peer.InternalAddress)
			continue
		}
		// A higher priority takes over sooner. They differ, so that two hosts never take over at the same moment.
		const highest, step = 250, 10
		values.Priority = highest - step*i
	}
	const executable = 0o700
	return host.NewService(Unit, host.Render(templates, "keepalived.service", values), nil,
		host.File{
			Path: configPath, Content: host.Render(templates, "keepalived.conf", values), Mode: host.Public,
			Parse: configdiff.Lines, Shown: configdiff.Named("interface", "priority", "virtual_router_id"),
		},
		host.File{Path: checkPath, Content: host.Render(templates, "check.sh", values), Mode: executable})
}

func (s Spec) routerID() int {
	address, err := netip.ParseAddr(s.Address)
	if s.RouterID != 0 || err != nil || !address.Is4() {
		return s.RouterID
	}
	return max(int(address.As4()[3]), 1)
}

// Start is the script that starts or restarts keepalived. The switch lets its check connect under SELinux.
func Start() host.Script {
	const name = "keepalived_connect_any"
	return "if [ -e /sys/fs/selinux/booleans/" + name + " ]; then setsebool -P " + name + "=1; fi\n" +
		host.StartUnit(Unit)
}

// StartAndAwait starts or restarts keepalived, and waits until it has run for long enough to take the address.
// Its check must pass twice, and it must then miss three advertisements.
func (s Spec) StartAndAwait(ctx context.Context, h host.Host) error {
	if _, err := h.Change(ctx, s.Accept()+Start()); err != nil {
		return err
	}
	const staysUp = `process() { systemctl show -p MainPID --value ` + Unit + `; }
first=$(process)
sleep 6
if [ "$first" = 0 ] || [ "$first" != "$(process)" ]; then echo "keepalived does not stay up" >&2; exit 1; fi
`
	return h.AwaitUnit(ctx, Unit, time.Minute, func(ctx context.Context) error {
		_, err := h.Run(ctx, staysUp)
		return err
	})
}

// Remove is the script that stops keepalived, which gives the address up, and deletes its files. Any host can run it.
func Remove() host.Script {
	return host.Script("if [ -e "+host.UnitPath(Unit)+" ]; then\n") + host.Call("remove_unit", Unit) +
		host.Call("systemctl", "daemon-reload") + "fi\n" + host.Call("discard", configPath, checkPath) +
		host.Call("rm", "-f", acceptedPath)
}

// ChangeImpact says what an edit does to the address and to keepalived. It looks at no host.
func ChangeImpact(stored, wanted Spec) (impacts []converge.Impact) {
	if stored.Address != "" && stored.Address != wanted.Address {
		impacts = append(impacts, EndImpact(stored.Address))
	}
	if wanted.Address == "" {
		return impacts
	}
	starting := wanted.Servers
	if stored.Address == wanted.Address {
		starting = host.Without(wanted.Servers, stored.Servers)
		for _, server := range host.Staying(stored.Servers, wanted.Servers) {
			if wanted.Service(server, host.Facts{}).NeedsRestartAfter(stored.Service(server, host.Facts{})) {
				impacts = append(impacts, RestartImpact(server.Name))
			}
		}
	}
	return append(impacts, converge.Impact{Kind: converge.Start, Object: Unit}.On(host.Names(starting)...)...)
}

// RestartImpact is that of one server's turn.
func RestartImpact(name string) converge.Impact {
	return converge.Impact{Kind: converge.Restart, Object: Unit, Host: name, AtOnce: 1, Note: "the virtual IP may move"}
}

// EndImpact is that of giving an address up.
func EndImpact(address string) converge.Impact {
	return converge.Impact{Kind: converge.Interrupt, Object: "the API at " + address, Note: "for good"}
}
