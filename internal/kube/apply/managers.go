package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// role says who is behind a field manager. The API records only its name, which by default is that of the program.
type role int

const (
	// roleUnlisted is for a name that tells nothing. It is a person's, unless such a program runs in the cluster.
	roleUnlisted role = iota
	// roleTool is for a program with which people edit.
	roleTool
	roleController
	// roleInstaller is for Slipway and Helm. What they own beyond the manifest is a default.
	roleInstaller
)

// These match a manager's name in lower case.
var (
	installerName = regexp.MustCompile(`^(` + kube.FieldManager + `|helm|before-first-apply)$|` +
		`^terraform-provider-(slipway|helm)`)
	// A browser calls itself Mozilla, and Lens goes by the name of its HTTP library.
	toolName = regexp.MustCompile(`\b(kubectl|oc|k9s|kubecolor|(open|free)?lens|node-fetch|mozilla|dashboard|console|` +
		`headlamp|kuboard|portainer|octant|curl|wget|python|openapi-generator|ansible|terraform|hashicorp|pulumi)\b`)
	controllerName = regexp.MustCompile(
		`(controller|operator|injector|scheduler|scaler|provisioner|reconciler|webhook)s?\b|` +
			`^(kube|karmada|cert-manager|argocd|kyverno|keda|istio)\b|` +
			`^(kubelet|manager|pilot-discovery|reloader|k3s|rke2|eks|glbc|admissionsenforcer)\b(@|$)`)
)

// managers tells the field managers of people from those of controllers.
type managers struct {
	// programs are those of the compared objects' own workloads.
	programs []string
	// scripts are the specs of their Jobs that run kubectl.
	scripts []string
	// running lists the programs of the whole cluster. It asks the API once, and only if a name needs it.
	running func() ([]string, error)
}

func newManagers(ctx context.Context, api kube.API, objects []*unstructured.Unstructured) managers {
	m := managers{running: sync.OnceValues(func() ([]string, error) { return runningPrograms(ctx, api) })}
	for _, object := range objects {
		if !kube.RunsPods(object) && !kube.Is(object, "batch", "CronJob") {
			continue
		}
		m.programs = append(m.programs, programsOf(object)...)
		spec, _ := json.Marshal(object.Object["spec"]) // It was read from JSON.
		if strings.Contains(string(spec), "kubectl") {
			m.scripts = append(m.scripts, string(spec))
		}
	}
	return m
}

// roleOf judges a manager of the live object without asking the API.
func (m managers) roleOf(manager string, live *unstructured.Unstructured) role {
	name := normalName(manager)
	switch {
	case installerName.MatchString(name):
		return roleInstaller
	case m.isScripted(name, live):
		return roleController
	case strings.HasPrefix(name, "kubectl"):
		return roleTool
	case controllerName.MatchString(name):
		return roleController
	case toolName.MatchString(name):
		return roleTool
	case writesStatus(manager, live), isAmong(name, m.programs):
		return roleController
	}
	return roleUnlisted
}

// runsInCluster reports whether the manager is named after a program that runs in the cluster.
func (m managers) runsInCluster(manager string) (bool, error) {
	programs, err := m.running()
	if isAmong(normalName(manager), programs) {
		return true, nil
	}
	return false, err
}

// isScripted reports whether one of the chart's own pods runs that kubectl command, and names the object.
func (m managers) isScripted(name string, live *unstructured.Unstructured) bool {
	command, isKubectl := strings.CutPrefix(name, "kubectl-")
	if !isKubectl || m.scripts == nil {
		return false
	}
	verb := regexp.QuoteMeta(strings.TrimPrefix(command, "client-side-"))
	use := regexp.MustCompile(`\b` + verb + `\b.*[\s"'/]` + regexp.QuoteMeta(live.GetName()) + `[\s"'\\]`)
	return slices.ContainsFunc(m.scripts, use.MatchString)
}

func writesStatus(manager string, live *unstructured.Unstructured) bool {
	for _, entry := range live.GetManagedFields() {
		if entry.Manager == manager && entry.Subresource == "status" {
			return true
		}
	}
	return false
}

func normalName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "-")) }

// isAmong also finds a part of a program, which names its manager as in pilot-discovery.
func isAmong(name string, programs []string) bool {
	return slices.ContainsFunc(programs, func(program string) bool {
		return name == program || strings.HasPrefix(name, program+"-")
	})
}

// programsOf returns the names that a workload's programs may go by.
// One without a service account of its own has no rights, and so is no controller.
func programsOf(workload *unstructured.Unstructured) []string {
	template, _, _ := unstructured.NestedMap(workload.Object, "spec", "template")
	pod := kube.As[corev1.PodTemplateSpec](template).Spec
	if pod.ServiceAccountName == "" || pod.ServiceAccountName == "default" {
		return nil
	}
	names := []string{workload.GetName()}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		image, _, _ := strings.Cut(strings.ReplaceAll(path.Base(container.Image), "@", ":"), ":")
		names = append(names, container.Name, normalName(image))
		if len(container.Command) > 0 {
			names = append(names, normalName(path.Base(container.Command[0])))
		}
	}
	return names
}

func runningPrograms(ctx context.Context, api kube.API) ([]string, error) {
	kinds := []string{"Deployment", "StatefulSet", "DaemonSet"}
	programs := make([][]string, len(kinds))
	failures := make([]error, len(kinds))
	converge.ForEach(0, kinds, func(i int, kind string) {
		workloads, err := api.List(ctx, appsv1.SchemeGroupVersion.WithKind(kind), "")
		if err != nil {
			failures[i] = fmt.Errorf("%ss cannot be listed: %s", kind, kube.Cause(err))
		}
		for _, workload := range workloads {
			programs[i] = append(programs[i], programsOf(&workload)...)
		}
	})
	return slices.Concat(programs...), cmp.Or(failures...)
}
