//go:build acceptance && full

package acceptance

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// apiFault is something wrong that only the API shows, and that is the operator's to repair.
type apiFault struct {
	name string
	// objects are applied on h1, and deleted afterwards. Do and undo run on host, or else on h1.
	objects, host, do, undo string
	// shown passes on h1 once the cluster shows the fault, and gone once it no longer does.
	shown, gone string
	// line is the plan's, in which "…" stands for any text. The data source's lacks the cluster's name.
	line string
}

func webhookOf(name, rule string) string {
	return `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: ` + name + `}
webhooks:
- name: ` + name + `.example.test
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions: [v1]
  clientConfig: {service: {namespace: default, name: ` + name + `}}
  rules: [{apiGroups: [""], apiVersions: [v1], ` + rule + `}]
`
}

func podPolicyOf(expression string) string {
	return `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: strict}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: "` + expression + `"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: strict}
spec: {policyName: strict, validationActions: [Deny]}
`
}

const (
	tryAPod       = "kubectl run try --image=registry.k8s.io/pause:3.10 --dry-run=server"
	tryASystemPod = tryAPod + " -n kube-system"
	addressStore  = "/var/lib/cni/networks/pods"
)

var podWebhookFault = apiFault{
	objects: webhookOf("gone", "operations: [CREATE], resources: [pods]"),
	shown:   "! " + tryAPod,
	gone:    tryAPod,
	line: "prod: webhook gone.example.test of ValidatingWebhookConfiguration gone: " +
		"rejects all that it guards: the Service default/gone does not exist",
}

func apiFaults() []apiFault {
	const addons = "prod: DaemonSet kube-proxy, …Deployment coredns: new pods are not admitted: "
	const deadlock = `kubectl patch node h2 --subresource=status -p '{"status": {"conditions": ` +
		`[{"type": "KernelDeadlock", "reason": "TaskHung", "status": "STATUS"}]}}'`
	const lease = system + "patch lease kube-scheduler --type=merge -p "
	return []apiFault{
		{
			name: "a webhook for deletions, with no endpoint",
			objects: webhookOf("empty", "operations: [DELETE], resources: [persistentvolumeclaims]") +
				"---\n{apiVersion: v1, kind: Service, metadata: {name: empty}, " +
				"spec: {selector: {app: none}, ports: [{port: 443}]}}\n",
			line: "prod: webhook empty.example.test of …: the Service default/empty has no ready endpoint",
		},
		{
			name:    "a policy that denies every pod",
			objects: podPolicyOf("false"),
			shown:   "! " + tryASystemPod,
			gone:    tryASystemPod,
			line:    addons + "the ValidatingAdmissionPolicy strict denies them",
		},
		{
			name:  "a quota in kube-system",
			do:    system + "create quota few --hard=pods=0",
			undo:  system + "delete quota few",
			shown: "! " + tryASystemPod,
			gone:  tryASystemPod,
			line:  addons + "the ResourceQuota kube-system/few does not admit them",
		},
		{
			name: "an APIService with nothing behind it",
			objects: "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.example.test}, " +
				"spec: {group: example.test, version: v1, groupPriorityMinimum: 100, versionPriority: 1, " +
				"insecureSkipTLSVerify: true, service: {namespace: default, name: none}}}\n",
			shown: "kubectl get apiservice v1.example.test | grep -q ServiceNotFound",
			line:  "prod: APIService v1.example.test: is unavailable: ServiceNotFound",
		},
		{
			name: "a condition of a third party's",
			do:   strings.Replace(deadlock, "STATUS", "True", 1),
			undo: strings.Replace(deadlock, "STATUS", "False", 1),
			line: "h2: has the condition KernelDeadlock=True (TaskHung)",
		},
		{
			name:  "a replica of CoreDNS with nowhere to go",
			do:    "kubectl cordon h1 h2; " + system + "scale deployment coredns --replicas=3",
			undo:  "kubectl uncordon h1 h2; " + system + "scale deployment coredns --replicas=2",
			shown: system + "get pods -l k8s-app=kube-dns | grep -qE 'Pending +0 +([2-9][0-9]s|[0-9]+m)'",
			gone:  system + "rollout status deployment/coredns",
			line:  "prod: Deployment coredns: cannot be scheduled: node(s) were unschedulable",
		},
		{
			name: "a node that cannot give out addresses",
			host: "h2",
			do:   "mkdir -p " + addressStore + "; mv " + addressStore + " /root/addresses; touch " + addressStore,
			undo: "rm " + addressStore + "; mv /root/addresses " + addressStore,
			shown: `kubectl get pod new || kubectl run new --image=registry.k8s.io/pause:3.10 ` +
				`--overrides='{"spec": {"nodeName": "h2"}}'; kubectl get events | grep -q FailedCreatePodSandBox`,
			gone: "kubectl delete pod new --now --ignore-not-found",
			line: "h2: new pods get no sandbox: …" + addressStore + "…",
		},
		{
			// The scheduler exits once, for losing its Lease, and then waits for it with a healthy endpoint.
			name: "a Lease that is held by nobody",
			do:   lease + `'{"spec": {"holderIdentity": "nobody", "leaseDurationSeconds": 86400}}'`,
			undo: system + "delete lease kube-scheduler",
			shown: `renewed=$(` + system + `get lease kube-scheduler -o jsonpath='{.spec.renewTime}'); ` +
				`[ $(($(date +%s) - $(date -d "$renewed" +%s))) -gt 30 ] && ss -lnt | grep -q ':10259 '`,
			gone: system + "get lease kube-scheduler",
			line: "prod: kube-scheduler: has no leader, so no pod is scheduled: its Lease is not renewed",
		},
	}
}

