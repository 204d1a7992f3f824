package etcdchart

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const (
	probeLabel = "slipway/folder-probe"
	// noSuchFolder is in the kubelet's event about a hostPath of the type Directory that does not exist.
	noSuchFolder = "hostPath type check failed"
)

// folderProbe asks a node's kubelet whether a directory exists, by a pod that mounts it.
// The image needs no shell: the answer is whether the mount succeeds.
type folderProbe struct {
	client            *kube.Client
	node, path, image string
}

func (p folderProbe) exists(ctx context.Context, limit time.Duration) (found bool, err error) {
	pods := p.client.CoreV1().Pods(kube.System)
	wanted := p.pod()
	// A killed run may have left one, whose answer is stale.
	if err := p.remove(ctx, wanted.Name); err != nil {
		return false, err
	}
	pod, err := pods.Create(ctx, wanted, metav1.CreateOptions{FieldManager: kube.FieldManager})
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, p.remove(context.WithoutCancel(ctx), pod.Name)) }()
	err = converge.Await(ctx, limit, func(ctx context.Context) error {
		live, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		found = slices.ContainsFunc(live.Status.ContainerStatuses, hasMounted)
		if found {
			return nil
		}
		return p.checkMountFailed(ctx, live)
	})
	return found, err
}

// hasMounted reports whether the kubelet has gone on to the container, which it does only after mounting the volumes.
func hasMounted(container corev1.ContainerStatus) bool {
	if waiting := container.State.Waiting; waiting != nil {
		return strings.Contains(waiting.Reason, "Image")
	}
	return container.ContainerID != ""
}

func (p folderProbe) checkMountFailed(ctx context.Context, pod *corev1.Pod) error {
	selector := metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(pod.UID)}
	events, err := p.client.CoreV1().Events(kube.System).List(ctx, selector)
	if err != nil {
		return err
	}
	last := "the node's kubelet has not answered"
	for _, event := range events.Items {
		if strings.Contains(event.Message, noSuchFolder) {
			return nil
		}
		last = event.Message
	}
	return fmt.Errorf("the pod %s/%s: %s", pod.Namespace, pod.Name, last)
}

func (p folderProbe) remove(ctx context.Context, name string) error {
	pods := p.client.CoreV1().Pods(kube.System)
	live, err := pods.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return ctrlclient.IgnoreNotFound(err)
	}
	if live.Labels[probeLabel] == "" {
		return fmt.Errorf("the pod %s/%s is in the way, and Slipway did not make it", kube.System, name)
	}
	return ctrlclient.IgnoreNotFound(pods.Delete(ctx, name, *metav1.NewDeleteOptions(0)))
}

// pod is in kube-system, since other namespaces often forbid a hostPath.
func (p folderProbe) pod() *corev1.Pod {
	const nobody = 65534
	folder := &corev1.HostPathVolumeSource{Path: p.path, Type: new(corev1.HostPathDirectory)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: kube.System,
			Name:      "slipway-folder-" + chart.Digest(p.node, p.path),
			Labels:    map[string]string{probeLabel: "true"},
		},
		Spec: corev1.PodSpec{
			NodeName:                     p.node,
			RestartPolicy:                corev1.RestartPolicyNever,
			AutomountServiceAccountToken: new(false),
			Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Volumes: []corev1.Volume{
				{Name: "folder", VolumeSource: corev1.VolumeSource{HostPath: folder}},
			},
			Containers: []corev1.Container{{
				Name:         "probe",
				Image:        p.image,
				Command:      []string{"etcd", "--version"},
				VolumeMounts: []corev1.VolumeMount{{Name: "folder", MountPath: "/folder", ReadOnly: true}},
				SecurityContext: &corev1.SecurityContext{
					RunAsUser:                new(int64(nobody)),
					AllowPrivilegeEscalation: new(false),
				},
			}},
		},
	}
}
