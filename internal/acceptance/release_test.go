//go:build acceptance

package acceptance

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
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
		byHand("edited beyond a merge",
			`patch deployment web --type=json -p '[{"op": "replace", "path": `+
				`"/spec/template/spec/containers/0/env/0", "value": {"name": "PASSWORD", "value": "x"}}]'`,
			"Deployment drift/web: spec has been changed"),
		byHand("deleted", "delete deployment web", "Deployment drift/web: is missing"),
		byHand("a Secret's values are not shown", `patch secret web -p '{"stringData": {"password": "other"}}'`,
			"Secret drift/web: data.password has been changed"),
	})
	assert.Equal(t, g.kubectl(t, "drift", "get secret web -o go-template='{{.data.password | base64decode}}'"),
		password, "the password")
	contains(t, g.helm(t, "list", "-n", "drift"), "web drift 1")

	t.Run("a secret that has changed without its version is named in the plan", func(t *testing.T) {
		const warning = "Secret values have changed"
		lacks(t, "the plan", w.must(t, "plan"), warning)
		w.env = []string{"TF_VAR_password=another-one"}
		contains(t, w.must(t, "plan"), warning)
		w.env = []string{"TF_VAR_password=" + password}
	})
	t.Run("autoscalers, injected fields and ignored ones are left alone", func(t *testing.T) {
		g.kubectl(t, "drift", `autoscale deployment web --min=2 --max=2; k annotate deployment web theirs=1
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
