package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/yaml"
)

// Object names an object of a built-in kind: in kube-system, unless the kind has no namespace.
type Object struct{ Kind, Name string }

func (o Object) String() string { return o.Kind + " " + o.Name }

func (c *Client) resource(kind string) dynamic.ResourceInterface {
	version := schema.GroupVersion{Version: "v1"}
	switch kind {
	case "Deployment", "DaemonSet":
		version.Group = "apps"
	case "ClusterRole", "ClusterRoleBinding":
		version.Group = "rbac.authorization.k8s.io"
	case "NetworkPolicy":
		version.Group = "networking.k8s.io"
	}
	plural, _ := meta.UnsafeGuessKindToResource(version.WithKind(kind))
	if strings.HasPrefix(kind, "Cluster") {
		return c.Dynamic.Resource(plural)
	}
	return c.Dynamic.Resource(plural).Namespace(System)
}

// NormalizedJSON returns the object without its status and the metadata that the cluster keeps, or "" if it is missing.
func (c *Client) NormalizedJSON(ctx context.Context, object Object) (string, error) {
	live, err := c.resource(object.Kind).Get(ctx, object.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	labels := live.GetLabels()
	for _, path := range [][]string{
		{"metadata"}, {"status"}, {"secrets"}, {"imagePullSecrets"},
		// kubectl rollout restart writes here, and changes nothing.
		{"spec", "template", "metadata", "annotations"}, {"spec", "template", "metadata", "creationTimestamp"},
	} {
		unstructured.RemoveNestedField(live.Object, path...)
	}
	live.SetName(object.Name)
	live.SetLabels(labels)
	encoded, err := json.Marshal(live)
	return string(encoded), err
}

// Put makes an object exactly what the JSON or YAML says, keeping the metadata that others have given it.
func (c *Client) Put(ctx context.Context, document string) error {
	var wanted unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(document), &wanted); err != nil {
		return err
	}
	resource := c.resource(wanted.GetKind())
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := resource.Get(ctx, wanted.GetName(), metav1.GetOptions{})
		if err == nil {
			replacement := wanted.DeepCopy()
			replacement.Object["metadata"] = live.Object["metadata"]
			if _, err = resource.Update(ctx, replacement, metav1.UpdateOptions{}); !apierrors.IsInvalid(err) {
				return err
			}
			// A field that cannot change, such as a binding's role. Only a valid replacement is worth the deletion.
			_, invalid := resource.Create(ctx, &wanted, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if !apierrors.IsAlreadyExists(invalid) {
				return err
			}
			err = resource.Delete(ctx, wanted.GetName(), metav1.DeleteOptions{})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		_, err = resource.Create(ctx, &wanted, metav1.CreateOptions{})
		return err
	})
}

// PutConfigMap is Put for a ConfigMap in kube-system.
func (c *Client) PutConfigMap(ctx context.Context, name string, data map[string]string) error {
	encoded, err := json.Marshal(corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Data:       data,
	})
	if err != nil {
		return err
	}
	return c.Put(ctx, string(encoded))
}

// Roll replaces a workload's pods one by one, unless it has been rolled for that reason already.
func (c *Client) Roll(ctx context.Context, workload Object, reason string) error {
	patch := fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{"slipway/rolled":%q}}}}}`, reason)
	_, err := c.resource(workload.Kind).
		Patch(ctx, workload.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}
