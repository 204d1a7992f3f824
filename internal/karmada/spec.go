// Package karmada installs a Karmada control plane, and joins clusters to one.
package karmada

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/backing"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// The resources' types.
const (
	Kind       = "slipway_karmada"
	MemberKind = "slipway_karmada_member"
)

const (
	// systemNamespace is where Karmada itself expects its things, in its own API and in members.
	systemNamespace = "karmada-system"
	aggregated      = "karmada-aggregated-apiserver"
	// relayURL is where the aggregated API server finds the tunnel: in its own pod.
	relayURL = "http://127.0.0.1:8088"
)

// DefaultKubernetes is part of stored settings, so a change to it would upgrade every Karmada's API server.
const DefaultKubernetes = "1.34.3"

//go:embed all:hub
var hubFiles embed.FS

// Spec is a control plane as it is wanted.
type Spec struct {
	access.Karmada
	Kubernetes compat.Version
	// Mirror holds every image under its last name, if it is set.
	Mirror     string
	ExtraNames []string
	Backing    backing.Spec
	// CA is the user's own, if it has a certificate. Its key is known only to a plan or an apply.
	CA                     pki.Pair
	RenewBefore, WaitLimit time.Duration
	// CRDs is nil in a refresh.
	CRDs func(context.Context) (crds.Bundle, error)
	// Abandoned lets a destroy go ahead while there are members, or may be.
	Abandoned bool
}

// CRDsURL is upstream's release archive.
func CRDsURL(version compat.Version) string {
	return "https://github.com/karmada-io/karmada/releases/download/" + version.Tag() + "/crds.tar.gz"
}

// image holds versions that are part of stored settings, so a change to one would restart what runs it.
func image(mirror, program string, karmada, kubernetes compat.Version) string {
	upstream := "docker.io/karmada/" + program + ":" + karmada.Tag()
	switch program {
	case "etcd":
		upstream = backing.DefaultImage
	case "haproxy":
		upstream = "docker.io/library/haproxy:3.2-alpine"
	case "kube-apiserver", "kube-controller-manager":
		upstream = "registry.k8s.io/" + program + ":" + kubernetes.Tag()
	case "proxy-server", "proxy-agent":
		upstream = "registry.k8s.io/kas-network-proxy/" + program + ":v0.36.0"
	}
	if mirror == "" {
		return upstream
	}
	return mirror + "/" + path.Base(upstream)
}

// A stage is one Helm release of the embedded chart, which has a template of that name.
type stage struct {
	name     string
	programs []string
	// leaves name the certificates that its pods load.
	leaves []string
}

// The stages, in the order in which they depend on each other. All but inside are in the host cluster.
var (
	servers = []stage{
		{"karmada-etcd", nil, []string{"karmada-etcd"}},
		{
			access.KarmadaAPIServer,
			[]string{"kube-apiserver"},
			[]string{access.KarmadaAPIServer, "karmada-apiserver-etcd-client", "karmada-front-proxy-client"},
		},
		{
			aggregated,
			[]string{aggregated, "proxy-server", "haproxy"},
			[]string{aggregated, aggregated + "-etcd-client", aggregated + "-client", "karmada-proxy-server"},
		},
	}
	inside      = stage{name: "karmada-base"}
	controllers = stage{
		"karmada-controllers",
		[]string{"kube-controller-manager", "karmada-scheduler", "karmada-controller-manager", "karmada-webhook"},
		[]string{
			"karmada-kube-controller-manager-client",
			"karmada-scheduler-client",
			"karmada-controller-manager-client",
			"karmada-webhook-client",
			"karmada-webhook",
		},
	}
)

// store is the backing, with its image.
func (s Spec) store() backing.Spec {
	store := s.Backing
	store.Image = image(s.Mirror, "etcd", s.Version, s.Kubernetes)
	return store
}

// values hold only what the stage uses, so that a change restarts nothing else.
func (s Spec) values(st stage, keys keyring) chart.Values {
	images := map[string]string{}
	for _, program := range st.programs {
		images[program] = image(s.Mirror, program, s.Version, s.Kubernetes)
	}
	values := chart.Merge(s.store().Values("karmada-etcd"), chart.Values{
		"stage":        st.name,
		"images":       chart.ValuesOf(images),
		"certificates": keys.digest(st.leaves),
		"etcd":         chart.Values{"certificate": "karmada-etcd"},
	})
	switch st.name {
	case access.KarmadaAPIServer:
		values["nodePort"] = float64(s.APIPort)
	case aggregated:
		values["nodePort"] = float64(s.TunnelPort)
	case inside.name:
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

// chart has upstream's CRDs in the stage that installs them, so that Helm's record is all that a refresh needs.
func (s Spec) chart(ctx context.Context, st stage) (*chart.Chart, error) {
	embedded, err := chart.Embedded("hub/", hubFiles, backing.Templates)
	if err != nil || st.name != inside.name {
		return embedded, err
	}
	definitions, err := s.definitions(ctx)
	if err != nil {
		return nil, err
	}
	return embedded.WithFile(definitionsFile, definitions)
}

func (s Spec) definitions(ctx context.Context) ([]byte, error) {
	bundle, err := s.CRDs(ctx)
	if err != nil {
		return nil, fmt.Errorf("get Karmada's CRDs: %w", err)
	}
	return json.Marshal(bundle.Definitions)
}

// Images lists those of a control plane and of its members' agents, under their upstream names.
func Images(version, kubernetes compat.Version) []string {
	programs := []string{"etcd", karmadaAgent, proxyAgent}
	for _, st := range append(slices.Clone(servers), controllers) {
		programs = append(programs, st.programs...)
	}
	for i, program := range programs {
		programs[i] = image("", program, version, kubernetes)
	}
	return programs
}
