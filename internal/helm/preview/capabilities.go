package preview

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Capabilities is what a rendering needs of a cluster's catalog, in a form that can be stored.
type Capabilities struct {
	Version string `json:"version"`
	// Namespaced says, by API version and kind, whether the objects live in a namespace.
	Namespaced map[string]map[string]bool `json:"namespaced"`
}

// CapabilitiesOf is the inverse of Catalog.
func CapabilitiesOf(catalog kube.Catalog) Capabilities {
	c := Capabilities{Version: catalog.GitVersion, Namespaced: map[string]map[string]bool{}}
	for kind, resource := range catalog.Kinds {
		api := kind.GroupVersion().String()
		if c.Namespaced[api] == nil {
			c.Namespaced[api] = map[string]bool{}
		}
		c.Namespaced[api][kind.Kind] = resource.Namespaced
	}
	return c
}

// Catalog lacks the resources' plurals, and so cannot address them.
func (c Capabilities) Catalog() kube.Catalog {
	catalog := kube.Catalog{GitVersion: c.Version, Kinds: map[schema.GroupVersionKind]kube.Resource{}}
	for api, kinds := range c.Namespaced {
		for kind, namespaced := range kinds {
			catalog.Kinds[schema.FromAPIVersionAndKind(api, kind)] = kube.Resource{Namespaced: namespaced}
		}
	}
	return catalog
}
