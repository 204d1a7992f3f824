// Package hub installs a Karmada control plane. Start at phases.go.
package hub

import (
	"context"
	"embed"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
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
	Kubernetes compat.Version
	// Mirror holds every image under its last name, if it is set.
	Mirror     string
	ExtraNames []string
	Storage    etcdchart.Spec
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

// A stage is one Helm release of the embedded chart, which has a template of that name.
type stage struct {
	name     string
	programs []string
	// certificates name those that its pods load.
	certificates []string
	// revision counts the changes to the files of the chart that it is made from.
	revision int
}

// The stages. All but base are in the outer cluster.
var (
	etcd = stage{name: "karmada-etcd", certificates: []string{"karmada-etcd"}, revision: 1}

	apiServer = stage{
		name: karmada.APIServer, programs: []string{"kube-apiserver"}, revision: 1,
		certificates: []string{karmada.APIServer, "karmada-apiserver-etcd-client", "karmada-front-proxy-client"},
	}
	aggregated = stage{
		name: karmada.AggregatedAPIServer, revision: 2,
		programs: []string{karmada.AggregatedAPIServer, "proxy-server", "haproxy"},
		certificates: []string{
			"karmada-aggregated-apiserver", "karmada-aggregated-apiserver-etcd-client",
			"karmada-aggregated-apiserver-client", "karmada-proxy-server",
		},
	}
	base        = stage{name: "karmada-base", revision: 1}
	controllers = stage{
		name: "karmada-controllers", revision: 1,
		programs: []string{
			"kube-controller-manager", "karmada-scheduler", "karmada-controller-manager", "karmada-webhook",
		},
		certificates: []string{
			"karmada-kube-controller-manager-client", "karmada-scheduler-client", "karmada-controller-manager-client",
			"karmada-webhook-client", "karmada-webhook",
		},
	}

	outerStages = []stage{etcd, apiServer, aggregated, controllers}
)

// chartRevision is that of the stage's release.
func (s Spec) chartRevision(st stage) int {
	switch {
	case st.name == etcd.name:
		return st.revision + etcdchart.Revision - 1
	case st.name == aggregated.name && st.revision == 2 && s.TunnelPort == 0:
		// Revision 2 changes only the tunnel.
		return 1
	}
	return st.revision
}

// storage is Storage, with the image of its etcd.
func (s Spec) storage() etcdchart.Spec {
	storage := s.Storage
	storage.Image = karmada.Image(s.Mirror, "etcd", s.Version, s.Kubernetes)
	return storage
}

// values are those of a stage's release. They hold only what it uses, so that a change restarts nothing else.
func (s Spec) values(st stage, keys secrets) chart.Values {
	images := map[string]string{}
	for _, program := range st.programs {
		images[program] = karmada.Image(s.Mirror, program, s.Version, s.Kubernetes)
	}
	values := chart.Merge(s.storage().Values("karmada-etcd"), chart.Values{
		"stage":        st.name,
		"images":       chart.ValuesOf(images),
		"certificates": keys.digest(st.certificates),
		"etcd":         chart.Values{"certificate": "karmada-etcd"},
	})
	switch st.name {
	case karmada.APIServer:
		values["nodePort"] = float64(s.APIPort)
	case karmada.AggregatedAPIServer:
		values["nodePort"] = float64(s.TunnelPort)
	case base.name:
		return chart.Values{
			"stage":         st.name,
			"version":       s.Version.String(),
			"hostNamespace": s.Namespace,
			"adminGroup":    s.AdminGroup,
			"ca":            keys.authority("ca").Cert,
		}
	}
	return values
}

// Images lists those of a control plane and of its members' agents, under their upstream names.
func Images(version, kubernetes compat.Version) []string {
	programs := []string{"etcd", karmada.Agent, karmada.ProxyAgent}
	for _, st := range outerStages {
		programs = append(programs, st.programs...)
	}
	for i, program := range programs {
		programs[i] = karmada.Image("", program, version, kubernetes)
	}
	return programs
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
	return refusals
}
