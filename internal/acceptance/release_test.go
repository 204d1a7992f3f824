//go:build acceptance

package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"k8s.io/client-go/tools/clientcmd"
)

func (g ground) testHNCReport(t *testing.T) {
	w := g.workspace(t, g.release("widgets", "hnc", values("oldAPI = true")))
	const refusal = "CustomResourceDefinition widgets.test.slipway.example: " +
		"uses apiextensions.k8s.io/v1beta1, which this cluster (v1.22.4) does not serve: " +
		"Kubernetes 1.22 dropped it for apiextensions.k8s.io/v1"
	contains(t, w.must(t, "plan"), "Apply will refuse", refusal)
	w.expectRefusal(t, refusal)
	assert.Equal(t, on(t, g.server, "kubectl get namespaces,crds,clusterroles -o name | grep -E 'hnc|dgets' || true"),
		"", "what the refused chart has made")

	w.change(t, g.release("widgets", "hnc", ""))
	assert.Equal(t, g.kubectl(t, "hnc", "get pods -o jsonpath='{..restartCount}'"), "0", "the controller's restarts")
	until(t, g.server, "kubectl -n hnc get widget first -o jsonpath='{.status.seen}' | grep -qx true")

	feed(t, g.server, "kubectl create -f -",
		`{"apiVersion": "test.slipway.example/v1", "kind": "Widget", "metadata": {"name": "theirs"}}`)
	contains(t, w.must(t, "destroy", "-auto-approve"),
		"CustomResourceDefinition widgets.test.slipway.example: is kept, since it still has objects")
	assert.Equal(t, on(t, g.server, "kubectl get widgets -A -o name"), "widget.test.slipway.example/theirs",
		"the Widgets")
	on(t, g.server, "kubectl delete crd widgets.test.slipway.example gadgets.test.slipway.example")
}

func (g ground) testReleaseDrift(t *testing.T) {
	const password = "hunter2-in-no-output"
	settings := `secret_values_wo = [yamlencode({ password = var.password })]` + "\n"
	config := func(more string) hcl {
		return g.config("variable \"password\" { ephemeral = true }\n%s", helmRelease("web", "drift", settings+more))
	}
	w := g.workspace(t, config(""))
	w.env = []string{"TF_VAR_password=" + password}
	w.change(t, config(""))
	lacks(t, "the state", w.read(t, "terraform.tfstate"), password)
	contains(t, g.helm(t, "list", "-n", "drift"), "web drift 1", "deployed web-1.0.0")

	byHand := func(name, arguments, line string) tampering {
		return tampering{name: name, host: g.server, script: "kubectl -n drift " + arguments, line: line}
	}
	w.expectRepairs(t, []tampering{
		byHand("scaled", "scale deployment web --replicas=0", "Deployment drift/web: spec.replicas is 0, want 1"),
		byHand("edited", "set image deployment web web=docker.io/library/other:1",
			"Deployment drift/web: spec.template.spec.containers[web].image is docker.io/library/other:1, "+
				"want docker.io/library/busybox:1.37"),
		byHand("added to", "set env deployment web DEBUG=1",
			"Deployment drift/web: spec.template.spec.containers[web].env[DEBUG] has been added"),
		byHand("deleted", "delete deployment web", "Deployment drift/web: is missing"),
		byHand("a Secret's values are not shown", `patch secret web -p '{"stringData": {"password": "other"}}'`,
			"Secret drift/web: data.password has been changed"),
	})
	assert.Equal(t, g.kubectl(t, "drift", "get secret web -o go-template='{{.data.password | base64decode}}'"),
		password, "the password")
	contains(t, g.helm(t, "list", "-n", "drift"), "web drift 1")

	t.Run("edited beyond a merge", func(t *testing.T) {
		g.kubectl(t, "drift", `patch deployment web --type=json -p '[{"op": "replace", "path": `+
			`"/spec/template/spec/containers/0/env/0", "value": {"name": "PASSWORD", "value": "x"}}]'`)
		const variable = "Deployment drift/web: spec.template.spec.containers[web].env[PASSWORD]"
		w.expectDrift(t, variable+".value has been added", variable+".valueFrom is missing")
		w.repair(t)
	})
	t.Run("a secret that has changed without its version is named in the plan", func(t *testing.T) {
		const warning = "Secret values have changed"
		lacks(t, "the plan", w.must(t, "plan"), warning)
		w.env = []string{"TF_VAR_password=another-one"}
		contains(t, w.must(t, "plan"), warning)
		w.env = []string{"TF_VAR_password=" + password}
	})
	t.Run("autoscalers, injected fields and ignored ones are left alone", func(t *testing.T) {
		g.kubectl(t, "drift", `autoscale deployment web --min=2 --max=2
k annotate deployment web --field-manager=their-operator theirs=1
k patch deployment web --field-manager=injector -p '{"spec": {"minReadySeconds": 1}}'
k patch configmap web -p '{"data": {"index.html": "theirs"}}'
k scale deployment web --replicas=2; k rollout status deployment web`)
		w.write(t, config("ignore {\nkind = \"ConfigMap\"\nfields = [\"data.index.html\"]\n}"))
		g.kubectl(t, "drift", "delete service web")
		w.apply(t)
		w.expectEmptyPlan(t)
		assert.Equal(t,
			g.kubectl(t, "drift",
				`get deployment/web configmap/web service/web -o jsonpath='{..spec.replicas} {..minReadySeconds} `+
					`{..index\.html}'`),
			"2 1 theirs", "what others have set")
	})
	t.Run("an edit to a local chart shows in the plan", func(t *testing.T) {
		w.edit(t, "web/templates/web.yaml", "index.html:", "other.html:")
		contains(t, w.must(t, "plan", "-out=saved.tfplan"), "~ chart_digest")
		contains(t, w.repair(t), "drift/web: upgrade: done")
		assert.Equal(t, g.kubectl(t, "drift", "get events | grep -c 'Scaled down.* from 2 to 1' || true"), "0",
			"how often the upgrade has scaled it down")
	})
	w.must(t, "destroy", "-auto-approve")
	assert.Equal(t, g.kubectl(t, "drift", "get deployments,services,secrets -o name | grep web || true"), "",
		"what is left")
	t.Run("whatever a person adds", g.testReleaseEdits)
}

