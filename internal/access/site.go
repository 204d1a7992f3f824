package access

import (
	"context"
	"errors"
	"net"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// OwnerLabel holds the owner ID of the state that has finished making something in a cluster.
const OwnerLabel = "slipway/owner"

// Intent is what a run wants of a resource.
type Intent int

// The intents. Keep is a refresh, or a repair with no edit.
const (
	Repair Intent = iota
	Create
	Edit
	Delete
)

// Scope is a resource's footing in a cluster.
type Scope struct {
	Target
	Connector *host.Connector
	// UID is that of kube-system where the resource was made, if that is known.
	UID    string
	Owner  string
	Intent Intent
}

// Session is one look at a site's cluster.
type Session struct {
	// Problem says why there is no client, and Next what to do about it.
	Problem, Next string
	Client        *kube.Client
	Catalog       kube.Catalog
	UID           string
}

// Fail records an error of the API, which is never taken to mean that something has been deleted.
func (v *Session) Fail(what string, err error) {
	v.Problem = what + ": " + kube.Cause(err)
	v.Next = "bring the cluster's API back, or check the credentials; if the cluster is gone for good, use terraform state rm"
}

// Visit connects, and checks that it has reached the right cluster.
func (s Scope) Open(ctx context.Context) Session {
	var v Session
	var err error
	if v.Client, err = s.Connect(ctx, s.Connector); err != nil {
		v.Fail("its cluster cannot be reached", err)
		return v
	}
	// Someone with rights in one namespace cannot tell clusters apart.
	system, err := v.Client.CoreV1().Namespaces().Get(ctx, kube.System, metav1.GetOptions{})
	if err == nil {
		v.UID = string(system.UID)
	}
	if err == nil || apierrors.IsForbidden(err) {
		v.Catalog, err = v.Client.Discover()
	}
	switch {
	case err != nil:
		v.Fail("its cluster cannot be reached", err)
	case s.UID != "" && v.UID != "" && v.UID != s.UID:
		v.Problem = "was made in another cluster than the one that answers now"
		v.Next = "check the kubeconfig and its context; to make it anew in this cluster, use terraform state rm"
	}
	return v
}

// Obstacle stops a run that has a change to make, and is otherwise only reported.
func (s Scope) Obstacle(subject, text, next string) converge.Finding {
	finding := converge.Finding{Subject: subject, Text: text, Next: next, Severity: converge.Refusal}
	if s.Intent == Repair {
		finding.Severity = converge.Unrepairable
	}
	return finding
}

// Listeners returns, by node, the ports that programs hold on the hosts that a ref leads to. Kubernetes knows nothing of those.
func (s Scope) Listeners(ctx context.Context) (map[string][]host.Listener, error) {
	if s.Ref == nil || s.Karmada != nil {
		return nil, nil
	}
	var probes host.ProbeSet
	probes.Add(s.Ref.Servers, host.ProbeFacts())
	snapshots, err := s.Connector.Observe(ctx, probes)
	listeners := map[string][]host.Listener{}
	for _, server := range s.Ref.Servers {
		listeners[server.Name] = snapshots.Of(server).Facts.Listeners
	}
	return listeners, err
}

// DialInside connects from a control-plane host of a ref.
func (s Scope) DialInside(ctx context.Context, network, address string) (conn net.Conn, err error) {
	if s.Ref == nil {
		return nil, errors.New("a kubeconfig leads to no host")
	}
	for _, server := range s.Ref.Servers {
		if conn, err = s.Connector.Host(server).Dial(ctx, network, address); err == nil {
			break
		}
	}
	return conn, err
}
