package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// RewriteSecrets has the API servers store each Secret again, with the key that now writes. No content changes.
func (c *Client) RewriteSecrets(ctx context.Context) error {
	const atOnce = 8
	secrets, err := List[corev1.Secret](ctx, c.CoreV1().Secrets("").List, metav1.ListOptions{})
	if err != nil {
		return err
	}
	return converge.Each(atOnce, secrets, func(_ int, secret corev1.Secret) error {
		_, err := c.CoreV1().Secrets(secret.Namespace).
			Patch(ctx, secret.Name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("rewrite the Secret %s/%s: %s", secret.Namespace, secret.Name, Cause(err))
		}
		return nil
	})
}
