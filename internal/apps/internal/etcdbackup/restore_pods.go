package etcdbackup

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const (
	// restoreLabel holds etcd's name, on the pods of a restore.
	restoreLabel = "slipway/restore"

	shellContainer = "shell"
	etcdContainer  = "etcd"
)

// restorePods makes the pods through which a restore reaches the volumes. Each has one claim at /data.
type restorePods struct {
	client *kube.Client
	spec   Spec
}

// startAtMembers returns a pod for each member's data.
func (p restorePods) startAtMembers(ctx context.Context) ([]*corev1.Pod, error) {
	pods := make([]*corev1.Pod, p.spec.Storage.Members)
	return pods, converge.Each(0, pods, func(i int, _ *corev1.Pod) error {
		if err := p.makeClaim(ctx, i); err != nil {
			return err
		}
		node, err := p.nodeOfMember(ctx, i)
		if err == nil {
			pods[i], err = p.start(ctx, etcdchart.DataClaim(p.spec.Name, i), node)
		}
		return err
	})
}

// makeClaim makes a member's claim if that is missing. Its StatefulSet would do so only together with a pod.
func (p restorePods) makeClaim(ctx context.Context, member int) error {
	name := etcdchart.DataClaim(p.spec.Name, member)
	claims := p.client.CoreV1().PersistentVolumeClaims(p.spec.Namespace)
	if _, err := claims.Get(ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	set, err := p.client.AppsV1().StatefulSets(p.spec.Namespace).Get(ctx, p.spec.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set.Spec.Selector.MatchLabels},
		Spec:       set.Spec.VolumeClaimTemplates[0].Spec,
	}
	_, err = claims.Create(ctx, claim, metav1.CreateOptions{FieldManager: kube.FieldManager})
	return ctrlclient.IgnoreAlreadyExists(err)
}

// nodeOfMember is the only node that can mount the member's volume now. It is empty while the member has no pod.
func (p restorePods) nodeOfMember(ctx context.Context, member int) (node string, err error) {
	name := etcdchart.MemberName(p.spec.Name, member)
	err = converge.Await(ctx, p.spec.WaitLimit, func(ctx context.Context) error {
		pod, err := p.client.CoreV1().Pods(p.spec.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return ctrlclient.IgnoreNotFound(err)
		}
		if node = pod.Spec.NodeName; node == "" {
			return fmt.Errorf("a member has no node: %s", p.client.ExplainPod(ctx, *pod))
		}
		return nil
	})
	return node, err
}

// start returns the pod once it runs.
func (p restorePods) start(ctx context.Context, claim, node string) (*corev1.Pod, error) {
	pods := p.client.CoreV1().Pods(p.spec.Namespace)
	pod, err := pods.Create(ctx, p.pod(claim, node), metav1.CreateOptions{FieldManager: kube.FieldManager})
	if err != nil {
		return nil, err
	}
	return pod, converge.Await(ctx, p.spec.WaitLimit, func(ctx context.Context) error {
		live, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err == nil && kube.PodProblem(*live) != "" {
			return fmt.Errorf("the claim %s cannot be reached: %s", claim, p.client.ExplainPod(ctx, *live))
		}
		return err
	})
}

// remove deletes all pods of this etcd's restores.
func (p restorePods) remove(ctx context.Context) error {
	own := metav1.ListOptions{LabelSelector: restoreLabel + "=" + p.spec.Name}
	return p.client.CoreV1().Pods(p.spec.Namespace).DeleteCollection(ctx, *metav1.NewDeleteOptions(0), own)
}

// pod only waits for commands. It ends by itself if nobody deletes it.
func (p restorePods) pod(claim, node string) *corev1.Pod {
	const twoHours = 7200
	container := func(name, image string, command ...string) corev1.Container {
		return corev1.Container{
			Name: name, Image: image, Command: command,
			VolumeMounts:    []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
			SecurityContext: &corev1.SecurityContext{AllowPrivilegeEscalation: new(false)},
			// A quota may ask for requests.
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi"),
			}},
		}
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: p.spec.Name + "-restore-", Labels: map[string]string{restoreLabel: p.spec.Name},
		},
		Spec: corev1.PodSpec{
			NodeName:                     node,
			RestartPolicy:                corev1.RestartPolicyNever,
			ActiveDeadlineSeconds:        new(int64(twoHours)),
			AutomountServiceAccountToken: new(false),
			EnableServiceLinks:           new(false),
			Tolerations: []corev1.Toleration{
				{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
			},
			Volumes: []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
			}}},
			Containers: []corev1.Container{
				container(shellContainer, p.spec.ShellImage, "sleep", fmt.Sprint(twoHours)),
				// The image has no sleep, so a gateway that leads nowhere keeps the container running.
				container(etcdContainer, p.spec.Storage.Image, "etcd", "gateway", "start"),
			},
		},
	}
	for _, name := range p.spec.PullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	return pod
}
