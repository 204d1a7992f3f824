package apply

import (
	"fmt"
	"net/http"
	"testing"

	"gotest.tools/v3/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func TestWhatARemovalDeletes(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {namespace: app, name: x, annotations: {%s}}}"
	for _, c := range []struct {
		name, object, annotations string
		status                    int
		deleted                   bool
	}{
		{"its own", secret, "", 0, true},
		{"a credential with a policy to keep it", secret, "helm.sh/resource-policy: keep", 0, true},
		{"a Helm release's", secret, "meta.helm.sh/release-name: other", 0, false},
		{"a namespace", "{apiVersion: v1, kind: Namespace, metadata: {name: app, annotations: {%s}}}", "", 0, false},
		{"one that cannot be read", secret, "", http.StatusInternalServerError, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			live := fmt.Sprintf(c.object, c.annotations)
			server := kubetest.Start(t, live)
			server.Fail("GET /api/v1/namespaces/app/secrets/x", c.status)
			removal, err := ObserveRemoval(t.Context(), Group{
				API:    server.API(),
				Wanted: []*unstructured.Unstructured{kubetest.Parse(t, fmt.Sprintf(c.object, ""))},
			})
			if (err != nil) != (c.status != 0) {
				t.Fatalf("got the error %v", err)
			}
			for _, stage := range removal.Plan().Stages {
				assert.NilError(t, stage[0].Do(t.Context()))
			}
			if deleted := server.Get(live) == nil; deleted != c.deleted {
				t.Errorf("deleted is %t", deleted)
			}
		})
	}
}
