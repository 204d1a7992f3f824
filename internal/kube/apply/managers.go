package apply

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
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
			`^(kube|karmada|cert-manager|argocd|kyverno|keda|istio|metallb|patroni|flagger|rancher|velero)\b|` +
			`^(csi-|vpa-|external-(dns|secrets|resizer|attacher)\b)|` +
			`^(kubelet|manager|cube|warden|pilot-discovery|reloader|k3s|rke2|eks|glbc|admissionsenforcer)(@|$)`)
)

// managers tells the field managers of people from those of controllers.
type managers struct {
	// programs are those of the compared objects' own workloads.
	programs []string
	// scripts are the command lines of their containers.
	scripts []string
	// rules are those of their Roles and ClusterRoles.
	rules []rbacv1.PolicyRule
	// running lists the programs of the whole cluster. It asks the API once, and only if a name needs it.
	running func() ([]string, error)
}

func newManagers(ctx context.Context, api kube.API, objects []*unstructured.Unstructured) managers {
	m := managers{running: sync.OnceValues(func() ([]string, error) { return runningPrograms(ctx, api) })}
	defaultIsBound := slices.ContainsFunc(objects, bindsDefaultAccount)
	for _, object := range objects {
		if object.GroupVersionKind().Group == rbacv1.GroupName {
			m.rules = append(m.rules, kube.As[rbacv1.Role](object.Object).Rules...)
		}
		m.programs = append(m.programs, programsOf(object, defaultIsBound)...)
		m.scripts = append(m.scripts, scriptsOf(object)...)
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

// mayFill reports whether a manager may be a program that stores its data in an object that the chart leaves empty.
// A Secret gets the benefit of the doubt, since its keys may be the only copy.
func (m managers) mayFill(manager string, role role, live *unstructured.Unstructured) bool {
	if role == roleTool {
		// The chart may run the tool itself, such as a dashboard that keeps its keys in a Secret.
		name := normalName(manager)
		return !strings.HasPrefix(name, "kubectl") && isAmong(name, m.programs)
	}
	return !kube.Is(live, "", "ConfigMap") || slices.ContainsFunc(m.rules, func(rule rbacv1.PolicyRule) bool {
		return allows(rule.Resources, "configmaps") && (allows(rule.Verbs, "update") || allows(rule.Verbs, "patch")) &&
			(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, live.GetName()))
	})
}

func allows(list []string, item string) bool {
	return slices.Contains(list, item) || slices.Contains(list, rbacv1.ResourceAll)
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
	if !isKubectl {
		return false
	}
	verb := regexp.QuoteMeta(strings.TrimPrefix(command, "client-side-"))
	use := regexp.MustCompile(`(?s)kubectl.*\s` + verb + `\s`)
	object := regexp.MustCompile(`[\s"'/=]` + regexp.QuoteMeta(live.GetName()) + `([\s"';]|$)`)
	return slices.ContainsFunc(m.scripts, func(script string) bool {
		return use.MatchString(script) && object.MatchString(script)
	})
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
// One with the default service account is no controller, unless that account is known to have rights.
func programsOf(workload *unstructured.Unstructured, defaultIsBound bool) []string {
	template := podOf(workload)
	pod := template.Spec
	if len(pod.Containers) == 0 || cmp.Or(pod.ServiceAccountName, "default") == "default" && !defaultIsBound {
		return nil
	}
	names := []string{workload.GetName(), cmp.Or(template.Labels["app.kubernetes.io/name"], workload.GetName())}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		image, _, _ := strings.Cut(strings.ReplaceAll(path.Base(container.Image), "@", ":"), ":")
		names = append(names, container.Name, normalName(image))
		if len(container.Command) > 0 {
			names = append(names, normalName(path.Base(container.Command[0])))
		}
	}
	return names
}

func bindsDefaultAccount(object *unstructured.Unstructured) bool {
	isDefault := func(subject rbacv1.Subject) bool {
		return subject.Kind == rbacv1.ServiceAccountKind && subject.Name == "default"
	}
	return object.GroupVersionKind().Group == rbacv1.GroupName &&
		slices.ContainsFunc(kube.As[rbacv1.RoleBinding](object.Object).Subjects, isDefault)
}

// scriptsOf returns, for each container that has kubectl, its image, its command line and its variables' values.
func scriptsOf(workload *unstructured.Unstructured) (scripts []string) {
	pod := podOf(workload).Spec
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		words := slices.Concat([]string{container.Image}, container.Command, container.Args)
		for _, variable := range container.Env {
			words = append(words, variable.Value)
		}
		if script := strings.Join(words, " "); strings.Contains(script, "kubectl") {
			scripts = append(scripts, script)
		}
	}
	return scripts
}

// podOf returns the pod that an object is or makes. It is empty for any other object.
func podOf(object *unstructured.Unstructured) corev1.PodTemplateSpec {
	var at []string
	switch {
	case kube.Is(object, "", "Pod"):
	case kube.Is(object, "batch", "CronJob"):
		at = []string{"spec", "jobTemplate", "spec", "template"}
	case kube.RunsPods(object):
		at = []string{"spec", "template"}
	default:
		return corev1.PodTemplateSpec{}
	}
	template, _, _ := unstructured.NestedFieldNoCopy(object.Object, at...)
	fields, _ := template.(map[string]any)
	return kube.As[corev1.PodTemplateSpec](fields)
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
			programs[i] = append(programs[i], programsOf(&workload, false)...)
		}
	})
	return slices.Concat(programs...), cmp.Or(failures...)
}
