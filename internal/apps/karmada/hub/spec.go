// Package hub installs a Karmada control plane. Start at phases.go.
package hub

import (
	"context"
	"embed"
	"maps"
	"slices"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdbackup"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Kind is the resource's type.
const Kind = "slipway_karmada"

// DefaultKubernetes is part of stored settings, so a change to it would upgrade every Karmada's API server.
const DefaultKubernetes = "1.34.3"

//go:embed all:chart
var chartFiles embed.FS

// Spec is a control plane as it is wanted.
type Spec struct {
	karmada.Ref
	Kubernetes             compat.Version
	ExtraNames             []string
	Storage                etcdchart.Spec
	Backups                etcdbackup.Settings
	Search, MetricsAdapter bool
	// Tuning is filed by the names in Programs.
	Tuning map[string]karmada.Tuning
	// CA is the user's own, if it has a certificate. Its key is known only to a plan or an apply.
	CA                     pki.Pair
	RenewBefore, WaitLimit time.Duration
	// LoadCRDs is called only by a run that has the configuration.
	LoadCRDs func(context.Context) (crds.Bundle, error)
	// CRDsPinned is set when the user has given their checksum. Otherwise they must be those of the release.
	CRDsPinned bool
	// Abandoned lets a destroy go ahead while there are members, or may be.
	Abandoned bool
}

// CRDsURL is upstream's release archive.
func CRDsURL(version compat.Version) string {
	return "https://github.com/karmada-io/karmada/releases/download/" + version.Tag() + "/crds.tar.gz"
}

// storage is Storage, with the image of its etcd.
func (s Spec) storage() etcdchart.Spec {
	storage := s.Storage
	storage.Image = s.image("etcd")
	return storage
}

func (s Spec) image(program string) string {
	return karmada.Image(s.Mirror, program, s.Version, s.Kubernetes)
}

// Programs lists those that a user can tune.
func Programs() []string {
	programs := []string{"etcd"}
	for _, st := range slices.Concat(coreStages, optionStages) {
		programs = append(programs, st.programs...)
	}
	return slices.Compact(slices.Sorted(slices.Values(programs)))
}

// Images lists those of a control plane with every option, and of its members' agents, under their upstream names.
func Images(version, kubernetes compat.Version) (images []string) {
	for _, program := range append(Programs(), "busybox", karmada.Estimator, karmada.Agent, karmada.ProxyAgent) {
		images = append(images, karmada.Image("", program, version, kubernetes))
	}
	return images
}

// Classify returns what is refused of a change of settings. For a create, before is the same as after.
func Classify(before, after Spec) []app.Refusal {
	refusals := etcdchart.Classify(before.Storage, after.Storage)
	refuse := func(attribute, summary, detail string) {
		refusal := app.Refusal{Attribute: attribute, RestsOn: []string{attribute}, Summary: summary, Detail: detail}
		refusals = append(refusals, refusal)
	}
	if err := compat.CheckKarmadaUpgrade(before.Version, after.Version); err != nil {
		refuse("version", "This change of version is not possible", err.Error())
	}
	if err := compat.CheckKubernetesUpgrade(before.Kubernetes, after.Kubernetes); err != nil {
		refuse("kubernetes_version", "This change of version is not possible", err.Error())
	}
	if pki.Fingerprint(before.CA.Cert) != pki.Fingerprint(after.CA.Cert) {
		refuse("ca", "ca cannot change", "Every member and every kubeconfig trusts the present one. Put it back.")
	}
	if after.APIPort != 0 && after.APIPort == after.TunnelPort {
		refuse("tunnel_node_port", "The same port twice", "api_node_port and tunnel_node_port must differ.")
	}
	if len(after.FallbackAddresses) > 0 && after.Address != "" && !karmada.IsIP(after.Address) {
		refuse("fallback_addresses", "fallback_addresses needs an IP address",
			"address is a name, which agents look up themselves. Have that name lead to several nodes.")
	}
	for _, program := range slices.Sorted(maps.Keys(after.Tuning)) {
		if problem := after.checkTuning(program); problem != "" {
			const summary = "These settings would not be used"
			restsOn := []string{"components", "tunnel", "search", "descheduler", "metrics_adapter"}
			refusals = append(refusals,
				app.Refusal{Attribute: "components", RestsOn: restsOn, Summary: summary, Detail: problem})
		}
	}
	return append(refusals, after.backups().Check()...)
}

// checkTuning says why the program would not take its settings, or is empty.
func (s Spec) checkTuning(program string) string {
	tuning := s.Tuning[program]
	ofTunnel := program == "proxy-server" || program == "haproxy"
	isOff := func(st stage) bool { return st.name == program && !st.wanted(s) }
	switch {
	case ofTunnel && s.TunnelPort == 0 || slices.ContainsFunc(optionStages, isOff):
		return program + " is not turned on."
	case ofTunnel && len(tuning.Flags) > 0:
		return program + " takes only requests and limits."
	case len(tuning.FeatureGates) > 0 && (ofTunnel || slices.Contains(withoutGates, program)):
		return program + " has no feature gates."
	}
	return ""
}

var withoutGates = []string{"etcd", descheduler.name, metricsAdapter.name}