// editedObjects leave much to the API's defaults. The webhook matches no request.
const editedObjects = `more = [
  { apiVersion = "v1", kind = "Service", metadata = { name = "outside" },
    spec = { type = "NodePort", ports = [{ port = 80 }] } },
  { apiVersion = "v1", kind = "Secret", metadata = { name = "empty" } },
  { apiVersion = "storage.k8s.io/v1", kind = "StorageClass", metadata = { name = "edits" }, provisioner = %q },
  { apiVersion = "admissionregistration.k8s.io/v1", kind = "ValidatingWebhookConfiguration",
    metadata = { name = "edits" }, webhooks = [{ name = "a.example.com", admissionReviewVersions = ["v1"],
    sideEffects = "None", clientConfig = { service = { namespace = "edits", name = "web" } } }] },
]`

func (g ground) testReleaseEdits(t *testing.T) {
	config := func(provisioner string) hcl {
		return g.release("web", "edits", values(fmt.Sprintf(editedObjects, provisioner)))
	}
	w := g.workspace(t, config("example.com/a"))
	w.apply(t)
	const deployment = "Deployment edits/web: spec."

	t.Run("what controllers write is no drift, and nor is a restart", func(t *testing.T) {
		g.kubectl(t, "edits", `patch secret empty --field-manager=server -p '{"stringData": {"key": "made"}}'
k patch validatingwebhookconfiguration edits --field-manager=cainjector \
  -p '{"webhooks": [{"name": "a.example.com", "clientConfig": {"caBundle": "YQ=="}}]}'
k rollout restart deployment web; k rollout status deployment web`)
		w.expectEmptyPlan(t)
	})
	t.Run("keys, defaults and selectors are all named, under any field manager", func(t *testing.T) {
		g.kubectl(t, "edits", `patch configmap web -p '{"data": {"anonymous": "true"}}'
k patch secret web --field-manager=alice -p '{"stringData": {"more": "true"}}'
k patch service outside -p '{"spec": {"externalTrafficPolicy": "Local"}}'
k label service web --field-manager=node-fetch tier=edge
k patch validatingwebhookconfiguration edits \
  -p '{"webhooks": [{"name": "a.example.com", "namespaceSelector": {"matchLabels": {"a": "b"}}}]}'
k scale deployment web --replicas=0; k set env deployment web DEBUG=1
k patch deployment web --field-manager=k9s -p '{"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null},
  "template": {"spec": {"dnsPolicy": "Default"}}}}'`)
		w.expectDrift(t,
			"ConfigMap edits/web: data.anonymous has been added, with the value true",
			"Secret edits/web: data.more has been added",
			"Service edits/outside: spec.externalTrafficPolicy is Local, want Cluster",
			"Service edits/web: metadata.labels.tier has been added, with the value edge",
			"ValidatingWebhookConfiguration edits: webhooks[a.example.com].namespaceSelector.matchLabels "+
				`has been added, with the value {"a":"b"}`,
			deployment+"replicas is 0, want 1",
			deployment+"template.spec.containers[web].env[DEBUG] has been added",
			deployment+"strategy.type is Recreate, want RollingUpdate",
			deployment+"template.spec.dnsPolicy is Default, want ClusterFirst")
		plan := w.must(t, "show", "saved.tfplan")
		contains(t, plan, "update Deployment edits/web", "update ConfigMap edits/web")
		lacks(t, "the plan for a Deployment without pods", plan, "roll Deployment")
		w.repair(t)
		const written = "get deployment/web secret/empty validatingwebhookconfiguration/edits -o yaml"
		contains(t, g.kubectl(t, "edits", written),
			"kubectl.kubernetes.io/restartedAt", "key: bWFkZQ==", "caBundle: YQ==")
	})
	t.Run("the repair of running pods is named as a roll", func(t *testing.T) {
		g.kubectl(t, "edits", "set env deployment web DEBUG=1; k rollout status deployment web")
		w.expectDrift(t, deployment+"template.spec.containers[web].env[DEBUG] has been added")
		contains(t, w.must(t, "show", "saved.tfplan"), "roll Deployment edits/web")
		w.repair(t)
	})
	t.Run("a StorageClass that was made again is replaced", func(t *testing.T) {
		feed(t, g.server, "kubectl replace --force -f -", `{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass",
"metadata": {"name": "edits"}, "provisioner": "example.com/a", "reclaimPolicy": "Retain"}`)
		w.expectDrift(t, "StorageClass edits: reclaimPolicy is Retain, want Delete, and is immutable")
		contains(t, w.must(t, "show", "saved.tfplan"), "replace StorageClass edits")
		w.repair(t)
		assert.Equal(t, on(t, g.server, "kubectl get storageclass edits -o jsonpath='{.reclaimPolicy}'"), "Delete")
	})
	t.Run("values that an immutable field rejects are named in the plan", func(t *testing.T) {
		const refusal = "StorageClass edits: provisioner is example.com/a, want example.com/b, and is immutable"
		w.write(t, config("example.com/b"))
		contains(t, w.must(t, "plan"), "Apply will refuse", refusal)
		w.expectRefusal(t, refusal)
		w.write(t, config("example.com/a"))
	})
	t.Run("credentials without rights are told which they lack", func(t *testing.T) {
		admin, err := clientcmd.LoadFromFile(g.kubeconfig)
		assert.NilError(t, err)
		weak := admin.DeepCopy()
		for _, user := range weak.AuthInfos {
			user.Impersonate = "nobody"
		}
		assert.NilError(t, clientcmd.WriteToFile(*weak, g.kubeconfig))
		defer func() { assert.NilError(t, clientcmd.WriteToFile(*admin, g.kubeconfig)) }()
		out, status := w.run("destroy", "-auto-approve")
		assert.Equal(t, status, 1, out)
		contains(t, out, "give the credentials the right to list secrets in the namespace edits")
		lacks(t, "the refusal", out, "state rm")
	})
	w.must(t, "destroy", "-auto-approve")
}

