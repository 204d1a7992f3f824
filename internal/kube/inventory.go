package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Services lists those of every namespace.
func (c *Client) Services(ctx context.Context) ([]corev1.Service, error) {
	return list[corev1.Service](ctx, c.CoreV1().Services("").List, metav1.ListOptions{})
}

// ActivePods lists the pods of every namespace that have not ended.
func (c *Client) ActivePods(ctx context.Context) ([]corev1.Pod, error) {
	return list[corev1.Pod](
		ctx,
		c.CoreV1().Pods("").List,
		metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"},
	)
}

// StorageClasses lists every one.
func (c *Client) StorageClasses(ctx context.Context) ([]storagev1.StorageClass, error) {
	return list[storagev1.StorageClass](ctx, c.StorageV1().StorageClasses().List, metav1.ListOptions{})
}

// Claims lists a namespace's PersistentVolumeClaims.
func (c *Client) Claims(ctx context.Context, namespace string) ([]corev1.PersistentVolumeClaim, error) {
	return list[corev1.PersistentVolumeClaim](
		ctx,
		c.CoreV1().PersistentVolumeClaims(namespace).List,
		metav1.ListOptions{},
	)
}

// All lists the objects of a kind in a namespace. There are none of a kind that is not served.
func (c *Client) All(
	ctx context.Context,
	catalog Catalog,
	kind schema.GroupVersionKind,
	namespace string,
) ([]unstructured.Unstructured, error) {
	shape := Named(kind, namespace, "")
	if !catalog.Serves(shape) {
		return nil, catalog.CheckDiscovered(shape)
	}
	return list[unstructured.Unstructured](ctx, c.Collection(catalog, shape).List, metav1.ListOptions{})
}
