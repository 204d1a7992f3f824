package addon

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

// ProbeName names the DaemonSet from whose pods the package network sends traffic, and is the value of their labels.
const ProbeName = "slipway-probe"

// ProbeServiceV6 names the Service that the probes of a dual-stack cluster try. kube-dns itself has only IPv4.
const ProbeServiceV6 = ProbeName + "-ipv6"

// ProbeImage is pause, which every node has for its pods' sandboxes.
func ProbeImage(ref cluster.Ref) string {
	return ref.ImageRepository + "/pause:" + compat.PauseTag(ref.Version)
}

// ProbePodSpec is that of a pod which only holds a network namespace. It meets the Pod Security level "restricted".
// It has no priority and requests nothing, so that it never takes another pod's place.
func ProbePodSpec(image string) corev1.PodSpec {
	const pauseUser = 65535
	return corev1.PodSpec{
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64(1)),
		NodeSelector:                  map[string]string{corev1.LabelOSStable: "linux"},
		Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		SecurityContext: &corev1.PodSecurityContext{
			RunAsUser:      new(int64(pauseUser)),
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name: "probe", Image: image, ImagePullPolicy: corev1.PullIfNotPresent,
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false),
				ReadOnlyRootFilesystem:   new(true),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
}

func probe(ref cluster.Ref) Addon {
	spec, _ := json.Marshal(ProbePodSpec(ProbeImage(ref))) // A PodSpec always encodes.
	values := struct{ PodSpec, ServiceV6 string }{PodSpec: string(spec)}
	made := objects("NetworkPolicy "+ProbeName, "DaemonSet "+ProbeName)
	if ref.DualStack() {
		values.ServiceV6 = ref.ProbeServiceAddressV6()
		made = append(objects("Service "+ProbeServiceV6), made...)
	}
	return Addon{
		Name:  Probe,
		Stage: DNSStage,
		// The cluster's version is an input because a newer API server fills in more defaults.
		inputs:       ref.Version.String() + " " + ProbeImage(ref),
		manifest:     render("probe.yaml", values),
		objects:      made,
		neverAwaited: true,
	}
}
