package access

import (
	"context"
	"errors"
	"net"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// OwnerLabel holds the owner ID of the state that has finished making something in a cluster.
const OwnerLabel = "slipway/owner"

// Intent is what a run wants of a resource. It is the one way to tell a refresh from an apply.
type Intent int

const (
	// Refresh only looks, and knows only what is in state.
	Refresh Intent = iota
	// Repair is the plan or the apply of a configuration that has not changed.
	Repair
	// Create makes a resource that is not in state, or resumes or adopts it.
	Create
	// Edit is the plan or the apply of a configuration that has changed.
	Edit
	// Delete destroys the resource. Like a refresh, it knows only what is in state.
	Delete
)

// HasConfig reports whether the run has the configuration, with its secrets and the files that it names.
func (i Intent) HasConfig() bool { return i != Refresh && i != Delete }

// IsChange reports whether the user has asked for more than to keep the resource as it is.
func (i Intent) IsChange() bool { return i != Refresh && i != Repair }

// Scope is where a resource lives, who owns it, and what the run wants of it.
type Scope struct {
	Target
	Connector *host.Connector
	// UID is that of kube-system where the resource was made, if that is known.
	UID    string
	Owner  string
	Intent Intent
}

// Session is a connection to a scope's cluster, for one observation.
type Session struct {
	kube.API
	// Problem says why the API cannot be used, and Next what to do about it.
	Problem, Next string
	// UID is that of kube-system.
	UID string
}

// Fail records an error of the API, which is never taken to mean that something has been deleted.
func (s *Session) Fail(what string, err error) {
	cause := kube.Cause(err)
	s.Problem = what + ": " + cause
	// A cluster that refuses the credentials is not gone, so the resource must stay in state.
	switch {
	case kube.MissingRight(cause) != "":
		s.Next = kube.ReadAdvice(cause)
	case apierrors.IsForbidden(err):
		s.Next = "check what the credentials may do, with kubectl auth can-i --list"
	case apierrors.IsUnauthorized(err):
		s.Next = "renew the credentials, which the cluster does not accept"
	default:
		s.Next = "bring the cluster's API back, or check the credentials; " +
			"if the cluster is gone for good, use terraform state rm"
	}
}

// Open connects, and checks that it has reached the right cluster.
func (s Scope) Open(ctx context.Context) Session {
	var session Session
	var err error
	if session.Client, err = s.Connect(ctx, s.Connector); err != nil {
		session.Fail("its cluster cannot be reached", err)
		return session
	}
	// Someone with rights in one namespace cannot tell clusters apart.
	system, err := session.Client.CoreV1().Namespaces().Get(ctx, kube.System, metav1.GetOptions{})
	if err == nil {
		session.UID = string(system.UID)
	}
	if err == nil || apierrors.IsForbidden(err) {
		session.Catalog, err = session.Client.Discover()
	}
	switch {
	case err != nil:
		session.Fail("its cluster cannot be reached", err)
	case s.UID != "" && session.UID != "" && session.UID != s.UID:
		session.Problem = "was made in another cluster than the one that answers now"
		session.Next = "check the kubeconfig and its context; to make it anew in this cluster, use terraform state rm"
	}
	return session
}

// Listeners returns, by node, the ports that programs hold on the hosts that a ref leads to.
// Kubernetes knows nothing of those.
func (s Scope) Listeners(ctx context.Context) (map[string][]host.Listener, error) {
	if s.Ref == nil || s.Nested != nil {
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
