// Package karmada is what a Karmada control plane (hub) and its members (member) share:
// the way into its API, its images, and its certificates.
package karmada

import (
	"path"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdbackup"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// The names of Karmada's programs and objects.
const (
	// SystemNamespace is where Karmada itself expects its things, in its own API and in members.
	SystemNamespace = "karmada-system"

	APIServer           = "karmada-apiserver"
	AggregatedAPIServer = "karmada-aggregated-apiserver"
	Agent               = "karmada-agent"
	ProxyAgent          = "proxy-agent"
	// TunnelServer is the Service of the tunnel's NodePort, and a name in its certificate.
	TunnelServer = "karmada-proxy-server"

	// Estimator is the program that tells the descheduler about one member. It is also the name of its user,
	// and of the Secret with its certificate. EstimatorLogin is the Secret with which it logs in to Karmada.
	Estimator      = "karmada-scheduler-estimator"
	EstimatorLogin = Estimator + "-client"
	// EstimatorPrefix, a dash and a member's name make the name of its Service. Upstream's is too long for some.
	EstimatorPrefix = "estimator"

	// AuthoritiesSecret holds the CAs of a hub. TunnelCA is one of them.
	AuthoritiesSecret = "karmada-authorities"
	TunnelCA          = "tunnel-ca"

	// ClustersPath is where the aggregated API server lists the members.
	ClustersPath = "/apis/cluster.karmada.io/v1alpha1/clusters"
)

// Image names the image of a program. Its versions are part of stored settings, so a change restarts what runs it.
func Image(mirror, program string, karmada, kubernetes compat.Version) string {
	upstream := "docker.io/karmada/" + program + ":" + karmada.Tag()
	switch program {
	case "etcd":
		upstream = etcdchart.DefaultImage
	case "busybox":
		upstream = etcdbackup.DefaultShellImage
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

var sourcePort = regexp.MustCompile(`[\d.]+:\d+->`)

// StableText shortens a message, and leaves out what changes from plan to plan.
func StableText(text string) string {
	const longest = 300
	text = strings.Join(strings.Fields(sourcePort.ReplaceAllString(text, "")), " ")
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}

// StableCause is the StableText of an error's cause.
func StableCause(err error) string { return StableText(kube.Cause(err)) }

// AuthorityIn returns one of the CAs in an AuthoritiesSecret.
func AuthorityIn(secret corev1.Secret, name string) pki.Pair {
	return pki.Pair{Cert: string(secret.Data[name+".crt"]), Key: string(secret.Data[name+".key"])}
}