func (g ground) testReleaseChecks(t *testing.T) {
	on(t, g.server, "kubectl create namespace checks; kubectl -n checks create configmap web; "+
		"kubectl -n checks create service nodeport holder --tcp=80 --node-port=31000")
	defer on(t, g.server, "kubectl -n checks delete service holder")
	w := g.workspace(t, g.release("web", "checks", values(`more = [
  { apiVersion = "extensions/v1beta1", kind = "Ingress", metadata = { name = "old" } },
  { apiVersion = "example.com/v1", kind = "Thing", metadata = { name = "unknown" } },
  { apiVersion = "v1", kind = "Service", metadata = { name = "outside" },
    spec = { type = "NodePort", ports = [{ port = 80, nodePort = 31000 }] } },
  { apiVersion = "v1", kind = "PersistentVolumeClaim", metadata = { name = "named" },
    spec = { storageClassName = "fast" } },
  { apiVersion = "v1", kind = "PersistentVolumeClaim", metadata = { name = "plain" }, spec = {} },
  { apiVersion = "v1", kind = "Pod", metadata = { name = "etcd" },
    spec = { containers = [{ name = "etcd", ports = [{ containerPort = 2381, hostPort = 2381 }] }] } },
]`)))
	w.edit(t, "web/Chart.yaml", "name: web", "name: web\nkubeVersion: '>=1.99.0'")
	w.expectRefusal(t,
		"checks/web: the chart needs Kubernetes >=1.99.0",
		"Ingress old: uses extensions/v1beta1", "Kubernetes 1.22 dropped it for networking.k8s.io/v1",
		"Thing unknown: uses example.com/v1", "install the CRD",
		"Service checks/outside: needs the NodePort 31000, which Service checks/holder holds",
		`PersistentVolumeClaim checks/named: needs the StorageClass "fast", which does not exist`,
		"PersistentVolumeClaim checks/plain: needs a default StorageClass",
		"Pod checks/etcd: needs the host port 2381, which etcd holds on "+g.server,
		"ConfigMap checks/web: exists already, and belongs to someone else")
	assert.Equal(t, strings.TrimSpace(g.helm(t, "list", "-n", "checks", "--all", "--short")), "", "the releases")
}
