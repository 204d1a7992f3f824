package kube

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ActivePods lists the pods of every namespace that have not ended.
func (c *Client) ActivePods(ctx context.Context) ([]corev1.Pod, error) {
	return c.Pods(ctx, "", metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"})
}

// Pods lists a namespace's pods.
func (c *Client) Pods(ctx context.Context, namespace string, options metav1.ListOptions) ([]corev1.Pod, error) {
	return List[corev1.Pod](ctx, c.CoreV1().Pods(namespace).List, options)
}

// ReplicaSets lists a namespace's ReplicaSets.
func (c *Client) ReplicaSets(
	ctx context.Context, namespace string, options metav1.ListOptions,
) ([]appsv1.ReplicaSet, error) {
	return List[appsv1.ReplicaSet](ctx, c.AppsV1().ReplicaSets(namespace).List, options)
}

// Claims lists a namespace's PersistentVolumeClaims.
func (c *Client) Claims(ctx context.Context, namespace string) ([]corev1.PersistentVolumeClaim, error) {
	claims := c.CoreV1().PersistentVolumeClaims(namespace)
	return List[corev1.PersistentVolumeClaim](ctx, claims.List, metav1.ListOptions{})
}

// Secret reads a Secret. It is empty, and has no name, when there is none.
func (c *Client) Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	secret, err := c.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &corev1.Secret{}, nil
	}
	return secret, err
}
