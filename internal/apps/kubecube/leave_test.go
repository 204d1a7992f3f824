package kubecube

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

func binding(account string) string {
	return "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: " +
		"{name: 'slipway:" + account + "'}}"
}

func accountOf(pivot string) string {
	return New(access.Scope{}, &access.Scope{UID: pivot}, Spec{}).accountForPivot(Observed{})
}

func TestWhatAMemberThatLeavesDeletes(t *testing.T) {
	const registered = "{apiVersion: cluster.kubecube.io/v1, kind: Cluster, metadata: {name: edge}}"
	for holder, deregistered := range map[string]bool{"member": true, "another": false} {
		local := map[string]bool{
			binding(accountOf("pivot")):   true,
			binding(accountPrefix):        true,
			binding(accountOf("another")): false,
		}
		member, scope := apptest.Start(t, "member")
		for object := range local {
			member.Put(object)
		}
		login := "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: kubecube-system, name: warden-edge, " +
			"annotations: {slipway/cluster: " + holder + "}}}"
		pivot, pivotScope := apptest.Start(t, "pivot", registered, login)
		system := New(scope, &pivotScope, Spec{Name: "edge", WaitLimit: time.Minute})
		_, _, err := converge.Run(t.Context(), system, converge.Options{})
		assert.NilError(t, err)
		for object, want := range local {
			if deleted := member.Get(object) == nil; deleted != want {
				t.Errorf("%s: deleted is %t", object, deleted)
			}
		}
		for _, object := range []string{registered, login} {
			if deleted := pivot.Get(object) == nil; deleted != deregistered {
				t.Errorf("with the name held by %s, %s: deleted is %t", holder, object, deleted)
			}
		}
	}
}

func TestAnAccountUnderTheBarePrefixStaysInUse(t *testing.T) {
	for bound, want := range map[string]string{accountPrefix: accountPrefix, "other": accountOf("pivot")} {
		_, scope := apptest.Start(t, "member", binding(bound))
		system := New(scope, &access.Scope{UID: "pivot"}, Spec{})
		got, err := system.localAccountName(t.Context(), Observed{local: scope.Open(t.Context())})
		if err != nil || got != want {
			t.Errorf("with %s bound: got %q, %v", bound, got, err)
		}
	}
}
