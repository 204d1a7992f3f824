// Package kube is the client of a Kubernetes API: it reads, drains and explains failures.
// Its subpackages write objects (apply), wait for them (ready) and delete them (ownership).
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

// System is the namespace of Kubernetes' own objects, and of Slipway's.
const System = metav1.NamespaceSystem

const requestLimit = 20 * time.Second

// Client is a connection to one cluster.
type Client struct {
	kubernetes.Interface
	Dynamic dynamic.Interface
	Config  *rest.Config
	// HTTP is the connection pool, for a library that makes requests of its own.
	HTTP *http.Client
}

// New makes a client. It does not connect.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.Timeout = requestLimit
	config.UserAgent = "slipway"
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return LimitResponses(next, maxResponseBytes) })
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	typed, err := kubernetes.NewForConfigAndClient(config, shared)
	if err != nil {
		return nil, err
	}
	untyped, err := dynamic.NewForConfigAndClient(config, shared)
	return &Client{Interface: typed, Dynamic: untyped, Config: config, HTTP: shared}, err
}

// Raw gets a path such as /readyz. The body comes with an error too.
func (c *Client) Raw(ctx context.Context, path string) (string, error) {
	body, err := c.CoreV1().RESTClient().Get().AbsPath(path).MaxRetries(0).DoRaw(ctx)
	return string(body), err
}

// Version is that of the API server that answers.
func (c *Client) Version(ctx context.Context) (compat.Version, error) {
	body, err := c.Raw(ctx, "/version")
	if err != nil {
		return compat.Version{}, err
	}
	var info struct{ GitVersion string }
	if json.Unmarshal([]byte(body), &info) == nil {
		if version, ok := compat.Find(info.GitVersion); ok {
			return version, nil
		}
	}
	return compat.Version{}, errors.New("/version does not give a version")
}

// List reads a collection page by page. Page is the List method of a typed or a dynamic client.
func List[Item any, Page runtime.Object](
	ctx context.Context, page func(context.Context, metav1.ListOptions) (Page, error), options metav1.ListOptions,
) ([]Item, error) {
	var items []Item
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return page(ctx, options)
	})
	err := pages.EachListItem(ctx, options, func(object runtime.Object) error {
		item, ok := any(object).(*Item)
		if !ok {
			return fmt.Errorf("the API listed a %T", object)
		}
		items = append(items, *item)
		return nil
	})
	return items, err
}

// Nodes lists every Node.
func (c *Client) Nodes(ctx context.Context) ([]corev1.Node, error) {
	return List[corev1.Node](ctx, c.CoreV1().Nodes().List, metav1.ListOptions{})
}

// Volumes lists every PersistentVolume.
func (c *Client) Volumes(ctx context.Context) ([]corev1.PersistentVolume, error) {
	return List[corev1.PersistentVolume](ctx, c.CoreV1().PersistentVolumes().List, metav1.ListOptions{})
}

// Close ends the client's idle connections.
func (c *Client) Close() { utilnet.CloseIdleConnectionsFor(c.HTTP.Transport) }
