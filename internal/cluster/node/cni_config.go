package node

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const (
	cniPluginDir = "/opt/cni/bin"
	cniStateDir  = "/var/lib/cni"

	// PluginsAnswer is the entry of Snapshot.Answers that names the installed CNI plugins, one to a line.
	PluginsAnswer = "CNI plugins"

	listPlugins host.Script = "for plugin in " + cniPluginDir + `/*; do
	if is_program "$plugin"; then printf '%s\n' "${plugin##*/}"; fi
done`
)

func (s Spec) podNetworkProbe() host.Probe {
	probe := host.ProbeFilesIn(cluster.CNIConfigDir) + host.ProbeScript(PluginsAnswer, listPlugins)
	if s.cni().Managed() {
		probe += sandboxesProbe() + reservationsProbe()
	}
	return probe
}

// cniConfig is a CNI configuration: one plugin, or a list of them.
type cniConfig struct {
	Type string
	IPAM struct {
		Type, Subnet string
		Ranges       [][]struct{ Subnet string }
	}
	Plugins []cniConfig
}

// cniConfigAt reads one of the node's configurations. It reports false for one that is missing or does not parse.
func (n *Node) cniConfigAt(file string) (config cniConfig, ok bool) {
	ok = json.Unmarshal([]byte(n.Files[file].Content), &config) == nil
	return config, ok
}

// programs names the plugins that the configuration runs.
func (c cniConfig) programs() []string {
	names := []string{c.Type, c.IPAM.Type}
	for _, plugin := range c.Plugins {
		names = append(names, plugin.programs()...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// subnets are the ranges from which the configuration gives out addresses.
func (c cniConfig) subnets() (subnets cluster.Ranges) {
	for _, plugin := range append([]cniConfig{c}, c.Plugins...) {
		texts := []string{plugin.IPAM.Subnet}
		for _, each := range slices.Concat(plugin.IPAM.Ranges...) {
			texts = append(texts, each.Subnet)
		}
		if subnets = parseRanges(texts); len(subnets) > 0 {
			break
		}
	}
	return subnets
}

// cniConfigs lists the node's configurations in the order of their names. containerd uses only the first.
func (n *Node) cniConfigs() (files []string) {
	for _, name := range slices.Sorted(slices.Values(n.Dirs[cluster.CNIConfigDir].Entries)) {
		if slices.Contains([]string{".conf", ".conflist", ".json"}, path.Ext(name)) {
			files = append(files, path.Join(cluster.CNIConfigDir, name))
		}
	}
	return files
}

// cniConfigsBeforeOurs is empty when the CNI is the user's.
func (n *Node) cniConfigsBeforeOurs() []string {
	cni := n.group.CNI
	return slices.DeleteFunc(n.cniConfigs(), func(file string) bool {
		return !cni.Managed() || file >= cni.Footprint.ConfigPath
	})
}

// isInstalledMultus reports whether the configuration is that of a Multus which is installed on one of our nodes.
// Multus comes first on purpose, and hands each pod on to the cluster's own network.
func (n *Node) isInstalledMultus(file string) bool {
	config, _ := n.cniConfigAt(file)
	programs := config.programs()
	isMultus := len(programs) > 0 && slices.Contains([]string{"multus", "multus-shim"}, programs[0])
	return n.Owned && isMultus && len(n.missingPlugins(programs)) == 0
}

// missingPlugins returns those of the plugins that the node is known to lack, and that Install does not bring back.
func (n *Node) missingPlugins(needed []string) []string {
	answer := n.Answers[PluginsAnswer]
	if !answer.OK {
		return nil
	}
	present := strings.Split(answer.Output, "\n")
	for _, release := range n.group.Spec.base(n.Snapshot).Releases {
		if release.Dir == cniPluginDir {
			present = slices.Concat(present, []string{release.Main}, release.Others)
		}
	}
	missing := slices.DeleteFunc(slices.Clone(needed), func(name string) bool { return slices.Contains(present, name) })
	slices.Sort(missing)
	return slices.Compact(missing)
}

func missingPluginsText(file string, missing []string) string {
	return fmt.Sprintf("%s needs CNI plugins that %s lacks: %s", file, cniPluginDir, strings.Join(missing, ", "))
}

// cniConfigProblem says why our CNI must write its configuration again, or is empty.
func (n *Node) cniConfigProblem() string {
	file := n.group.CNI.Footprint.ConfigPath
	if !n.Verified() || !n.group.CNI.Managed() {
		return ""
	}
	if _, exists := n.Files[file]; !exists {
		return file + " is missing"
	}
	config, parses := n.cniConfigAt(file)
	noNetwork := n.Object != nil && kube.NotReady(*n.Object) == kube.NoNetwork
	if !parses || noNetwork && len(config.subnets()) == 0 {
		return file + " is damaged"
	}
	// A service mesh adds its plugin to the file, and may leave that entry behind when it goes.
	if missing := n.missingPlugins(config.programs()); len(missing) > 0 {
		return missingPluginsText(file, missing)
	}
	return ""
}

// checkUsersCNI names the plugins that the user's own CNI needs, and the node lacks.
func (n *Node) checkUsersCNI(plan *converge.Plan) {
	files := n.cniConfigs()
	if n.group.CNI.Managed() || len(files) == 0 {
		return
	}
	config, _ := n.cniConfigAt(files[0])
	// containerd runs the loopback plugin for every pod.
	if missing := n.missingPlugins(append(config.programs(), "loopback")); len(missing) > 0 {
		plan.Note(n.Name, converge.Unrepairable, "install them, or move that file away if it is a leftover",
			"%s", missingPluginsText(files[0], missing))
	}
}
