package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// tokenKeyName is the ConfigMap that names the key which signs tokens. Only a cluster that has changed its keys has it.
const tokenKeyName = "slipway-token-key"

// PublishTokenKey tells the users of tokens which key signs them now.
func (c *Client) PublishTokenKey(ctx context.Context, id string) error {
	return c.PutConfigMap(ctx, tokenKeyName, map[string]string{"id": id})
}

// HasOldToken reports whether a service account's Secret has a token from another key than the published one.
func (c *Client) HasOldToken(ctx context.Context, secret *corev1.Secret) (bool, error) {
	signer := pki.SignerOfToken(string(secret.Data[corev1.ServiceAccountTokenKey]))
	if signer == "" {
		return false, nil
	}
	published, err := c.CoreV1().ConfigMaps(System).Get(ctx, tokenKeyName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return false, nil
	}
	return err == nil && published.Data["id"] != signer, err
}

// RenewToken has Kubernetes put a new token into a service account's Secret. The old one ends at once.
func (c *Client) RenewToken(ctx context.Context, namespace, name string) error {
	patch := fmt.Appendf(nil, `{"data":{%q:null}}`, corev1.ServiceAccountTokenKey)
	_, err := c.CoreV1().Secrets(namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return c.AwaitToken(ctx, namespace, name)
}

// AwaitToken waits until Kubernetes has filled a service account's Secret, or has deleted it for lack of an account.
func (c *Client) AwaitToken(ctx context.Context, namespace, name string) error {
	return converge.Await(ctx, time.Minute, func(ctx context.Context) error {
		secret, err := c.Secret(ctx, namespace, name)
		if err == nil && secret.Name != "" && secret.Data[corev1.ServiceAccountTokenKey] == nil {
			return errors.New("it has no token; kube-controller-manager must run its serviceaccount-token controller")
		}
		return err
	})
}

// RenewTokensOf renews each service account's Secret whose token that key has signed. An empty ID names no key.
func (c *Client) RenewTokensOf(ctx context.Context, keyID string) error {
	if keyID == "" {
		return nil
	}
	ofAccounts := metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken)}
	secrets, err := List[corev1.Secret](ctx, c.CoreV1().Secrets("").List, ofAccounts)
	if err != nil {
		return err
	}
	for _, secret := range secrets {
		if pki.SignerOfToken(string(secret.Data[corev1.ServiceAccountTokenKey])) != keyID {
			continue
		}
		if err := c.RenewToken(ctx, secret.Namespace, secret.Name); err != nil {
			return fmt.Errorf("renew the token in the Secret %s/%s: %w", secret.Namespace, secret.Name, err)
		}
	}
	return nil
}
