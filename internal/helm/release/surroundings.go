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
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Surroundings are what a candidate could clash with, or needs. Each part is read only if the candidate touches it.
type Surroundings struct {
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

// The checks that need rights in the whole cluster.
const (
	nodePortCheck = "NodePorts"
	storageCheck  = "storage"
	hostPortCheck = "host ports"
)

func (r *Release) probes(ctx context.Context, v access.Session, c *Candidate) (Surroundings, error) {
	s := Surroundings{Existing: map[string]*unstructured.Unstructured{}}
	for _, object := range slices.Concat(c.Bundled, c.Objects) {
		live, err := v.Client.Live(ctx, v.Catalog, object)
		if err != nil {
			return s, fmt.Errorf("look for %s: %w", kube.Title(object), err)
		}
		if live != nil {
			s.Existing[kube.Title(object)] = live
		}
	}
	_, err := v.Client.CoreV1().Namespaces().Get(ctx, r.Namespace, metav1.GetOptions{})
	s.NoNamespace = apierrors.IsNotFound(err)

	for _, part := range []struct {
		check  string
		needed bool
		read   func() error
	}{
		{nodePortCheck, slices.ContainsFunc(c.all(), func(o *unstructured.Unstructured) bool { return nodePorts(o) != nil }), func() (err error) {
			s.Services, err = v.Client.Services(ctx)
			return err
		}},
		{storageCheck, slices.ContainsFunc(c.all(), func(o *unstructured.Unstructured) bool { return claims(o) != nil }), func() error {
			return s.readStorage(ctx, v.Client)
		}},
		{hostPortCheck, slices.ContainsFunc(c.all(), func(o *unstructured.Unstructured) bool { return hostPorts(podSpec(o)) != nil }), func() error {
			return s.readHostPorts(ctx, v.Client, r.Scope)
		}},
	} {
		if !part.needed {
			continue
		}
		if err := part.read(); apierrors.IsForbidden(err) {
			s.Forbidden = append(s.Forbidden, part.check)
		} else if err != nil {
			return s, fmt.Errorf("check %s: %w", part.check, err)
		}
	}
	return s, nil
}

func (s *Surroundings) readStorage(ctx context.Context, client *kube.Client) (err error) {
	if s.Classes, err = client.StorageClasses(ctx); err != nil {
		return err
	}
	if s.Volumes, err = client.Volumes(ctx); err != nil {
		return err
	}
	s.Claims, err = client.Claims(ctx, metav1.NamespaceAll)
	return err
}

func (s *Surroundings) readHostPorts(ctx context.Context, client *kube.Client, site access.Scope) (err error) {
	if s.Nodes, err = client.Nodes(ctx); err != nil {
		return err
	}
	if s.Pods, err = client.ActivePods(ctx); err != nil {
		return err
	}
	s.Listeners, err = site.Listeners(ctx)
	return err
}