// commit puts the fault right again when the test ends.
func (f apiFault) commit(t *testing.T) {
	t.Helper()
	host := cmp.Or(f.host, "h1")
	t.Cleanup(func() {
		if f.objects != "" {
			feed(t, "h1", "kubectl delete -f -", f.objects)
		}
		on(t, host, f.undo)
	})
	if f.objects != "" {
		feed(t, "h1", "kubectl apply -f -", f.objects)
	}
	on(t, host, f.do)
	until(t, "h1", cmp.Or(f.shown, "true"))
}

// expectNamed holds that the plan and the data source each have the fault's line, and no other.
func (f apiFault) expectNamed(t *testing.T, w *workspace) {
	t.Helper()
	w.expectDrift(t, f.line)
	problems := w.plannedProblems(t)
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimPrefix(f.line, "prod: ")), "…", ".*") + "$"
	if len(problems) != 1 || !regexp.MustCompile(pattern).MatchString(problems[0]) {
		t.Errorf("the data source has %q, want %q", problems, f.line)
	}
}

// plannedProblems is what slipway_cluster_health gave in the saved plan.
func (w *workspace) plannedProblems(t *testing.T) []string {
	t.Helper()
	var plan struct {
		State struct {
			Values struct {
				Module struct {
					Resources []struct {
						Type   string
						Values struct{ Problems []string }
					}
				} `json:"root_module"`
			}
		} `json:"prior_state"`
	}
	command := w.command("show", "-json", "saved.tfplan")
	out, err := command.Output()
	assert.NilError(t, err)
	assert.NilError(t, json.Unmarshal(out, &plan))
	for _, resource := range plan.State.Values.Module.Resources {
		if resource.Type == "slipway_cluster_health" {
			return resource.Values.Problems
		}
	}
	t.Fatal("the plan has not read the data source")
	return nil
}

// TestFullFaultsInTheAPI breaks a cluster in ways that leave all of Slipway's files and objects as they were.
func TestFullFaultsInTheAPI(t *testing.T) {
	useHosts(t, "h1", "h2")
	config := layout{members: hosts("h1"), servers: hosts("h1"), workers: hosts("h2"), more: `
locals { cluster = slipway_node_pool.workers.ref }
data "slipway_cluster_health" "main" { cluster = local.cluster }`}
	w := newWorkspace(t, config)
	w.change(t, config)
	expectHealth := func(t *testing.T) {
		t.Helper()
		w.must(t, "plan", "-detailed-exitcode", "-out=saved.tfplan")
		assert.Equal(t, strings.Join(w.plannedProblems(t), "\n"), "", "the problems")
	}

	step(t, "a webhook for all pods whose Service is gone is named, and left alone", func(t *testing.T) {
		podWebhookFault.commit(t)
		podWebhookFault.expectNamed(t, w)
		contains(t, w.must(t, "apply", "saved.tfplan"), "Not repaired", "gone.example.test")
		on(t, "h1", "kubectl get validatingwebhookconfiguration gone")
	})
	until(t, "h1", podWebhookFault.gone)
	expectHealth(t)

	step(t, "a policy that denies only other people's pods is no fault", func(t *testing.T) {
		policy := podPolicyOf("namespaceObject.metadata.name == 'kube-system'")
		apiFault{objects: policy, shown: "! " + tryAPod}.commit(t)
		expectHealth(t)
	})
	until(t, "h1", tryAPod)

	for _, fault := range apiFaults() {
		t.Run(fault.name, func(t *testing.T) {
			fault.commit(t)
			fault.expectNamed(t, w)
		})
		until(t, "h1", cmp.Or(fault.gone, "true"))
	}
	expectHealth(t)
}
