package etcd

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// flaglessVariables are read by etcd though it has no such flag.
var flaglessVariables = []string{"ETCD_UNSUPPORTED_ARCH", "ETCD_CLIENT_DEBUG", "ETCD_VERIFY"}

// ignoredVariables is a script that prints each ETCD_ variable of extra_env that the installed etcd has no flag for.
// etcd itself only logs those, and starts. The values stay off the command line, since any may be secret.
func (s Spec) ignoredVariables() host.Script {
	script := host.Script(
		`ignored() { if ` + host.BinDir + `/etcd --version "$2" 2>&1 | grep -q 'not defined'; then echo "$1"; fi; }` + "\n",
	)
	for _, name := range slices.Sorted(maps.Keys(s.ExtraEnv)) {
		if flag, isOwn := strings.CutPrefix(name, "ETCD_"); isOwn && !slices.Contains(flaglessVariables, name) {
			script += host.Call("ignored", name, "--"+strings.ReplaceAll(strings.ToLower(flag), "_", "-"))
		}
	}
	return script
}

// changesEnv reports whether this apply gives members new settings. A repair starts what has run before, and checks nothing.
func (c *Cluster) changesEnv() bool {
	return len(c.spec.ExtraEnv) > 0 && (c.roster.HostConfigChanged || c.roster.Creating())
}

// refuseIgnoredVariables goes by the members that have the wanted version already.
func (r *review) refuseIgnoredVariables() {
	for _, m := range r.where(func(m *member) bool { return m.Programs[r.spec.release().Path()] == r.spec.Version }) {
		for _, name := range m.IgnoredVariables {
			r.plan.Note(
				r.Name,
				converge.Refusal,
				"correct extra_env",
				"etcd %s would ignore %s",
				r.spec.Version.Tag(),
				name,
			)
		}
	}
}

// startScript starts etcd. In a create or an upgrade no look could ask the wanted version about extra_env, so this does.
func (r *review) startScript() host.Script {
	if !r.cluster.changesEnv() {
		return host.StartUnit(unit)
	}
	return "names=$(\n" + r.spec.ignoredVariables() + ")\n" +
		`[ -z "$names" ] || fail "etcd would ignore" $names "of extra_env, so it was not started"` + "\n" + host.StartUnit(unit)
}
