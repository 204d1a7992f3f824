package hub

import (
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
)

// A stage is one Helm release of the embedded chart, which has a template of that name.
type stage struct {
	name     string
	programs []string
	// certificates name those that its pods load with any settings. See loadedBy.
	certificates []string
	// revision counts the changes to the files of the chart that it is made from.
	revision int
	// option is nil for a stage that every hub has.
	option func(Spec) bool
}

// The stages. All but base and optionAPIs are in the outer cluster.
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
			"karmada-aggregated-apiserver-client", karmada.TunnelServer,
		},
	}
	base        = stage{name: "karmada-base", revision: 2}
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

	search = stage{
		name: "karmada-search", programs: []string{"karmada-search", "haproxy"}, revision: 1,
		certificates: []string{"karmada-search", "karmada-search-etcd-client", "karmada-search-client"},
		option:       func(s Spec) bool { return s.Search },
	}
	metricsAdapter = stage{
		name: "karmada-metrics-adapter", programs: []string{"karmada-metrics-adapter", "haproxy"}, revision: 1,
		certificates: []string{"karmada-metrics-adapter", "karmada-metrics-adapter-client"},
		option:       func(s Spec) bool { return s.MetricsAdapter },
	}
	descheduler = stage{
		name: "karmada-descheduler", programs: []string{"karmada-descheduler"}, revision: 1,
		certificates: []string{"karmada-descheduler-client", estimatorCaller},
		option:       func(s Spec) bool { return s.Descheduler },
	}
	optionAPIs = stage{
		name: "karmada-options", revision: 1,
		option: func(s Spec) bool { return s.Search || s.MetricsAdapter || s.Descheduler },
	}

	coreStages   = []stage{etcd, apiServer, aggregated, controllers}
	optionStages = []stage{search, metricsAdapter, descheduler}
	allStages    = []stage{
		etcd, apiServer, aggregated, base, controllers, search, metricsAdapter, descheduler, optionAPIs,
	}
)

func (st stage) wanted(s Spec) bool { return st.option == nil || st.option(s) }

// wantedStages lists those in the outer cluster.
func (s Spec) wantedStages() []stage {
	return slices.DeleteFunc(slices.Concat(coreStages, optionStages), func(st stage) bool { return !st.wanted(s) })
}

// relaysOptions reports whether an option reaches members through the tunnel, whose relay is in other pods.
func (s Spec) relaysOptions() bool { return s.TunnelPort != 0 && (s.Search || s.MetricsAdapter) }

// loadedBy names the certificates that the stage's pods load.
func (s Spec) loadedBy(st stage) []string {
	switch {
	case st.name == controllers.name && s.Descheduler:
		return append(slices.Clone(st.certificates), estimatorCaller)
	case (st.name == search.name || st.name == metricsAdapter.name) && s.relaysOptions():
		return append(slices.Clone(st.certificates), relayCertificate)
	}
	return st.certificates
}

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

// values are those of a stage's release. They hold only what it uses, so that a change restarts nothing else.
func (s Spec) values(st stage, keys secrets) chart.Values {
	inner := chart.Values{"stage": st.name, "hostNamespace": s.Namespace, "ca": keys.authority("ca").Cert}
	switch st.name {
	case base.name:
		return chart.Merge(
			inner,
			chart.Values{"version": s.Version.String(), "adminGroup": s.AdminGroup, "url": s.URL()},
		)
	case optionAPIs.name:
		on := chart.Values{"search": s.Search, "metricsAdapter": s.MetricsAdapter, "descheduler": s.Descheduler}
		return chart.Merge(inner, on)
	}
	images := map[string]string{}
	for _, program := range st.programs {
		images[program] = s.image(program)
	}
	values := chart.Merge(s.storage().Values(etcd.name), chart.Values{
		"stage":        st.name,
		"images":       chart.ValuesOf(images),
		"certificates": keys.digest(s.loadedBy(st)),
		"etcd":         chart.Values{"certificate": "karmada-etcd"},
	})
	switch st.name {
	case apiServer.name:
		values["nodePort"] = float64(s.APIPort)
	case aggregated.name:
		values["nodePort"] = float64(s.TunnelPort)
	}
	return chart.Merge(values, chart.ValuesOf(s.podSettings(st)))
}

// podSettings are values that are left out while they are not set, so that they change no release that lacks them.
type podSettings struct {
	Replicas    int                             `json:"replicas,omitempty"`
	PullSecrets []string                        `json:"pullSecrets,omitempty"`
	Tuning      map[string]karmada.TuningValues `json:"tuning,omitempty"`
	// Relay is relaysOptions, at both of its ends.
	Relay bool `json:"relay,omitempty"`
	// EstimatorPrefix is set for the programs that ask the estimators.
	EstimatorPrefix string `json:"estimatorPrefix,omitempty"`
}

func (s Spec) podSettings(st stage) podSettings {
	settings := podSettings{PullSecrets: s.PullSecrets, Tuning: map[string]karmada.TuningValues{}}
	programs := st.programs
	if st.name == etcd.name {
		programs = []string{"etcd"}
	} else if s.Replicas > 1 {
		settings.Replicas = s.Replicas
	}
	for _, program := range programs {
		if tuning, set := s.Tuning[program]; set {
			settings.Tuning[program] = tuning.Values()
		}
	}
	settings.Relay = s.relaysOptions() && slices.Contains(programs, "haproxy")
	if slices.Contains(s.loadedBy(st), estimatorCaller) {
		settings.EstimatorPrefix = karmada.EstimatorPrefix
	}
	return settings
}
