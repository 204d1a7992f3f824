package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// CurrentDiscovery is a discovery client that does not take a stale API to be down.
func (c *Client) CurrentDiscovery() discovery.DiscoveryInterface {
	return currentDiscovery{discovery.NewDiscoveryClient(c.Discovery().RESTClient())}
}

type currentDiscovery struct{ *discovery.DiscoveryClient }

// GroupsAndMaybeResourcesWithContext gives no resources if an API is marked as stale, so that client-go asks each API.
// The API server sets that mark when an aggregated API fails, and tries again with a growing delay.
// So the mark can outlast an outage by minutes.
func (d currentDiscovery) GroupsAndMaybeResourcesWithContext(ctx context.Context) (
	*metav1.APIGroupList, map[schema.GroupVersion]*metav1.APIResourceList, map[schema.GroupVersion]error, error,
) {
	groups, resources, stale, err := d.DiscoveryClient.GroupsAndMaybeResourcesWithContext(ctx)
	if len(stale) == 0 {
		return groups, resources, stale, err
	}
	groupsOnly := *d.DiscoveryClient
	groupsOnly.UseLegacyDiscovery = true
	return groupsOnly.GroupsAndMaybeResourcesWithContext(ctx)
}
