package etcdchart

import (
	"net/http"
	"strings"
	"testing"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func TestOldDataIsRefused(t *testing.T) {
	claim := func(name, phase string) string {
		return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: app, name: " + name +
			"}, status: {phase: " + phase + "}}"
	}
	old := claim("data-etcd-0", "Bound")
	for _, c := range []struct {
		name, claim string
		spec        Spec
		status      int
		want        string
	}{
		{"an earlier installation's claim", old, Spec{}, 0, "the claim app/data-etcd-0 holds the data"},
		{"the same, with reuse_data", old, Spec{ReuseData: true}, 0, ""},
		{"a claim that was never bound", claim("data-etcd-0", "Pending"), Spec{}, 0, ""},
		{"someone else's claim", claim("theirs", "Bound"), Spec{}, 0, ""},
		{"claims that cannot be listed", old, Spec{}, http.StatusForbidden, "look for old claims in app"},
		{"a folder that SSH does not reach", old, Spec{Nodes: []string{"w1"}}, 0, "look for old data"},
	} {
		server := kubetest.Start(t, c.claim)
		server.Fail("GET /api/v1/namespaces/app/persistentvolumeclaims", c.status)
		scope := access.Scope{Target: access.Target{KubeconfigPath: server.Kubeconfig}}
		c.spec.Members = 1
		check := OldDataCheck{Scope: scope, Namespace: "app", Spec: c.spec, Volumes: c.spec.EtcdVolumes("app", "etcd")}
		oldData, err := check.Observe(t.Context(), scope.Open(t.Context()).Client)
		plan := oldData.Plan()
		got := converge.FormatFindings(plan.WithSeverity(converge.Refusal)) + strings.Join(plan.StepNames(), "")
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
