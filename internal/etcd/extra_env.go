package etcd

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
)

var (
	envName = regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`)
	// managedEnv covers the settings that would change a member's identity, trust or place on disk.
	managedEnv = regexp.MustCompile(`^ETCDCTL_|^ETCD_(NAME|DATA_DIR|WAL_DIR|CONFIG_FILE|FORCE_NEW_CLUSTER|` +
		`DISCOVERY.*|INITIAL_(CLUSTER.*|ADVERTISE_PEER_URLS)|LISTEN_(CLIENT|CLIENT_HTTP|PEER|METRICS)_URLS|` +
		`ADVERTISE_CLIENT_URLS|(PEER_)?(CERT_FILE|KEY_FILE|TRUSTED_CA_FILE|CLIENT_CERT_AUTH|AUTO_TLS))$`)
	// flaglessVariables are read by etcd though it has no such flag.
	flaglessVariables = []string{"ETCD_UNSUPPORTED_ARCH", "ETCD_CLIENT_DEBUG", "ETCD_VERIFY"}
)

// CheckExtraEnv judges the name of an extra_env variable.
func CheckExtraEnv(name string) error {
	switch {
	case !envName.MatchString(name):
		return fmt.Errorf("%q is not a variable's name; for the flag --some-flag, write ETCD_SOME_FLAG", name)
	case managedEnv.MatchString(name):
		return fmt.Errorf("%s is managed by Slipway", name)
	}
	for _, setting := range (Tuning{}).variables() {
		if setting.name == name {
			return fmt.Errorf("%s has an attribute of its own: set %s", name, setting.attribute)
		}
	}
	return nil
}

// listIgnoredVariables is a script that prints each variable of extra_env that the installed etcd has no flag for.
// etcd itself only logs those, and starts. The values stay off the command line, since any may be secret.
func (s Spec) listIgnoredVariables() host.Script {
	script := host.Script(`ignored() { if ` + host.BinDir + `/etcd --version "$2" 2>&1 | ` +
		`grep -q 'not defined'; then echo "$1"; fi; }` + "\n")
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(s.ExtraEnv)), slices.Sorted(maps.Keys(s.SecretEnv))) {
		if flag, isEtcds := strings.CutPrefix(name, "ETCD_"); isEtcds && !slices.Contains(flaglessVariables, name) {
			script += host.Call("ignored", name, "--"+strings.ReplaceAll(strings.ToLower(flag), "_", "-"))
		}
	}
	return script
}

// changesExtraEnv reports whether this apply may give members variables that they have not run with.
// A mere repair starts what has run before, so it needs no check.
func (s Spec) changesExtraEnv(hosts inventory.Inventory) bool {
	return len(s.ExtraEnv)+len(s.SecretEnv) > 0 && (hosts.HostConfigChanged || hosts.Creating())
}

// checkIgnoredVariables refuses variables that etcd does not know. It goes by members that have the wanted version.
func checkIgnoredVariables(d *diff) (plan converge.Plan) {
	for _, m := range d.where(func(m *member) bool { return m.Programs[d.spec.release().Path()] == d.spec.Version }) {
		for _, name := range m.IgnoredVariables {
			text := fmt.Sprintf("etcd %s would ignore %s", d.spec.Version.Tag(), name)
			plan.Report(refusal(IgnoredVariable, d.Name, text, "correct extra_env"))
		}
	}
	return plan
}

// startScript starts etcd, unless it would ignore a variable of extra_env.
// It checks that itself, because in a create or an upgrade the wanted version was not there to be observed.
func (d *diff) startScript() host.Script {
	if !d.spec.changesExtraEnv(d.Inventory) {
		return host.StartUnit(store.Unit)
	}
	return "names=$(\n" + d.spec.listIgnoredVariables() + ")\n" +
		`[ -z "$names" ] || fail "etcd would ignore" $names "of extra_env, so it was not started"` + "\n" +
		host.StartUnit(store.Unit)
}
