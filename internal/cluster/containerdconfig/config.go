// Package containerdconfig merges the user's settings into Slipway's config.toml for containerd.
package containerdconfig

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

// table is a TOML table. Its keys are the user's, so it has no fixed shape.
type table = map[string]any

// dropIns is the import that NVIDIA's GPU operator adds to the file, for a drop-in with its runtimes.
const dropIns = "/etc/containerd/conf.d/*.toml"

// The plugins of the CRI: one up to containerd 1.7, and two from 2.0.
const (
	oldPlugin     = "io.containerd.grpc.v1.cri"
	runtimePlugin = "io.containerd.cri.v1.runtime"
	imagesPlugin  = "io.containerd.cri.v1.images"
)

// Build returns the file that a host should have. Base is Slipway's own, extra the user's, and live the host's.
//
// The host's import of drop-ins stays. So does its text if that means the same: the operator writes the file anew.
func Build(base, extra, live string) string {
	// Check has seen any error in extra. A host's file that cannot be read imports nothing.
	users, _ := parse(extra)
	found, _ := parse(live)
	imports, _ := found["imports"].([]any)
	hasDropIns := slices.Contains(imports, any(dropIns))
	if len(users) == 0 && !hasDropIns {
		return base
	}
	wanted, _ := parse(base)
	merge(wanted, users)
	useSystemdCgroups(wanted)
	if declared, _ := wanted["imports"].([]any); hasDropIns && !slices.Contains(declared, any(dropIns)) {
		wanted["imports"] = append(declared, dropIns)
	}
	if hasDropIns && reflect.DeepEqual(wanted, found) {
		return live
	}
	text, _ := toml.Marshal(wanted) // It was read from TOML.
	return cluster.Banner + string(text)
}

func parse(text string) (table, error) {
	parsed := table{}
	err := toml.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &parsed)
	return parsed, err
}

// merge puts the top's keys into the base. Tables are merged, and any other value is replaced.
func merge(base, top table) {
	for key, value := range top {
		lower, lowerIsTable := base[key].(table)
		if upper, isTable := value.(table); isTable && lowerIsTable {
			merge(lower, upper)
		} else {
			base[key] = value
		}
	}
}

// at returns the value below the keys, or nil.
func at(value any, keys ...string) any {
	for _, key := range keys {
		inner, _ := value.(table)
		value = inner[key]
	}
	return value
}

// useSystemdCgroups gives the kubelet's cgroup driver to each runtime that works as runc does, such as NVIDIA's.
func useSystemdCgroups(config table) {
	for _, plugin := range []string{oldPlugin, runtimePlugin} {
		runtimes, _ := at(config, "plugins", plugin, "containerd", "runtimes").(table)
		for _, runtime := range runtimes {
			if at(runtime, "runtime_type") == "io.containerd.runc.v2" &&
				at(runtime, "options", "SystemdCgroup") == nil {
				merge(runtime.(table), table{"options": table{"SystemdCgroup": true}})
			}
		}
	}
}

// managed lists the settings that the node's other programs, or its data, depend on.
func managed() (settings [][]string) {
	settings = [][]string{{"root"}, {"state"}, {"grpc", "address"}, {"plugins", oldPlugin, "sandbox_image"}}
	for _, plugin := range []string{oldPlugin, runtimePlugin} {
		settings = append(
			settings,
			[]string{"plugins", plugin, "containerd", "runtimes", "runc", "options", "SystemdCgroup"},
		)
	}
	for _, plugin := range []string{oldPlugin, imagesPlugin} {
		settings = append(settings, []string{"plugins", plugin, "registry"})
	}
	return append(settings, []string{"plugins", imagesPlugin, "pinned_images", "sandbox"})
}

// Check refuses what is not TOML, and the settings that Slipway manages.
func Check(extra string) error {
	users, err := parse(extra)
	if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := malformed.Position()
		return fmt.Errorf("line %d: %w", line, err)
	}
	for _, keys := range managed() {
		if at(users, keys...) != nil {
			return fmt.Errorf("%s is managed by Slipway", strings.Join(keys, "."))
		}
	}
	return err
}

// CheckVersion refuses settings that are written for another major version of containerd, which would ignore them.
func CheckVersion(extra string, containerd compat.Version) error {
	users, _ := parse(extra)
	format := int64(3)
	wrong := at(users, "plugins", oldPlugin, "containerd") != nil || at(users, "plugins", oldPlugin, "cni") != nil
	right := runtimePlugin
	if containerd.Major < 2 {
		format = 2
		wrong = at(users, "plugins", runtimePlugin) != nil || at(users, "plugins", imagesPlugin) != nil
		right = oldPlugin
	}
	if version, set := users["version"]; wrong || set && version != format {
		const text = "these settings are for another version than containerd %s, which reads version = %d, " +
			"with its runtimes under plugins.%q"
		return fmt.Errorf(text, containerd, format, right)
	}
	return nil
}
