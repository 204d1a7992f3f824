package addon

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// corefileCheck names the ConfigMap with a Corefile on trial, and is the label of the pod that runs it.
const corefileCheck = "slipway-corefile-check"

// loopDetection is how long CoreDNS may take to find that it forwards to itself, and to exit.
const loopDetection = 5 * time.Second

// checkCorefile runs a pod like CoreDNS's own with the Corefile. No Service leads to it.
func (i Installer) checkCorefile(ctx context.Context, spec corev1.PodSpec, corefile string) (err error) {
	core := i.Client.CoreV1()
	defer func() {
		ctx := context.WithoutCancel(ctx)
		// This also takes the pod of an apply that was killed.
		own := metav1.ListOptions{LabelSelector: corefileCheck}
		err = errors.Join(err, core.Pods(kube.System).DeleteCollection(ctx, *metav1.NewDeleteOptions(0), own),
			ctrlclient.IgnoreNotFound(core.ConfigMaps(kube.System).Delete(ctx, corefileCheck, metav1.DeleteOptions{})))
	}()
	if err := i.Client.PutConfigMap(ctx, corefileCheck, map[string]string{"Corefile": corefile}); err != nil {
		return err
	}
	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.ActiveDeadlineSeconds = new(int64(2 * cluster.NodeTimeout.Seconds()))
	for _, volume := range spec.Volumes {
		if volume.ConfigMap != nil {
			volume.ConfigMap.Name = corefileCheck
		}
	}
	metadata := metav1.ObjectMeta{GenerateName: corefileCheck + "-", Labels: map[string]string{corefileCheck: "true"}}
	pod, err := core.Pods(kube.System).
		Create(ctx, &corev1.Pod{ObjectMeta: metadata, Spec: spec}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	var readySince time.Time
	err = converge.Await(ctx, cluster.NodeTimeout, func(ctx context.Context) error {
		live, err := core.Pods(kube.System).Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		pod = live
		switch problem := kube.PodProblem(*pod); {
		case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
			return converge.Final(errors.New("CoreDNS rejects the new Corefile"))
		case problem != "":
			readySince = time.Time{}
			return errors.New("CoreDNS does not start with the new Corefile: " + problem)
		case readySince.IsZero():
			readySince = time.Now()
		}
		if time.Since(readySince) < loopDetection {
			return errors.New("CoreDNS has only just started with the new Corefile")
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w, and the cluster keeps the present one\n%s", err, i.Client.ExplainPod(ctx, *pod))
	}
	return nil
}
