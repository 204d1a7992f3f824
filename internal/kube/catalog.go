package kube

import (
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

// Catalog is what a cluster serves.
type Catalog struct {
	// GitVersion is the API server's own spelling, with any suffix of a distribution.
	GitVersion string
	Kinds      map[schema.GroupVersionKind]Resource
	// Failed holds the APIs whose discovery failed, with the cause. What they serve is unknown.
	Failed map[schema.GroupVersion]error
}

// Resource is how a kind is addressed.
type Resource struct {
	Plural     string
	Namespaced bool
}

// Discover asks the cluster what it serves. An API that is down goes into Failed, and does not hide the others.
func (c *Client) Discover() (Catalog, error) {
	version, err := c.Discovery().ServerVersion()
	if err != nil {
		return Catalog{}, err
	}
	_, lists, err := discovery.ServerGroupsAndResources(c.CurrentDiscovery())
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return Catalog{}, err
	}
	catalog := Catalog{GitVersion: version.GitVersion, Kinds: map[schema.GroupVersionKind]Resource{}, Failed: failed}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
				catalog.Kinds[kind] = Resource{Plural: resource.Name, Namespaced: resource.Namespaced}
			}
		}
	}
	return catalog, nil
}

// Version is the API server's version, or zero if that cannot be parsed.
func (c Catalog) Version() compat.Version {
	version, _ := compat.Find(c.GitVersion)
	return version
}

// Serves reports whether the object's kind exists at its API version.
func (c Catalog) Serves(object *unstructured.Unstructured) bool {
	_, served := c.Kinds[object.GroupVersionKind()]
	return served
}

// CheckDiscovered returns an error when it is unknown whether the object's kind is served.
func (c Catalog) CheckDiscovered(object *unstructured.Unstructured) error {
	api := object.GroupVersionKind().GroupVersion()
	if cause := c.Failed[api]; cause != nil && !c.Serves(object) {
		return fmt.Errorf("the discovery of %s failed: %s", api, Cause(cause))
	}
	return nil
}

// DiscoveryAdvice is what to do about an error of CheckDiscovered.
const DiscoveryAdvice = "bring that API back (see kubectl get apiservices); if it is gone for good, " +
	"delete its APIService"

// Place sets the namespace in which an object will live.
// That is the fallback if the object names none, and none if its kind is not namespaced.
func (c Catalog) Place(object *unstructured.Unstructured, fallback string) {
	switch resource, served := c.Kinds[object.GroupVersionKind()]; {
	case !served:
	case !resource.Namespaced:
		object.SetNamespace("")
	case object.GetNamespace() == "":
		object.SetNamespace(fallback)
	}
}

// Unserved says why the object's API is not there, and what to do.
func (c Catalog) Unserved(object *unstructured.Unstructured) (why, next string) {
	if err := c.CheckDiscovered(object); err != nil {
		return "cannot be read: " + err.Error(), DiscoveryAdvice
	}
	api, kind := object.GetAPIVersion(), object.GroupVersionKind()
	why = fmt.Sprintf("uses %s, which this cluster (%s) does not serve", api, c.GitVersion)
	if dropped, ok := compat.Dropped(api, kind.Kind); ok {
		const text = ": Kubernetes %d.%d dropped it for %s"
		why += fmt.Sprintf(text, dropped.In.Major, dropped.In.Minor, dropped.Replacement)
		return why, "take a release of it that uses " + dropped.Replacement
	}
	for other := range c.Kinds {
		if other.GroupKind() == kind.GroupKind() {
			return why, "use a version that `kubectl api-versions` lists for " + path.Dir(api)
		}
	}
	return why, "install the CRD or the API that defines " + kind.Kind + " first"
}

// Mapper maps the served kinds to their resources.
func (c Catalog) Mapper() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	for kind, resource := range c.Kinds {
		scope := meta.RESTScopeRoot
		if resource.Namespaced {
			scope = meta.RESTScopeNamespace
		}
		plural := kind.GroupVersion().WithResource(resource.Plural)
		mapper.AddSpecific(kind, plural, plural, scope)
	}
	return mapper
}

// KarmadaCluster is the kind that only Karmada's own API serves.
var KarmadaCluster = schema.GroupVersionKind{Group: "cluster.karmada.io", Version: "v1alpha1", Kind: "Cluster"}

// IsKarmada reports whether workloads here are only templates, which run in member clusters.
func (c Catalog) IsKarmada() bool {
	_, served := c.Kinds[KarmadaCluster]
	// The kind comes from an aggregated API server, which may be down while the rest of Karmada works.
	return served || c.Failed[KarmadaCluster.GroupVersion()] != nil
}
