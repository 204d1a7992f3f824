package addon

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Values of cluster.Ref.Encapsulation. It is empty where the user has not set it.
const (
	AutoEncapsulation = "auto"
	NoEncapsulation   = "none"
	IPIPEncapsulation = "ipip"
	UDPEncapsulation  = "udp"
)

// TunnelPort is the UDP port of kube-router's tunnels.
const TunnelPort = 5555

// Tunnels says how kube-router carries pods' packets between nodes. All nodes must agree on it.
// The DaemonSet's flags are its only record.
type Tunnels struct {
	Scope TunnelScope
	// UDP wraps the tunnels' packets in UDP. Without it they have IP protocol 4.
	UDP bool
}

// TunnelScope says which nodes have a tunnel between them. Others send pods' packets as they are.
type TunnelScope string

// The scopes. The values of the last two are those of kube-router's flag.
const (
	NoTunnels       TunnelScope = "none"
	BetweenSubnets  TunnelScope = "subnet"
	BetweenAllNodes TunnelScope = "full"
)

// The tunnels that a setting can ask for.
var (
	TunnelsNowhere = Tunnels{Scope: NoTunnels}
	IPIPEverywhere = Tunnels{Scope: BetweenAllNodes}
	UDPEverywhere  = Tunnels{Scope: BetweenAllNodes, UDP: true}
)

// fixedTunnels holds the settings that leave no choice.
var fixedTunnels = map[string]Tunnels{
	NoEncapsulation:   TunnelsNowhere,
	IPIPEncapsulation: IPIPEverywhere,
	UDPEncapsulation:  UDPEverywhere,
}

func (t Tunnels) String() string {
	kind := "IP-in-IP"
	if t.UDP {
		kind = "UDP"
	}
	switch t.Scope {
	case NoTunnels:
		return "no tunnels"
	case BetweenSubnets:
		return kind + " tunnels between subnets"
	case BetweenAllNodes:
	}
	return kind + " tunnels between all nodes"
}

// Setting is the fixed setting that has the same kind of tunnel.
func (t Tunnels) Setting() string {
	if t.UDP {
		return UDPEncapsulation
	}
	return IPIPEncapsulation
}

const (
	noOverlayFlag = "--enable-overlay=false"
	scopeFlag     = "--overlay-type="
	kindFlag      = "--overlay-encap="
)

func (t Tunnels) flags() []string {
	switch {
	case t.Scope == NoTunnels:
		return []string{noOverlayFlag}
	case t.UDP:
		return []string{scopeFlag + string(t.Scope), kindFlag + "fou"}
	}
	return []string{scopeFlag + string(t.Scope), kindFlag + "ipip"}
}

func isTunnelFlag(arg string) bool {
	return arg == noOverlayFlag || strings.HasPrefix(arg, scopeFlag) || strings.HasPrefix(arg, kindFlag)
}

var routerDaemonSet = kube.Object{Kind: "DaemonSet", Name: KubeRouter}

// routerJSON is kube-router's DaemonSet as it was installed. Where the copy is lost, it is the live one.
func (s State) routerJSON() string {
	return cmp.Or(s.Installed[routerDaemonSet.String()], s.Live[routerDaemonSet.String()])
}

func (s State) routerArgs() []string {
	if containers := podTemplate(s.routerJSON()).Spec.Containers; len(containers) > 0 {
		return containers[0].Args
	}
	return nil
}

// Tunnels reads them from kube-router's state.
// Without flags they are kube-router's default, which is also what a new cluster starts with under "auto".
func (s State) Tunnels() Tunnels {
	args := s.routerArgs()
	tunnels := Tunnels{Scope: BetweenSubnets, UDP: slices.Contains(args, kindFlag+"fou")}
	switch {
	case slices.Contains(args, noOverlayFlag):
		return Tunnels{Scope: NoTunnels}
	case slices.Contains(args, scopeFlag+string(BetweenAllNodes)):
		tunnels.Scope = BetweenAllNodes
	}
	return tunnels
}

// lacksTunnelFlags reports whether kube-router was installed by a release that had no such setting.
func (s State) lacksTunnelFlags() bool {
	args := s.routerArgs()
	return args != nil && !slices.ContainsFunc(args, isTunnelFlag)
}

// ChoosesTunnels reports whether Slipway may change the tunnels by itself under that setting.
// A cluster that is older than the setting keeps them until the setting is made.
func (s State) ChoosesTunnels(setting string) bool {
	_, fixed := fixedTunnels[setting]
	return !fixed && s.Inputs != "" && !s.lacksTunnelFlags()
}

// tunnelsFor gives those of a fixed setting. Under any other, the cluster keeps what it has.
func (s State) tunnelsFor(setting string) Tunnels {
	if tunnels, fixed := fixedTunnels[setting]; fixed {
		return tunnels
	}
	return s.Tunnels()
}

// withTunnels returns the JSON of kube-router's DaemonSet with other tunnels, and nothing else changed.
// It edits no typed DaemonSet, which would lose the fields that only a newer API server knows.
func withTunnels(daemonSet string, tunnels Tunnels) (string, error) {
	containers := podTemplate(daemonSet).Spec.Containers
	if len(containers) == 0 {
		return "", errors.New("its copy has no DaemonSet")
	}
	args, err := json.Marshal(append(slices.DeleteFunc(containers[0].Args, isTunnelFlag), tunnels.flags()...))
	if err != nil {
		return "", err
	}
	const operation = `[{"op": "replace", "path": "/spec/template/spec/containers/0/args", "value": %s}]`
	patch, err := jsonpatch.DecodePatch(fmt.Appendf(nil, operation, args))
	if err != nil {
		return "", err
	}
	edited, err := patch.Apply([]byte(daemonSet))
	return string(edited), err
}
