//go:build acceptance

package acceptance

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"testing"

	"gotest.tools/v3/assert"
)

const karmadaCRDs = "https://github.com/karmada-io/karmada/releases/download/v1.18.2/crds.tar.gz"

func (g ground) crds(settings string) hcl {
	return g.config("resource \"slipway_crds\" \"main\" {\ncluster = local.cluster\n%s\n}\n", settings)
}

func (g ground) testKarmadaCRDs(t *testing.T) {
	source := func(content string) hcl {
		return g.crds(fmt.Sprintf("source = %q\nsha256 = \"%x\"", karmadaCRDs, sha256.Sum256([]byte(content))))
	}
	w := g.workspace(t, source("something else"))
	w.expectFailure(t, "plan", "wrong checksum")
	w.change(t, source(fetch(t, http.MethodGet, karmadaCRDs, nil)))
	assert.Equal(t, on(t, g.server, "kubectl api-resources --no-headers | grep -cE 'karmada.io|multicluster.x-k8s.io'"),
		"19", "the kinds served")

	on(t, g.server, `kubectl delete crd works.work.karmada.io
kubectl patch crd resourcebindings.work.karmada.io --type=json \
-p '[{"op": "replace", "path": "/spec/versions/0/served", "value": false}]'`)
	w.expectDrift(t, "CustomResourceDefinition works.work.karmada.io: is missing",
		"CustomResourceDefinition resourcebindings.work.karmada.io: spec.versions[v1alpha1].served is false, want true")
	w.repair(t)

	feed(t, g.server, "kubectl create -f -",
		`{"apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "ServiceExport", "metadata": {"name": "mine"}}`)
	contains(t, w.must(t, "destroy", "-auto-approve"),
		"serviceexports.multicluster.x-k8s.io: is kept, since it still has objects")
	assert.Equal(t,
		on(t, g.server, "kubectl get serviceexports -o name; kubectl get crds -o name | grep -c karmada.io || true"),
		"serviceexport.multicluster.x-k8s.io/mine\n0", "what is left")
}
