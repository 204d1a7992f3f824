package kube

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// NodeFollower keeps a copy of the Nodes. After the first list it reads only their changes.
type NodeFollower struct {
	// MostListed is the number of Nodes up to which they are listed each time, since a watch takes a few seconds.
	MostListed int

	nodes map[string]corev1.Node
	// version is the resource version up to which the copy has every change.
	version string
}

// Current returns the Nodes by name. The map is good until the next call.
func (f *NodeFollower) Current(ctx context.Context, client *Client) (map[string]corev1.Node, error) {
	// An API server keeps changes for a minute or more. After a longer pause it refuses, and the Nodes are listed.
	if len(f.nodes) > f.MostListed && f.readChanges(ctx, client) == nil {
		return f.nodes, nil
	}
	f.nodes = nil
	head, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	nodes, err := client.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	f.nodes, f.version = map[string]corev1.Node{}, head.ResourceVersion
	for _, node := range nodes {
		f.nodes[node.Name] = node
	}
	return f.nodes, nil
}

// readChanges watches until the first bookmark, which comes after every earlier change.
func (f *NodeFollower) readChanges(ctx context.Context, client *Client) error {
	// An API server sends a bookmark about two seconds before a watch's end.
	// It may send none, above all when no Node has changed, which is rare among hundreds.
	options := metav1.ListOptions{ResourceVersion: f.version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(4))}
	watcher, err := client.CoreV1().Nodes().Watch(ctx, options)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		node, isNode := event.Object.(*corev1.Node)
		switch {
		case !isNode:
			return errors.New("the changes are no longer kept")
		case event.Type == watch.Bookmark:
			f.version = node.ResourceVersion
			return nil
		case event.Type == watch.Deleted:
			delete(f.nodes, node.Name)
		default:
			f.nodes[node.Name] = *node
		}
	}
	return errors.New("the watch has ended without a bookmark")
}
