package kubetest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// MarkStale turns aggregated discovery on, and marks an API such as "apps/v1" as stale there. The API still answers.
func (s *Server) MarkStale(api string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stale = append(s.stale, api)
}

func (s *Server) apis() map[schema.GroupVersion][]metav1.APIResource {
	apis := map[schema.GroupVersion][]metav1.APIResource{}
	for kind, namespaced := range s.namespaced {
		resource := metav1.APIResource{Name: plural(kind), Kind: kind.Kind, Namespaced: namespaced}
		apis[kind.GroupVersion()] = append(apis[kind.GroupVersion()], resource)
	}
	return apis
}

func (s *Server) discovery(urlPath string) any {
	var groups metav1.APIGroupList
	for api, resources := range s.apis() {
		if apiPath(api) == urlPath {
			return metav1.APIResourceList{GroupVersion: api.String(), APIResources: resources}
		}
		if api.Group != "" {
			versions := []metav1.GroupVersionForDiscovery{{GroupVersion: api.String(), Version: api.Version}}
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: api.Group, Versions: versions})
		}
	}
	return map[string]any{
		"/version": map[string]string{"gitVersion": "v1.34.3"},
		"/api":     metav1.APIVersions{Versions: []string{"v1"}},
		"/apis":    groups,
	}[urlPath]
}

// answerAggregatedDiscovery reports whether the request was for aggregated discovery, and has been answered.
func (s *Server) answerAggregatedDiscovery(w http.ResponseWriter, r *http.Request) bool {
	if s.stale == nil || !strings.Contains(r.Header.Get("Accept"), discovery.AcceptV2) {
		return false
	}
	var groups apidiscoveryv2.APIGroupDiscoveryList
	for api, resources := range s.apis() {
		if !strings.HasPrefix(apiPath(api), r.URL.Path+"/") {
			continue
		}
		version := apidiscoveryv2.APIVersionDiscovery{Version: api.Version}
		if slices.Contains(s.stale, api.String()) {
			version.Freshness = apidiscoveryv2.DiscoveryFreshnessStale
		}
		for _, resource := range resources {
			scope := apidiscoveryv2.ScopeCluster
			if resource.Namespaced {
				scope = apidiscoveryv2.ScopeNamespace
			}
			version.Resources = append(version.Resources, apidiscoveryv2.APIResourceDiscovery{
				Resource: resource.Name, Scope: scope,
				ResponseKind: new(metav1.GroupVersionKind(api.WithKind(resource.Kind))),
			})
		}
		groups.Items = append(groups.Items, apidiscoveryv2.APIGroupDiscovery{
			ObjectMeta: metav1.ObjectMeta{Name: api.Group}, Versions: []apidiscoveryv2.APIVersionDiscovery{version},
		})
	}
	w.Header().Set("Content-Type", discovery.AcceptV2)
	_ = json.NewEncoder(w).Encode(groups) // The client may have gone.
	return true
}
