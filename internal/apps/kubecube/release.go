package kubecube

import (
	"cmp"
	"context"
	"crypto/md5"
	"embed"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

// chartRevision counts the changes to what Slipway adds to upstream's chart: additions, and postRender.
const chartRevision = 1

//go:embed additions
var additions embed.FS

// release runs no hook. Slipway makes the certificates, HNC's namespace and the webhooks itself,
// and so can repair them.
func (k *KubeCube) release(c credentials) release.Spec {
	credentialsDigest := chart.Digest(c.local, c.pivot, cmp.Or(c.pivotKeys, &keys{}).JWT)
	return release.Spec{
		Name: releaseName, Namespace: Namespace, Origin: k.spec.Origin,
		Values: k.spec.values(k.pivot != nil, credentialsDigest),
		Chart:  k.chart, ChartRevision: chartRevision, PostRender: postRender,
		CreateNamespace: true, Wait: true, WaitLimit: k.spec.WaitLimit, MaxHistory: 5, Ignore: ignoredFields(),
		Secret: func(ctx context.Context, client *kube.Client, previous chart.Values) (chart.Values, error) {
			kept, err := readKeys(ctx, client)
			if err != nil {
				return nil, err
			}
			chosen, err := k.spec.Secrets.chooseKeys(cmp.Or(keysIn(previous), kept), c.pivotKeys)
			return chosen.secretValues(c.local, c.pivot), err
		},
	}
}

func (k *KubeCube) chart(ctx context.Context) (*chart.Chart, error) {
	upstream, err := k.spec.Chart(ctx)
	if err != nil {
		return nil, err
	}
	return upstream.With("additions/", additions)
}

func ignoredFields() []release.Ignore {
	// People change these in the console.
	rules := []release.Ignore{{Kind: "User", Fields: []string{"spec"}}, {Kind: "Hotplug", Fields: []string{"spec"}}}
	// Warden adds a rule to these for each CRD that it finds.
	for _, role := range []string{
		"platform-admin", "reviewer", "tenant-admin", "project-admin", "tenant-admin-cluster", "project-admin-cluster",
	} {
		rule := release.Ignore{Kind: "ClusterRole", Name: "aggregate-to-" + role, Fields: []string{"rules"}}
		rules = append(rules, rule)
	}
	return rules
}

// webhooks are those that the chart leaves in a ConfigMap, for a hook to apply once their servers run.
func (k *KubeCube) webhooks(ctx context.Context, o Observed) (apply.Group, error) {
	group := apply.Group{Subject: k.spec.Name, Name: "its webhook configurations", API: o.local.API}
	configMaps := o.local.Client.CoreV1().ConfigMaps(Namespace)
	static, err := configMaps.Get(ctx, "kubecube-static-resources", metav1.GetOptions{})
	if err != nil {
		return group, ctrlclient.IgnoreNotFound(err)
	}
	for _, name := range slices.Sorted(maps.Keys(static.Data)) {
		found, err := kube.Objects([]byte(static.Data[name]))
		if err != nil {
			return group, fmt.Errorf("%s in the ConfigMap %s: %w", name, static.Name, err)
		}
		group.Wanted = append(group.Wanted, found...)
	}
	return group, nil
}

// passwordHash is how KubeCube stores a password.
func passwordHash(password string) string {
	const salt = "!@#$%^&*()_+"
	return fmt.Sprintf("%x", md5.Sum([]byte(password+salt)))
}

// postRender changes what no value of upstream's chart reaches, before it is ever made.
func postRender(object *unstructured.Unstructured, values chart.Values) error {
	switch {
	case kube.Is(object, "user.kubecube.io", "User") && object.GetName() == "admin":
		return unstructured.SetNestedField(object.Object, passwordHash(keysIn(values).Password), "spec", "password")
	case kube.Is(object, "batch", "Job"):
		// A Job cannot be changed, so it must be gone by the next upgrade.
		return unstructured.SetNestedField(object.Object, int64(60), "spec", "ttlSecondsAfterFinished")
	case kube.Is(object, "apps", "Deployment"):
		if object.GetName() == "kubecube" {
			// Beside an old pod that leads, a new one exits if any member is down.
			// This fails only for a spec that the API rejects.
			_ = unstructured.SetNestedField(object.Object, "Recreate", "spec", "strategy", "type")
		}
		template := kube.As[appsv1.Deployment](object.Object).Spec.Template
		adjustPod(&template, object.GetName())
		if object.GetNamespace() == Namespace {
			// Its programs read their Secrets only at the start.
			global, _ := values["global"].(chart.Values)
			kubeconfigs := fmt.Sprint(global["localKubeConfig"], global["pivotKubeConfig"])
			digest := chart.Digest(keysIn(values).JWT, keysIn(values).Certificate, kubeconfigs)
			metav1.SetMetaDataAnnotation(&template.ObjectMeta, "slipway/credentials", digest)
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&template)
		if err != nil {
			return err
		}
		return unstructured.SetNestedMap(object.Object, fields, "spec", "template")
	}
	return nil
}

func adjustPod(pod *corev1.PodTemplateSpec, deployment string) {
	const oldTaint, newTaint = "node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane"
	if slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == oldTaint }) {
		toleration := corev1.Toleration{Key: newTaint, Operator: corev1.TolerationOpExists}
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
	}
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		// The audit service has the public secret written out, and in some releases the web console does too.
		for j, variable := range container.Env {
			if variable.Name == "JWT_SECRET" {
				container.Env[j] = corev1.EnvVar{
					Name: variable.Name,
					ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
						LocalObjectReference: corev1.LocalObjectReference{Name: keysSecret}, Key: "jwtSecret",
					}},
				}
			}
		}
		if deployment == "hnc-controller-manager" && container.Name == "manager" {
			// Otherwise it looks for a cloud's credentials at its start.
			container.Args = append(container.Args, "--enable-stackdriver=false")
		}
	}
}
