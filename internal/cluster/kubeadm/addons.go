package kubeadm

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	proxyconfig "k8s.io/kube-proxy/config/v1alpha1"
	strictjson "sigs.k8s.io/json"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
)

// DNS is the user's settings of CoreDNS. With its zero value, CoreDNS is as kubeadm makes it.
// Clusters store a digest of its JSON, so the fields must keep their names.
type DNS struct {
	// Upstreams take the place of the nodes' own name servers.
	Upstreams []string `json:",omitempty"`
	// Forward holds the name servers of other zones, and Hosts the address of each static name.
	Forward map[string][]string `json:",omitempty"`
	Hosts   map[string]string   `json:",omitempty"`
	// ExtraConfig holds more server blocks for the Corefile.
	ExtraConfig string `json:",omitempty"`
	Replicas    int    `json:",omitempty"`
}

// managedProxyFields are those that Slipway sets, or that would cut kube-proxy off from the API.
var managedProxyFields = []string{"mode", "clusterCIDR", "hostnameOverride", "clientConnection"}

// ParseProxyConfig reads fields of KubeProxyConfiguration. It refuses unknown ones, of which kubeadm only warns.
func ParseProxyConfig(text string) (map[string]json.RawMessage, error) {
	fields, err := cluster.ParseFields(text, "KubeProxyConfiguration")
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if slices.Contains(managedProxyFields, name) || name == "kind" || name == "apiVersion" {
			return nil, fmt.Errorf("%s is managed by Slipway", name)
		}
	}
	encoded, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	// Kubernetes tells the cases of a name apart, and encoding/json does not.
	unknown, err := strictjson.UnmarshalStrict(encoded, &proxyconfig.KubeProxyConfiguration{})
	return fields, errors.Join(append(unknown, err)...)
}

// proxyDocument is kube-proxy's part of the configuration.
func (c Config) proxyDocument() string {
	own := proxyConfiguration{
		typeMeta: typeMeta{"kubeproxy.config.k8s.io/v1alpha1", "KubeProxyConfiguration"},
		Mode:     c.Cluster.ProxyMode,
	}
	// Each host sets the table's size itself: kube-proxy would exit on a node in a container.
	own.Conntrack.MaxPerCore = new(0)
	ours, _ := json.Marshal(own) // Plain data.
	users, _ := json.Marshal(c.KubeProxy)
	if len(c.KubeProxy) > 0 {
		ours, _ = jsonpatch.MergePatch(ours, users) // Both are objects.
	}
	return cluster.ToYAML(json.RawMessage(ours))
}
