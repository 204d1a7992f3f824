package release

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// PreflightState is what a candidate could clash with, or needs. Each part is read only if the candidate touches it.
type PreflightState struct {
	// Existing holds, by title, those of the candidate's objects that are there already.
	Existing    map[string]*unstructured.Unstructured
	NoNamespace bool

	Services []corev1.Service

	Classes []storagev1.StorageClass
	Volumes []corev1.PersistentVolume
	Claims  []corev1.PersistentVolumeClaim

	Nodes     []corev1.Node
	Pods      []corev1.Pod
	Listeners map[string][]host.Listener

	// Forbidden lists the checks for which the credentials do not reach.
	Forbidden []string
}

// clusterChecks need rights in the whole cluster.
var clusterChecks = []struct {
	name string
	// inKarmada is unset for a check of nodes or storage, which in Karmada are those of its members.
	inKarmada bool
	concerns  func(*unstructured.Unstructured) bool
	read      func(*PreflightState, context.Context, *kube.Client, access.Scope) error
	check     func(*Candidate) []converge.Finding
}{
	{"NodePorts", true, hasNodePorts, (*PreflightState).readServices, checkNodePorts},
	{"storage", false, hasClaims, (*PreflightState).readStorage, checkStorage},
	{"host ports", false, hasHostPorts, (*PreflightState).readHostPorts, checkHostPorts},
}

func hasNodePorts(object *unstructured.Unstructured) bool { return nodePorts(object) != nil }

func hasClaims(object *unstructured.Unstructured) bool { return claims(object) != nil }

func hasHostPorts(object *unstructured.Unstructured) bool { return hostPorts(podSpec(object)) != nil }

func (r *Release) readPreflightState(ctx context.Context, api kube.API, c *Candidate) (PreflightState, error) {
	s := PreflightState{Existing: map[string]*unstructured.Unstructured{}}
	for _, object := range slices.Concat(c.Bundled, c.Objects) {
		live, err := api.Get(ctx, object)
		if err != nil {
			return s, fmt.Errorf("look for %s: %w", kube.Title(object), err)
		}
		if live != nil {
			s.Existing[kube.Title(object)] = live
		}
	}
	_, err := api.Client.CoreV1().Namespaces().Get(ctx, r.Namespace, metav1.GetOptions{})
	s.NoNamespace = apierrors.IsNotFound(err)

	for _, check := range clusterChecks {
		if !slices.ContainsFunc(c.all(), check.concerns) {
			continue
		}
		if err := check.read(&s, ctx, api.Client, r.Scope); apierrors.IsForbidden(err) {
			s.Forbidden = append(s.Forbidden, check.name)
		} else if err != nil {
			return s, fmt.Errorf("check %s: %w", check.name, err)
		}
	}
	return s, nil
}

func (s *PreflightState) readServices(ctx context.Context, client *kube.Client, _ access.Scope) (err error) {
	s.Services, err = kube.List[corev1.Service](ctx, client.CoreV1().Services("").List, metav1.ListOptions{})
	return err
}

func (s *PreflightState) readStorage(ctx context.Context, client *kube.Client, _ access.Scope) (err error) {
	classes := client.StorageV1().StorageClasses()
	if s.Classes, err = kube.List[storagev1.StorageClass](ctx, classes.List, metav1.ListOptions{}); err != nil {
		return err
	}
	if s.Volumes, err = client.Volumes(ctx); err != nil {
		return err
	}
	s.Claims, err = client.Claims(ctx, metav1.NamespaceAll)
	return err
}

func (s *PreflightState) readHostPorts(ctx context.Context, client *kube.Client, scope access.Scope) (err error) {
	if s.Nodes, err = client.Nodes(ctx); err != nil {
		return err
	}
	if s.Pods, err = client.ActivePods(ctx); err != nil {
		return err
	}
	s.Listeners, err = scope.Listeners(ctx)
	return err
}
